"""A server process, and calls to it that depend on no client of ours."""

import json
import sys
import unittest
from pathlib import Path

import httpx

from cluster import create_namespace, endless_job, job
from harness.process import ENV, SCRATCH, Process, until
from release import Object

ARCHIVE = Path(SCRATCH.name, "archive")


class Gateway:
    """A replica that is ready. Its calls are made with `token`, and its paths are within the namespace `etl`."""

    def __init__(self, server: Path, token: str) -> None:
        flags = ["--listen=127.0.0.1:0", "--auth=kubernetes", "--kubeconfig", ENV["KUBECONFIG"]]
        self.process = Process("timeout", "--foreground", "20m", server, *flags, "--log-archive", ARCHIVE)
        self.url, self.token = self.process.says(r"listening on (http://\S+)\s"), token
        self.http = httpx.Client(base_url=f"{self.url}/v1/namespaces/etl/", timeout=70, trust_env=False)
        unittest.addModuleCleanup(self.http.close)
        until("the gateway to be ready", lambda: self.http.get(f"{self.url}/readyz").is_success)

    def stop(self) -> None:
        self.process.child.terminate()
        self.process.exits(seconds=60)

    def send(
        self, method: str, path: str, key: str = "", manifest: Object | None = None, token: str = "", **query: str | int
    ) -> httpx.Response:
        headers = {"Authorization": f"Bearer {token or self.token}"} | ({"Idempotency-Key": key} if key else {})
        return self.http.request(method, path, params=query, headers=headers, json=manifest)

    def call(self, method: str, path: str, key: str = "", manifest: Object | None = None, **more: str | int) -> Object:
        response = self.send(method, path, key, manifest, **more)
        assert response.is_success, f"{method} {path} {key}: {response.status_code} {response.text}"
        return response.json()

    def launch(self, verb: str, name: str, key: str, manifest: Object, **query: str | int) -> Object:
        return self.call("POST", f"applications/{name}/{verb}", key, manifest, **query)

    def cancel(self, name: str, key: str) -> Object:
        return self.call("POST", f"applications/{name}/cancel", idempotencyKey=key)

    def get(self, name: str, key: str) -> Object:
        return self.call("GET", f"applications/{name}", idempotencyKey=key)

    def reaches(self, name: str, key: str, state: str) -> Object:
        def there() -> Object | None:
            run = self.get(name, key)
            assert run["state"] == state or not run["final"], f"it will never be {state}: {run}"
            return run if run["state"] == state else None

        return until(f"{key} of {name} to be {state}", there, seconds=60)

    def activates(self, schedule: str) -> None:
        until(f"{schedule} to be ACTIVE", lambda: self.call("GET", f"schedules/{schedule}")["state"] == "ACTIVE")

    def log(self, name: str, run_id: str) -> str:
        response = self.send("GET", f"applications/{name}/logs", runId=run_id)
        assert response.is_success, f"the log of {name}, {run_id}: {response.status_code} {response.text}"
        return response.text

    def metrics(self) -> str:
        return self.http.get(f"{self.url}/metrics").raise_for_status().text

    def leads(self) -> bool:
        return "\nsparkgate_leader 1\n" in self.metrics()

    def run_program(self, client: Path, namespace: str) -> None:
        """Runs program.py in a new namespace, with the Python client whose source is in `client`."""
        create_namespace(namespace)
        arguments = [self.url, self.token, namespace, json.dumps(job()), json.dumps(endless_job())]
        program = Path(__file__).with_name("program.py")
        Process(sys.executable, program, *arguments, env=ENV | {"PYTHONPATH": str(client)}).exits(seconds=180)
