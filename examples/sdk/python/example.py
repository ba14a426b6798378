"""Submits a manifest, repeats the call, waits for the verdict and reads an error. Usage: example.py MANIFEST KEY"""

import os
import sys
from pathlib import Path

from sparkgate_sdk import ApiClient, ApiException, ApplicationsApi, Configuration, ErrorReason, Problem, State, Until

namespace, name = "default", "pi-python"
manifest, key = Path(sys.argv[1]).read_text(), sys.argv[2]

configuration = Configuration(
    host=os.environ.get("SPARKGATE_SERVER", "http://127.0.0.1:8080"),
    access_token=os.environ.get("SPARKGATE_TOKEN") or None,
)
api = ApplicationsApi(ApiClient(configuration))

# The same key means the same run, so the second call starts nothing.
for _ in range(2):
    result = api.submit(namespace, name, manifest, idempotency_key=key)
    print("run", result.run.run_id, "replayed" if result.replayed else "new")

# Each call waits for up to 30 seconds.
run = result.run
while not run.final:
    run = api.get_run(namespace, name, run.run_id, until=Until.FINAL)
print("verdict", run.state.value)
print(api.logs(namespace, name, run_id=run.run_id, tail_lines=1), end="")

# The key belongs to a Submit, so Replace refuses it.
try:
    api.replace(namespace, name, manifest, idempotency_key=key)
except ApiException as error:
    problem = error.data
    if not isinstance(problem, Problem) or problem.reason != ErrorReason.IDEMPOTENCY_KEY_REUSED:
        raise
    print("refused", problem.status, problem.reason.value)

sys.exit(0 if run.state == State.SUCCEEDED else 1)
