"""The sandbox, a gateway in front of it, and a witness that does not depend on the gateway."""

import json
import os
import re
import ssl
import threading
from datetime import datetime, timezone
from pathlib import Path

import httpx

from rig.process import Process, free_port, until

REPOSITORY = Path(__file__).parents[3]
BIN = Path(os.environ.get("SPARKGATE_BIN", REPOSITORY / "target/debug")).absolute()
PODS = "/api/v1/namespaces/default/pods"
APPLICATIONS = "/apis/sparkoperator.k8s.io/v1beta2/namespaces/default/sparkapplications"
SLOTS = "/apis/sparkgate.dev/v1/namespaces/default/sparkslots"
SIMULATE = "sandbox.sparkgate.dev/"
MERGE = {"Content-Type": "application/merge-patch+json"}


def job(runs_for="1h", exit_code=0):
    """The manifest of a simulated job."""
    behaviour = {"runs-for": runs_for, "exit-codes": str(exit_code)}
    return {
        "apiVersion": "sparkoperator.k8s.io/v1beta2",
        "kind": "SparkApplication",
        "spec": {
            "type": "Python",
            "mode": "cluster",
            "sparkVersion": "4.0.1",
            "image": "spark:4.0.1",
            "mainApplicationFile": "local:///job.py",
            "driver": {"annotations": {SIMULATE + name: value for name, value in behaviour.items()}},
            "executor": {"instances": 1},
        },
    }


class Cluster:
    def __init__(self, folder, cleanup, *options):
        command = [BIN / "sparkgate-sandbox", "cluster", "--stop-after", "45m", *options]
        sandbox = Process(command, folder / "sandbox.log")
        cleanup.callback(sandbox.stop)
        found = sandbox.until("the sandbox", lambda: re.search(r"Its kubeconfig is (\S+)", sandbox.log.read_text()))
        self.kubeconfig = Path(found[1])
        config = json.loads(self.kubeconfig.read_text())
        server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        self.ca_file = Path(server["certificate-authority"])
        self.api = httpx.Client(
            base_url=server["server"],
            verify=ssl.create_default_context(cafile=self.ca_file),
            headers={"Authorization": f"Bearer {user['token']}"},
            timeout=60,
        )
        self._events = []
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        params = {"watch": "true", "labelSelector": "spark-role=driver", "resourceVersion": "0", "timeoutSeconds": 3600}
        try:
            with self.api.stream("GET", PODS, params=params, timeout=None) as response:
                for line in response.iter_lines():
                    self._events.append(json.loads(line))
        except httpx.TransportError:
            pass
        self._events.append(None)

    def _seen(self, prefix):
        events = list(self._events)
        assert None not in events, "the witness has lost its watch"
        return [(e["type"], e["object"]) for e in events if e["object"]["metadata"]["name"].startswith(prefix)]

    def _catch_up(self):
        """Waits until the watch has delivered every driver that exists now."""

        def newest(pods):
            return max((int(pod["metadata"]["resourceVersion"]) for pod in pods), default=0)

        live = self.api.get(PODS, params={"labelSelector": "spark-role=driver"}).raise_for_status().json()["items"]
        until("the witness to catch up", lambda: newest(pod for _, pod in self._seen("")) >= newest(live))

    def _last_seen(self, prefix):
        return list({pod["metadata"]["uid"]: pod for _, pod in self._seen(prefix)}.values())

    def drivers(self, prefix):
        """Every driver pod that has ever had such a name, oldest first, as it was last seen."""
        self._catch_up()
        return self._last_seen(prefix)

    def running(self, prefix):
        pods = self._last_seen(prefix)
        return [pod for pod in pods if is_running(pod) and "deletionTimestamp" not in pod["metadata"]]

    def most_at_once(self, prefix):
        self._catch_up()
        live, most = set(), 0
        for kind, pod in self._seen(prefix):
            ended = kind == "DELETED" or pod["status"]["phase"] in ("Succeeded", "Failed")
            (live.discard if ended else live.add)(pod["metadata"]["uid"])
            most = max(most, len(live))
        return most

    def finish(self, driver, exit_code=0):
        """Makes a simulated driver exit now."""
        annotations = job("1ms", exit_code)["spec"]["driver"]["annotations"]
        path = f"{PODS}/{driver['metadata']['name']}"
        self.api.patch(path, json={"metadata": {"annotations": annotations}}, headers=MERGE).raise_for_status()

    def lose(self, driver):
        """Deletes a driver, which is a failure of the infrastructure."""
        self.api.delete(f"{PODS}/{driver['metadata']['name']}").raise_for_status()

    def nth_driver(self, prefix, number):
        """The nth driver with such a name, once it runs."""

        def found():
            nth = self._last_seen(prefix)[number - 1 : number]
            return next((pod for pod in nth if pod in self.running(prefix)), None)

        return until(f"driver {number} to run", found)

    def application(self, name):
        return self.api.get(f"{APPLICATIONS}/{name}").raise_for_status().json()

    def pass_start_deadline(self, name):
        """Moves the stored start deadline of the name's only run to now."""
        patch = [{"op": "replace", "path": "/spec/runs/0/startBy", "value": datetime.now(timezone.utc).isoformat()}]
        headers = {"Content-Type": "application/json-patch+json"}
        self.api.patch(f"{SLOTS}/{name}", json=patch, headers=headers).raise_for_status()

    def announce_ui(self, name, address):
        """Reports an ingress for the Spark UI, as an operator that is set up for one does."""
        status = {"status": {"driverInfo": {"webUIIngressAddress": address}}}
        self.api.patch(f"{APPLICATIONS}/{name}/status", json=status, headers=MERGE).raise_for_status()


def is_running(pod):
    return pod["status"]["phase"] == "Running"


class Gateway:
    def __init__(self, folder, cleanup, cluster, *options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder = folder
        self._cluster = cluster
        self._options = options
        (folder / "archive").mkdir()
        cleanup.callback(self.stop)
        self.start()

    def start(self):
        command = [BIN / "sparkgate-server", "--kubeconfig", self._cluster.kubeconfig]
        command += ["--listen", f"127.0.0.1:{self.port}", "--log-archive", self._folder / "archive"]
        self._process = Process([*command, *self._options], self._folder / "gateway.log")
        self._process.until("the gateway", lambda: answers(f"{self.url}/readyz"))

    def stop(self):
        self._process.stop()


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False
