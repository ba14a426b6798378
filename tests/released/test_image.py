"""A release's chart and image on the real node. Callers are the image's CLI, in pods, and find the gateway by DNS."""

import json
import os
import unittest
from itertools import count
from pathlib import Path

from cluster import endless_job, job, kubectl, objects, schedule
from harness.process import REPOSITORY, Process, main, run, until
from harness.sandbox import start_cluster, tool
from release import Object
from witness import Witness, drivers, overlaps

(CHART,) = (REPOSITORY / "dist").glob("*.tgz")
(IMAGE,) = (REPOSITORY / "dist").glob("*-image.tar")
VERSION = CHART.stem.removeprefix("sparkgate-")
RELEASED_CHART = Path(os.environ["SPARKGATE_RELEASED_SOURCE"], "deploy/chart")
CANCELLED = 4


def create(kind: str, name: str, namespace: str, spec: Object) -> None:
    item = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    kubectl(f"create -n {namespace} -f -", stdin=json.dumps(item))


def helm(line: str, *arguments: str | Path) -> Process:
    return Process(tool("helm"), *line.split(), *arguments, "--namespace", "sparkgate", "--wait")


def setUpModule() -> None:
    start_cluster("--node", "real", "--image", IMAGE, "--image", os.environ["SPARKGATE_RELEASED_IMAGE"])
    kubectl("create namespace sparkgate")
    kubectl("label namespace sparkgate pod-security.kubernetes.io/enforce=restricted")
    # The node has no kube-proxy, so the chart's own Service leads nowhere.
    selector = {"app.kubernetes.io/name": "sparkgate", "app.kubernetes.io/component": "server"}
    create("Service", "replicas", "sparkgate", {"clusterIP": "None", "selector": selector, "ports": [{"port": 8080}]})
    kubectl("create serviceaccount caller")
    kinds = "sparkapplications.sparkoperator.k8s.io,scheduledsparkapplications.sparkoperator.k8s.io,pods/log"
    kubectl(f"create role caller --verb create,delete,get,list,update,watch --resource {kinds}")
    kubectl("create rolebinding caller --role caller --serviceaccount default:caller")


class Caller:
    """A pod of the image, in which the CLI and the shell are run."""

    def __init__(self, name: str, version: str) -> None:
        self.exec = [tool("kubectl"), "exec", name]
        variables = {
            "SPARKGATE_SERVER": "http://replicas.sparkgate.svc:8080",
            "SPARKGATE_TOKEN_FILE": "/var/run/secrets/kubernetes.io/serviceaccount/token",
        }
        container = {"name": "cli", "image": f"sparkgate:{version}", "command": ["sleep", "1200"]}
        container["env"] = [{"name": name, "value": value} for name, value in variables.items()]
        create("Pod", name, "default", {"serviceAccountName": "caller", "containers": [container]})
        kubectl(f"wait pod {name} --for condition=Ready --timeout 2m")

    def shell(self, script: str, stdin: str = "") -> str:
        return run(*self.exec, "-i", "--", "sh", "-euc", script, stdin=stdin)

    def write(self, file: str, manifest: Object) -> None:
        self.shell(f"cat >/tmp/{file}", json.dumps(manifest))

    def start(self, line: str) -> Process:
        return Process(*self.exec, "--", "sparkgate", *line.split())

    def call(self, line: str) -> Object:
        return json.loads(self.start(f"{line} -o json").exits())

    def follow_endless_job(self, name: str) -> Process:
        self.write("endless", endless_job())
        follower = self.start(f"run {name} -f /tmp/endless --key first")
        follower.says("(line 1)")
        return follower


