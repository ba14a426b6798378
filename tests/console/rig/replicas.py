"""Further gateways on the demo's cluster, each with its own way to log in."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.process import ENV, REPOSITORY, Process, until
from harness.sandbox import BIN
from rig import demo, proxy, site

NODE_MODULES = REPOSITORY / "target/console/node/node_modules"
CLIENT, SECRET = "console", "a-secret-for-tests"


def start(*flags: str) -> Process:
    cluster = ["--kubeconfig", demo.kubeconfig(), "--log-archive", demo.log_archive()]
    server = [BIN / "sparkgate-server", "--listen", "127.0.0.1:0", "--auth", "kubernetes", *cluster, *flags]
    return Process("timeout", "--foreground", str(demo.LIFETIME_SECONDS), *server)


def address(replica: Process) -> str:
    def is_ready() -> bool:
        try:
            demo.send("GET", f"{url}/readyz")
        except AssertionError:
            return False
        return True

    url = replica.says(r"listening on (http://\S+)\s", seconds=60)
    until("a replica to be ready", is_ready, seconds=60)
    return url


@cache
def guarded() -> str:
    """It takes the cluster's tokens and a proxy's word, links to Spark UIs, and does not know its public URL."""
    by_proxy = ["--auth", "proxy", "--proxy-network", f"{proxy.SOURCE}/32"]
    live, finished = f"{site.elsewhere()}/live/{{namespace}}/{{name}}", f"{site.elsewhere()}/history/{{runId}}"
    return address(start(*by_proxy, "--ui-url", live, "--history-url", finished))


@dataclass
class SingleSignOn:
    """Two replicas behind an ingress that keeps its prefix. One finishes all logins, and the other does the rest."""

    ingress: proxy.Proxy
    issuer: str
    first: str
    second: str


@cache
def provider() -> tuple[str, proxy.Proxy]:
    """Its issuer, and the ingress to which it sends users back."""
    ingress = proxy.Proxy(prefix="/data/spark")
    arguments = [site.OTHER_HOST, CLIENT, SECRET, f"{ingress.url}/callback", str(demo.LIFETIME_SECONDS)]
    script = Path(__file__).with_name("provider.cjs")
    process = Process("node", script, *arguments, env=ENV | {"NODE_PATH": str(NODE_MODULES)})
    return process.says(r"The issuer is (\S+)\n", seconds=60), ingress


@cache
def single_sign_on() -> SingleSignOn:
    issuer, ingress = provider()
    oidc = ["--auth", "oidc", "--oidc-issuer", issuer, "--oidc-client-id", CLIENT, "--oidc-client-secret", SECRET]
    first, second = map(address, [start(*oidc, "--public-url", ingress.url) for _ in range(2)])
    ingress.upstream, ingress.detours["/callback"] = first, second
    return SingleSignOn(ingress, issuer, first, second)
