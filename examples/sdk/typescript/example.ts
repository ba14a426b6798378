// Submits a manifest, repeats the call, waits for the verdict and reads an error. Usage: example.js MANIFEST KEY

import { readFileSync } from "node:fs";
import { ApplicationsApi, Configuration, ErrorReason, ProblemFromJSON, ResponseError, State, Until } from "sparkgate-sdk";

const application = { namespace: "default", name: "pi-typescript" };
const request = { ...application, manifest: readFileSync(process.argv[2], "utf8"), idempotencyKey: process.argv[3] };

const api = new ApplicationsApi(
  new Configuration({
    basePath: process.env.SPARKGATE_SERVER ?? "http://127.0.0.1:8080",
    accessToken: process.env.SPARKGATE_TOKEN,
  }),
);

async function submit() {
  const result = await api.submit(request);
  const run = result.run!; // Only a dry run has none.
  console.log("run", run.runId, result.replayed ? "replayed" : "new");
  return run;
}

// The same key means the same run, so the second call starts nothing.
await submit();
let run = await submit();

// Each call waits for up to 30 seconds.
while (!run.final) {
  run = await api.getRun({ ...application, runId: run.runId, until: Until.Final });
}
console.log("verdict", run.state);
process.stdout.write(await api.logs({ ...application, runId: run.runId, tailLines: 1 }));

// The key belongs to a Submit, so Replace refuses it.
try {
  await api.replace(request);
} catch (error) {
  if (!(error instanceof ResponseError)) throw error;
  const problem = ProblemFromJSON(await error.response.json());
  if (problem.reason !== ErrorReason.IdempotencyKeyReused) throw error;
  console.log(`refused ${problem.status} ${problem.reason}`);
}

process.exitCode = run.state === State.Succeeded ? 0 : 1;