class Image(unittest.TestCase):
    def setUp(self) -> None:
        """The sandbox, or an earlier test, has left the gateway's CRDs, which a first install would not find."""
        kubectl("delete", *(name for name in kubectl("get crds -o name").split() if name.endswith(".sparkgate.dev")))

    def uninstall_under(self, name: str) -> None:
        """The hook must leave the job running, and its application free to be deleted."""
        application = f"sparkapplications.sparkoperator.k8s.io {name}"
        self.assertIn("finalizers", objects(application)["metadata"])
        helm("uninstall sparkgate").exits(seconds=300)
        self.assertNotIn("finalizers", objects(application)["metadata"])
        self.assertEqual(objects(f"pod {name}-driver")["status"]["phase"], "Running")
        until("the release's pods to go", lambda: not objects("pods -n sparkgate")["items"])

    def test_an_install_runs_real_spark(self) -> None:
        helm("install sparkgate", CHART).exits(seconds=300)
        caller = Caller("caller", VERSION)
        self.assertEqual(caller.shell("id -u; echo a b | grep -E a | sed q | cut -d ' ' -f 2"), "65532\nb\n")

        spark = job()
        del spark["spec"]["driver"]["annotations"]
        caller.write("spark", spark)
        self.assertIn("Pi is roughly 3", caller.start("run pi -f /tmp/spark --key first").exits(seconds=300))
        until("the run in the history", lambda: "SUCCEEDED" in caller.start("history -n default").exits())

        # Without its time zones, the server would take any name.
        for zone, code in ("Mars/Olympus_Mons", 2), ("Europe/Oslo", 0):
            nightly = schedule()
            nightly["spec"]["timeZone"] = zone
            caller.write("nightly", nightly)
            caller.start("schedule apply nightly -f /tmp/nightly").exits(code)

        follower = caller.follow_endless_job("stopped")
        caller.call("cancel stopped --key first")
        follower.exits(CANCELLED)
        caller.follow_endless_job("unfinished")
        self.uninstall_under("unfinished")

    def test_a_rolling_upgrade_disturbs_no_run(self) -> None:
        helm("install sparkgate", RELEASED_CHART).exits(seconds=300)
        pods = Witness("/api/v1/namespaces/default/pods", selector="sparkgate.dev/run-id")
        caller = Caller("released-caller", "0.1.0")
        followers = {name: caller.follow_endless_job(name) for name in ["stream-1", "stream-2"]}
        live = {name: caller.call(f"get {name}")["runId"] for name in followers}

        def replace(key: int) -> str:
            return caller.call(f"replace churn -f /tmp/endless --key {key}")["run"]["runId"]

        def only_new_replicas() -> bool:
            replicas = objects("pods -n sparkgate")["items"]
            return [pod["spec"]["containers"][0]["image"] for pod in replicas] == [f"sparkgate:{VERSION}"] * 2

        upgrade, keys, replaced = helm("upgrade sparkgate --reuse-values", CHART), count(), []

        def replace_once_more() -> bool:
            is_over = upgrade.child.poll() is not None and only_new_replicas()
            replaced.append(replace(next(keys)))
            until("the new run's driver", lambda: caller.call("get churn")["state"] == "RUNNING")
            return is_over

        until("the rollout to end", replace_once_more, seconds=300)
        upgrade.exits()

        self.assertEqual([replace(key) for key in range(len(replaced))], replaced)
        states = [caller.call(f"get churn --run-id {run_id}")["state"] for run_id in replaced]
        self.assertEqual(states, ["REPLACED"] * (len(replaced) - 1) + ["RUNNING"])
        for name, follower in followers.items():
            now = caller.call(f"get {name}")
            self.assertEqual((now["runId"], now["state"], follower.child.poll()), (live[name], "RUNNING", None))
            caller.call(f"cancel {name} --key first")
            self.assertEqual(follower.exits(CANCELLED).count("line 1"), 1)
        events = pods.events()
        self.assertEqual(list(overlaps(events)), [])
        self.assertEqual({drivers(events)[run_id] for run_id in [*live.values(), *replaced]}, {1})
        print(f"\n{len(replaced)} Replaces were made during the rollout")
        self.uninstall_under("churn")


if __name__ == "__main__":
    main()
