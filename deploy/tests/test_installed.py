"""The chart in a sandbox. That runs no Deployment or Job, so their containers are started here, as processes."""

import base64
import json
import re
import shutil
import sqlite3
import subprocess
import time
import unittest
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import yaml

from chart import CHART, DEPLOY, EVERYTHING, Object, helm, kubeconfig_of, kubectl, only, panel_queries, render, rules
from harness.process import ENV, REPOSITORY, SCRATCH, Process, run, scratch_file, until
from harness.sandbox import BIN, start_cluster, tool

# An uninstall waits for the Lease to lapse.
SHORT_LEASE = "--set=extraArgs={--lease-duration=4s}"
FINALIZED = "jsonpath={.metadata.finalizers}"
POLICIES = ["sparkprofiles", "sparkqueues", "sparktargets"]
# A shared profile that sends every run into a shared queue, and a queue of one namespace.
SHIPPED = {
    "profiles": [{"name": "default", "spec": {"run": {"queue": "shared"}}}],
    "queues": [{"name": "shared", "spec": {"maxRunning": 9}}, {"name": "own", "namespace": "etl", "spec": {}}],
}
# The sandbox has one cluster, so this target is a duplicate of home.
TARGETS = {"kubeconfigSecret": "targets", "clusters": {"home": {}, "twin": {"context": "twin", "labels": {"a": "b"}}}}


def await_kinds(served: bool) -> None:
    """Helm asks discovery, which follows the CRDs after a moment."""

    def agrees() -> bool:
        # It can fail while a group comes or goes.
        try:
            listed = kubectl("api-resources -o name")
        except AssertionError:
            return False
        return all((plural in listed) == served for plural in POLICIES)

    until("discovery to follow the CRDs", agrees)


def value_of(variable: Object, namespace: str) -> str:
    """What a kubelet would give a container's variable."""
    if "value" in variable:
        return variable["value"]
    source = variable["valueFrom"]["secretKeyRef"]
    secret = json.loads(kubectl(f"get secret {source['name']} -n {namespace} -o json"))
    return base64.b64decode(secret["data"][source["key"]]).decode()


def mounted(pod: Object, namespace: str, argument: str) -> str:
    """The argument, with any path into a Secret's volume led to a copy of that file."""
    volumes = {volume["name"]: volume for volume in pod.get("volumes", [])}
    for mount in pod["containers"][0].get("volumeMounts", []):
        flag, found, key = argument.partition(f"={mount['mountPath']}/")
        if found:
            source = {"name": volumes[mount["name"]]["secret"]["secretName"], "key": key}
            return f"{flag}={scratch_file(value_of({'valueFrom': {'secretKeyRef': source}}, namespace))}"
    return argument


