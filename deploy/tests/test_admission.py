"""What the API server lets the gateway's account delete. Deletes are dry runs, which pass through admission too."""

import json
import subprocess
import unittest
from pathlib import Path

import yaml

from chart import CHART, Object, helm, kubeconfig_of, kubectl, parse
from harness.process import ENV, REPOSITORY, scratch_file, until
from harness.sandbox import start_cluster, tool

REFUSAL = "may delete only what belongs to a Spark application"
RUN_LABEL = "sparkgate.dev/run-id"
NAME_LABELS = ["sparkoperator.k8s.io/app-name", "spark.operator/spark-app-name", "spark.operator/spark-cluster-name"]
# No scheduler has this name, so such a pod never runs.
POD = {"schedulerName": "none", "containers": [{"name": "main", "image": "none"}]}
POD_GROUPS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "podgroups.scheduling.volcano.sh"},
    "spec": {
        "group": "scheduling.volcano.sh",
        "scope": "Namespaced",
        "names": {"kind": "PodGroup", "plural": "podgroups"},
        "versions": [
            {"name": "v1beta1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
}


def stateful_set(labels: dict[str, str]) -> Object:
    template = {"metadata": {"labels": labels}, "spec": POD}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec}


KINDS = [
    {"apiVersion": "v1", "kind": "Pod", "spec": POD},
    {"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": "None"}},
    {"apiVersion": "v1", "kind": "ConfigMap"},
    {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "spec": {"rules": [{"host": "a.example"}]}},
    {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup"},
    stateful_set({"app": "any"}),
]


def listed(objects: list[Object]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})


def create(objects: list[Object]) -> list[Object]:
    return parse(kubectl("create -o yaml -f -", stdin=listed(objects)))


def of_each_kind(name: str, namespace: str = "etl", **metadata: object) -> list[Object]:
    return [{**kind, "metadata": {"name": name, "namespace": namespace, **metadata}} for kind in KINDS]


def owned_by(owner: Object) -> list[Object]:
    metadata = owner["metadata"]
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": metadata["name"],
        "uid": metadata["uid"],
    }
    return of_each_kind(f"of-{metadata['name']}", ownerReferences=[reference])


def example(file: str) -> Object:
    manifest = yaml.safe_load((REPOSITORY / "examples" / file).read_text())
    return {**manifest, "metadata": {"name": Path(file).stem, "namespace": "etl"}}


def attempt(kubeconfig: Path, line: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = [tool("kubectl"), f"--kubeconfig={kubeconfig}", *line.split()]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=ENV, timeout=600)


def outcome(kubeconfig: Path, objects: list[Object]) -> tuple[int, int]:
    """How many of these the account may delete, and how many the policy refuses."""
    done = attempt(kubeconfig, "delete --dry-run=server -o name -f -", listed(objects))
    return len(done.stdout.split()), done.stderr.count(REFUSAL)


class Admission(unittest.TestCase):
    """The objects are shared, and each test has a release and an account of its own."""

    @classmethod
    def setUpClass(cls) -> None:
        start_cluster()
        create([POD_GROUPS, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "etl"}}])
        until("pod groups to be served", lambda: "PodGroup" in attempt(Path(ENV["KUBECONFIG"]), "api-resources").stdout)
        applications = create([example(file) for file in ["spark-pi.yaml", "apache-pi.yaml", "apache-cluster.yaml"]])
        ownerless = {**stateful_set({RUN_LABEL: "1"}), "metadata": {"name": "ownerless", "namespace": "etl"}}
        belongings = [example("schedule.yaml"), ownerless]
        for number, (application, label) in enumerate(zip(applications, NAME_LABELS, strict=True)):
            belongings += owned_by(application) + of_each_kind(f"labelled-{number}", labels={label: "gone"})
        namesake = {"apiVersion": "a.example/v1", "kind": "SparkApplication", "metadata": {"name": "other", "uid": "1"}}
        cls.sparks = applications + create(belongings)
        cls.systems = create(of_each_kind("plain", "kube-system"))
        cls.lookalikes = create(
            owned_by(namesake) + of_each_kind("unnamed", labels={"spark-role": "driver", RUN_LABEL: "1"})
        )

    def install(self, namespace: str, account: str, values: str) -> Path:
        """Gives a kubeconfig of the release's account."""
        helm("upgrade", "--install", "gate", CHART, "-n", namespace, "--create-namespace", "--set", values)
        return scratch_file(kubeconfig_of(account, namespace, "home"))

    def await_outcome(self, account: Path, objects: list[Object], expected: tuple[int, int]) -> None:
        """Roles and policies take effect a moment after they are stored."""
        until(f"deleted and refused to be {expected}", lambda: outcome(account, objects) == expected)

    def test_the_gateway_may_delete_only_what_is_sparks(self) -> None:
        strangers = self.systems + self.lookalikes
        gateway = self.install("sparkgate", "sparkgate", "crds.install=false,admissionPolicy.enabled=false")
        self.await_outcome(gateway, strangers, (len(strangers), 0))

        helm("upgrade", "gate", CHART, "-n", "sparkgate", "--set", "crds.install=false")
        self.await_outcome(gateway, strangers, (0, len(strangers)))
        self.assertEqual(outcome(gateway, self.sparks), (len(self.sparks), 0))
        self.assertEqual(outcome(Path(ENV["KUBECONFIG"]), strangers), (len(strangers), 0))
        labelling = attempt(gateway, f"label -f - {NAME_LABELS[0]}=mine", listed(self.systems))
        self.assertEqual(labelling.stderr.count("cannot patch resource"), len(self.systems))

        # The gateway deletes by UID. If its object is gone, or a stranger has the name by now, it must learn that.
        for name, answer in ("gone", "NotFound"), ("plain", "Conflict"):
            request = f"delete --raw /api/v1/namespaces/kube-system/pods/{name} -f -"
            self.assertIn(f"({answer})", attempt(gateway, request, '{"preconditions": {"uid": "1"}}').stderr)

    def test_the_policy_follows_a_targets_account_into_its_listed_namespaces(self) -> None:
        values = "targetOnly=true,namespaces={etl},serviceAccount.name=visitor"
        visitor = self.install("target", "visitor", values)
        self.await_outcome(visitor, self.lookalikes, (0, len(self.lookalikes)))
        self.assertEqual(outcome(visitor, self.sparks), (len(self.sparks), 0))
