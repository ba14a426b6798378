// An OpenID provider for one client. Anyone may log in, and is in so many groups that the token fills several cookies.
// Its arguments: its name for loopback, the client's id, secret and redirect URI, and its lifetime in seconds.

const { generateKeyPairSync } = require("node:crypto");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { pathToFileURL } = require("node:url");

const [host, clientId, secret, redirectUri, lifetime] = process.argv.slice(2);
const groups = [...Array(200).keys()].map((number) => `department-of-data-${number}`).concat("on-call");
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

// The package's own pages load a font from the internet, so these take their place.
const LOGIN = `<!doctype html><title>Provider</title><h1>Provider</h1>
<form method="post"><label>User <input name="user"></label><button>Sign in</button><button name="refuse">Refuse</button></form>`;

const settings = {
  clients: [{ client_id: clientId, client_secret: secret, redirect_uris: [redirectUri] }],
  jwks: { keys: [key] },
  cookies: { keys: [secret] },
  claims: { openid: ["sub"], profile: ["groups"], email: ["email"] },
  conformIdTokenClaims: false,
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups }) }),
  renderError: (context, error) => (context.body = error),
};

async function interact(provider, request, response) {
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(LOGIN);
  const form = new URLSearchParams(await text(request));
  if (form.has("refuse")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = form.get("user");
  const grant = new provider.Grant({ accountId, clientId });
  grant.addOIDCScope("openid profile email");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const server = createServer().listen(0, "127.0.0.1", async () => {
  // Only `require` looks in NODE_PATH, and the package is a module.
  const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider")));
  const provider = new Provider(`http://${host}:${server.address().port}`, settings);
  const serve = provider.callback();
  server.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? interact(provider, request, response) : serve(request, response),
  );
  console.log(`The issuer is ${provider.issuer}`);
});
setTimeout(process.exit, lifetime * 1000);