class Installed(unittest.TestCase):
    """The tests share a cluster, in which each leaves only the gateway's CRDs and its runs."""

    @classmethod
    def setUpClass(cls) -> None:
        start_cluster()
        for name in ["sparkgate", "gate"]:
            labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ["enforce", "warn"]}
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            kubectl("create -f -", stdin=json.dumps(namespace))
        for name in ["etl", "other", "full", "2026"]:
            kubectl(f"create namespace {name}")
        kubectl("create serviceaccount caller -n etl")
        kubectl(
            "create clusterrole caller --verb create,delete,get,list,watch",
            "--resource=sparkapplications.sparkoperator.k8s.io,pods/log",
        )
        kubectl("create clusterrolebinding caller --clusterrole caller --serviceaccount etl:caller")
        kubectl("create role spark-queues -n etl --verb list,patch --resource sparkqueues.sparkgate.dev")
        kubectl("create rolebinding spark-queues -n etl --role spark-queues --serviceaccount etl:caller")
        kubectl("create role spark-clusters -n sparkgate --verb list,patch --resource sparktargets.sparkgate.dev")
        kubectl("create rolebinding spark-clusters -n sparkgate --role spark-clusters --serviceaccount etl:caller")

    def setUp(self) -> None:
        self.token = kubectl("create token caller -n etl").strip()

    def test_for_all_namespaces(self) -> None:
        older = shutil.copytree(CHART, Path(SCRATCH.name, "older"))
        crds = older / "files/crds.yaml"
        crds.write_text(crds.read_text().replace("name: State", "name: Outdated"))
        kubectl("delete -f", crds)
        await_kinds(served=False)
        helm("install", "target", CHART, "-n", "other", "--set", "targetOnly=true,targetToken=true")
        self.addCleanup(helm, "uninstall", "target", "-n", "other")
        twin = scratch_file(kubeconfig_of("sparkgate", "other", "twin"))
        kubectl(f"create secret generic targets -n sparkgate --from-file kubeconfig={twin}")
        values = ["-n", "sparkgate", "--values", scratch_file(json.dumps({**SHIPPED, "targets": TARGETS})), SHORT_LEASE]
        policies, targets = "profiles=null,queues=null", "targets.clusters=null"
        for kind, step, others in ("SparkProfile", policies, targets), ("SparkTarget", targets, policies):
            with self.assertRaisesRegex(AssertionError, f"no CRD for {kind}.* --set {step} "):
                helm("install", "sparkgate", older, *values, "--set", others)
        helm("install", "sparkgate", older, *values, "--set", f"{policies},{targets}")
        await_kinds(served=True)
        helm("upgrade", "sparkgate", older, *values)
        self.serve("sparkgate")
        until("the twin to be known for home", lambda: "home" in self.cluster("twin").get("message", ""))
        self.run_a_job("etl", "everywhere")
        self.assertEqual(self.call("/v1/namespaces/etl/applications/everywhere", token="")[0], 401)
        self.assertFalse(self.may("sparkgate", "get secrets -n etl"))
        self.assertFalse(self.may("sparkgate", "update leases/another -n sparkgate"))
        self.check_metrics()

        self.assertIn("Outdated", kubectl("get crd sparkruns.sparkgate.dev -o yaml"))
        self.assertEqual(self.call("/v1/namespaces/etl/queues/own/pause", " ")[0], 200)
        self.assertEqual(self.call("/v1/clusters/twin/cordon?reason=kept", " ")[0], 200)
        helm("upgrade", "sparkgate", CHART, "-n", "sparkgate", "--reuse-values", "--set", "replicas=3")
        self.assertEqual(kubectl("get sparkqueue own -n etl -o jsonpath={.spec.paused}"), "true")
        self.assertEqual(kubectl("get sparktarget twin -n sparkgate -o jsonpath={.spec.cordoned}"), "kept")
        self.assertNotIn("Outdated", kubectl("get crd sparkruns.sparkgate.dev -o yaml"))
        self.assertEqual(kubectl("get deployment sparkgate -n sparkgate -o jsonpath={.spec.replicas}"), "3")

        self.uninstall("sparkgate", "other", targets="release-twin")
        self.assertIn("everywhere", kubectl("get sparkslots -n etl"))
        helm("install", "sparkgate", CHART, "-n", "sparkgate")
        helm("uninstall", "sparkgate", "-n", "sparkgate", "--no-hooks")

    def test_for_listed_namespaces(self) -> None:
        by_hand = run(BIN / "sparkgate-server", "crds").replace("name: State", "name: Outdated")
        kubectl("apply --server-side --force-conflicts -f -", stdin=by_hand)
        self.assertIn("Outdated", kubectl("get crd sparkruns.sparkgate.dev -o yaml"))
        take_over = ["--take-ownership", "--force-conflicts"]
        values = ["--set=namespaces={etl,default}", "--values", scratch_file(json.dumps(SHIPPED)), SHORT_LEASE]
        helm("install", "spark", CHART, "-n", "gate", *take_over, *values)
        self.assertNotIn("Outdated", kubectl("get crd sparkruns.sparkgate.dev -o yaml"))
        self.serve("gate")
        self.run_a_job("etl", "listed")
        queue = json.loads(self.call("/v1/namespaces/etl/applications/listed")[1])["queue"]
        self.assertEqual((queue["namespace"], queue["name"]), ("gate", "shared"))
        until("the profile's status", lambda: kubectl("get sparkprofile default -n gate -o jsonpath={.status.valid}"))
        self.assertEqual(self.submit("other", "listed", "1s"), 404)
        for right in ["list pods", "create sparkslots", "create sparkapplications.sparkoperator.k8s.io"]:
            self.assertEqual([self.may("gate", f"{right} -n {name}") for name in ["etl", "other"]], [True, False])
        self.assertFalse(self.may("gate", "list pods -n gate"))
        helm("upgrade", "spark", CHART, "-n", "gate", "--reuse-values", "--set-string", "namespaces={etl,default,2026}")
        until("the new Role", lambda: self.may("gate", "list pods -n 2026"))
        self.uninstall("gate", "default", release="spark")

    def test_with_a_database_and_the_console_under_a_prefix(self) -> None:
        database = Path(SCRATCH.name, "history.db")
        kubectl(f"create secret generic history -n gate --from-literal url=sqlite://{database}")
        values = [
            "namespaces={etl},history.databaseSecret.name=history,publicUrl=https://data.example/spark",
            "auth.modes={kubernetes,proxy},auth.proxy.networks={127.0.0.2/32},auth.trustedOrigins={https://a.example}",
            "ingress.enabled=true,ingress.host=data.example,livy.enabled=true",
        ]
        settings = [f"--set={','.join(values)}", "--set-json=ingress.paths=[]", SHORT_LEASE]
        helm("install", "spark", CHART, "-n", "gate", "--take-ownership", "--force-conflicts", *settings)
        self.addCleanup(helm, "uninstall", "spark", "-n", "gate", "--no-hooks")
        self.serve("gate")
        self.run_a_job("etl", "prefixed")
        published = kubectl("get ingress sparkgate -n gate -o jsonpath={..path}").split()

        def through_ingress(url: str) -> str:
            path = urlsplit(url).path
            self.assertTrue(any(f"{path}/".startswith(f"{it}/") for it in published), f"{path} is not in {published}")
            status, text = self.call(path)
            self.assertEqual(status, 200, url)
            return text

        self.assertIn("sessions", json.loads(through_ingress("/spark/livy/etl/batches")))
        page = json.loads(through_ingress("/spark/v1/namespaces/etl/applications/prefixed"))["consoleUrl"]
        for url in [page, "https://data.example/spark/ui/login"]:
            links = re.findall(r'(?:href|src|action)="([^"#]+)', through_ingress(url))
            targets = {urlsplit(urljoin(url, link)).path for link in links if not link.startswith("data:")}
            self.assertTrue(any(target.startswith("/spark/ui/assets/") for target in targets), targets)
            self.assertEqual({it for it in targets if "/".join(it.split("/")[:3]) not in published}, set())
        with closing(sqlite3.connect(database)) as stored:
            until("the run in the database", lambda: "prefixed" in "".join(stored.iterdump()))

    def test_every_optional_part_is_admitted(self) -> None:
        objects = render("-n", "gate", "--values", EVERYTHING)
        # The sandbox lacks the CRDs of the Prometheus operator and of cert-manager.
        known = [item for item in objects if not item["apiVersion"].startswith(("monitoring.", "cert-manager."))]
        kubectl("apply --server-side --force-conflicts --dry-run=server -f -", stdin=yaml.safe_dump_all(known))
        for kind in ["Deployment", "Job"]:
            self.admit(only(objects, kind))

    def test_the_plain_manifest_is_admitted(self) -> None:
        kubectl("apply --server-side --force-conflicts --dry-run=server -f", DEPLOY / "sparkgate.yaml")

    def admit(self, workload: Object) -> None:
        """Has Pod Security judge the workload's pod, and shows that it would have refused a worse one."""
        spec = workload["spec"]["template"]["spec"]
        create = f"create --dry-run=server -n {workload['metadata']['namespace']} -f -"
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}}
        kubectl(create, stdin=json.dumps({**pod, "spec": spec}))
        with self.assertRaisesRegex(AssertionError, "violates PodSecurity"):
            kubectl(create, stdin=json.dumps({**pod, "spec": {**spec, "securityContext": {}}}))

    def play(self, workload: Object) -> Process:
        """Starts the workload's container under its service account, and on loopback."""
        self.admit(workload)
        pod = workload["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        namespace = workload["metadata"]["namespace"]
        kubeconfig = scratch_file(kubeconfig_of(pod["serviceAccountName"], namespace, "home"))
        arguments = [re.sub("^--listen=.*", "--listen=127.0.0.1:0", argument) for argument in container["args"]]
        arguments = [mounted(pod, namespace, argument) for argument in arguments]
        env = {it["name"]: value_of(it, namespace) for it in container.get("env", [])}
        return Process(BIN / container["command"][0], *arguments, env={**env, "SPARKGATE_KUBECONFIG": str(kubeconfig)})

    def serve(self, namespace: str) -> None:
        deployment = json.loads(kubectl(f"get deployment sparkgate -n {namespace} -o json"))
        self.server = self.play(deployment)
        self.addCleanup(self.server.stop)
        self.url = self.server.says(r"listening on (http://[\d.]+:\d+)")
        container = deployment["spec"]["template"]["spec"]["containers"][0]
        for kind in ["startup", "readiness", "liveness"]:
            path = container[f"{kind}Probe"]["httpGet"]["path"]
            until(path, lambda path=path: self.call(path, token="")[0] == 200)

    def call(self, path: str, body: str | None = None, token: str | None = None) -> tuple[int, str]:
        token = self.token if token is None else token
        headers = {"Idempotency-Key": "check", **({"Authorization": f"Bearer {token}"} if token else {})}
        request = urllib.request.Request(self.url + path, body.encode() if body else None, headers)
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def cluster(self, name: str) -> Object:
        listed = json.loads(self.call("/v1/clusters")[1]).get("clusters", [])
        return next((it for it in listed if it["name"] == name), {})

    def submit(self, namespace: str, name: str, runs_for: str, **more: str) -> int:
        manifest = yaml.safe_load((REPOSITORY / "examples/spark-pi.yaml").read_text())
        manifest["metadata"]["name"] = name
        plan = {"runs-for": runs_for, **more}
        manifest["spec"]["driver"]["annotations"] = {f"sandbox.sparkgate.dev/{key}": plan[key] for key in plan}
        return self.call(f"/v1/namespaces/{namespace}/applications/{name}/submit", json.dumps(manifest))[0]

    def reaches(self, namespace: str, name: str, goal: str, state: str) -> None:
        _, answer = self.call(f"/v1/namespaces/{namespace}/applications/{name}?until={goal}")
        self.assertEqual(json.loads(answer).get("state"), state, answer + self.server.output())

    def run_a_job(self, namespace: str, name: str) -> None:
        self.assertEqual(self.submit(namespace, name, "300ms"), 202)
        self.reaches(namespace, name, "final", "SUCCEEDED")
        self.assertEqual(self.call(f"/v1/namespaces/{namespace}/applications/{name}/logs")[0], 200)
        log = self.server.output()
        self.assertNotIn("forbidden", log)
        self.assertIn("audit", {json.loads(line)["target"] for line in log.splitlines()})

    def may(self, namespace: str, right: str) -> bool:
        command = [tool("kubectl"), "auth", "can-i", f"--as=system:serviceaccount:{namespace}:sparkgate"]
        answer = subprocess.run([*command, *right.split()], capture_output=True, text=True, env=ENV).stdout
        return {"yes": True, "no": False}[answer.split()[0]]

    def check_metrics(self) -> None:
        # A metric with labels is served only once it is used, so cause a replay, a waiting run and a refusal.
        self.assertEqual(self.submit("etl", "everywhere", "300ms"), 200)
        self.assertEqual(self.submit("other", "waiting", "1h", unschedulable="no node"), 202)
        kubectl("create quota none -n full --hard count/sparkapplications.sparkoperator.k8s.io=0")
        self.submit("full", "refused", "1s")
        for sample in [
            r'sparkgate_runs{.*reason="UNSCHEDULABLE"',
            r'sparkgate_longest_wait_seconds{state="STARTING"',
            r'sparkgate_api_errors_total{.*code="403"',
            r'sparkgate_calls_total{.*outcome="UNAUTHENTICATED"',
            r'sparkgate_queue_runs{queue="sparkgate/shared",stage="running"} [1-9]',
            r'sparkgate_queue_runs{queue="etl/own",stage="queued"} 0',
            r'sparkgate_queue_paused{queue="etl/own"} 0',
            r'sparkgate_queue_admissions_total{queue="sparkgate/shared"} [1-9]',
        ]:
            until(sample, lambda sample=sample: re.search(sample, self.call("/metrics", token="")[1]))
        suffixes = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}
        types = re.findall(r"^# TYPE (\w+) (\w+)$", self.call("/metrics", token="")[1], re.MULTILINE)
        served = {name + suffix for name, kind in types for suffix in suffixes.get(kind, [])}
        queries = " ".join([*panel_queries(), *(rule["expr"] for rule in rules())])
        # No target fails here. The end-to-end test of a dead one reads that metric.
        missing = set(re.findall(r"sparkgate_\w+", queries)) - served - {"sparkgate_cluster_api_errors_total"}
        self.assertEqual(missing, set())
        documented = (REPOSITORY / "docs/reference/metrics.md").read_text()
        self.assertEqual([name for name, _ in types if f"`{name}" not in documented], [])

    def uninstall(self, namespace: str, served: str, release: str = "sparkgate", targets: str = "") -> None:
        """Uninstalls under a running job, which must be left running and free to be deleted."""
        application = f"get sparkapplications.sparkoperator.k8s.io unfinished -n {served} -o"
        self.assertEqual(self.submit(served, "unfinished", "1h"), 202)
        self.reaches(served, "unfinished", "running", "RUNNING")
        uninstalling = Process(tool("helm"), "uninstall", release, "-n", namespace)
        get_job = f"get job sparkgate-release -n {namespace} --ignore-not-found -o json"
        job = json.loads(until("the hook's Job", lambda: kubectl(get_job)))
        self.assertEqual(kubectl(f"get sparktargets -n {namespace} -o jsonpath={{.items[*].metadata.name}}"), targets)
        # As in a cluster, the server has lost its rights by now, so it cannot give up the Lease.
        self.server.child.terminate()
        self.assertIn("sparkgate.dev", kubectl(application, FINALIZED))
        self.play(job).exits(seconds=60)
        self.server.exits(seconds=60)
        self.assertEqual(kubectl(application, FINALIZED), "")
        self.assertEqual(kubectl(f"get pod unfinished-driver -n {served} -o jsonpath={{.status.phase}}"), "Running")

        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        conditions = [{"type": kind, "status": "True"} for kind in ["SuccessCriteriaMet", "Complete"]]
        status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
        patch = f"patch job sparkgate-release -n {namespace} --subresource status --type merge -p"
        kubectl(patch, json.dumps({"status": status}))
        uninstalling.exits(seconds=60)
        kinds = "deployments,services,pdb,jobs,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
        kinds = ",".join(
            [kinds, "validatingadmissionpolicies,validatingadmissionpolicybindings,flowschemas", *POLICIES]
        )
        self.assertEqual(kubectl(f"get {kinds} -A -l app.kubernetes.io/instance={release} -o name"), "")
