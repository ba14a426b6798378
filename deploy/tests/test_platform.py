"""What the chart renders for a platform's own rules: names, labels, rights, policies and certificates."""

import json
import re
import unittest
from collections.abc import Iterator
from typing import Any

from chart import EVERYTHING, Object, only, render, render_reused, server
from harness.process import REPOSITORY

# The CRDs take most of the time to render and to parse.
NO_CRDS = "--set=crds.install=false"
HAS_POLICIES = "--api-versions=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"
POLICY = {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
GRANTS = {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}
SPARKS_GROUPS = {"sparkgate.dev", "sparkoperator.k8s.io", "spark.apache.org"}


def kinds(objects: list[Object]) -> set[str]:
    return {it["kind"] for it in objects}


def names(objects: list[Object], kind: str) -> list[str]:
    return [it["metadata"]["name"] for it in objects if it["kind"] == kind]


def pod(objects: list[Object], kind: str) -> Object:
    return only(objects, kind)["spec"]["template"]


def selectors(value: Any) -> Iterator[Object]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else []):
        yield from [item] if str(key).lower().endswith("selector") else selectors(item)


def granted(objects: list[Object], *verbs: str) -> set[tuple[str, str]]:
    """The groups and resources, other than Spark's and the gateway's, on which some role has one of these verbs."""
    rules = [rule for it in objects for rule in it.get("rules", []) if {*verbs, "*"} & {*rule["verbs"]}]
    return {pair for pair in resources_of(rules) if pair[0] not in SPARKS_GROUPS}


def resources_of(rules: list[Object]) -> set[tuple[str, str]]:
    return {(group, it.split("/")[0]) for rule in rules for group in rule["apiGroups"] for it in rule["resources"]}


class Platform(unittest.TestCase):
    def test_cluster_wide_extras_come_unasked_unless_someone_else_grants_the_rights(self) -> None:
        extras = {*POLICY, "FlowSchema"}
        for rendered, arguments, expected in [
            (render, [HAS_POLICIES], extras),
            (render, [HAS_POLICIES, "--set=targetOnly=true"], extras),
            (render, [], {"FlowSchema"}),
            (render, [HAS_POLICIES, "--set=admissionPolicy.enabled=false,flowSchema.enabled=false"], set()),
            (render, [HAS_POLICIES, "--set=namespaces={etl}"], extras),
            (render, [HAS_POLICIES, "--set=rbac.create=false"], set()),
            (render, ["--set=rbac.create=false,admissionPolicy.enabled=true,flowSchema.enabled=true"], extras),
            (render_reused, [HAS_POLICIES], extras),
            (render_reused, [HAS_POLICIES, "--set=namespaces={etl}"], extras),
        ]:
            with self.subTest(rendered.__name__, arguments=arguments):
                self.assertEqual(kinds(rendered(NO_CRDS, *arguments)) & extras, expected)

    def test_the_policy_covers_every_right_to_delete_and_no_right_can_get_round_it(self) -> None:
        for values in "targetOnly=false", "targetOnly=true":
            objects = render(NO_CRDS, HAS_POLICIES, "--set", values)
            policy = only(objects, "ValidatingAdmissionPolicy")
            covered = resources_of(policy["spec"]["matchConstraints"]["resourceRules"])
            self.assertEqual(granted(objects, "delete", "deletecollection"), covered)
            self.assertEqual(granted(objects, "create", "update", "patch") & covered, set())

    def test_the_policy_knows_the_kind_and_the_label_of_every_adapter(self) -> None:
        source = "".join(file.read_text() for file in (REPOSITORY / "core/src/adapter").glob("*.rs"))
        labels = re.findall(r'fn name_label\([^{;]+{\s+"(.+)"', source)
        owners = re.findall(r'fn resource\([^{;]+{\s+ResourceType { group: "(.+?)", kind: "(\w+)"', source)
        policy = only(render(NO_CRDS, HAS_POLICIES), "ValidatingAdmissionPolicy")
        label, owner, _ = (re.findall(r"'([\w./-]{2,})'", it["expression"]) for it in policy["spec"]["variables"])
        self.assertCountEqual(label, labels)
        self.assertCountEqual(owner, [f"{kind}.{group}" for group, kind in owners])

    def test_the_names_and_selectors_of_the_first_release_stay(self) -> None:
        objects = render_reused(NO_CRDS, "-n", "gate", "--no-hooks", "--set=namespaces={etl}")
        self.assertCountEqual(
            [(it["kind"], it["metadata"]["name"]) for it in objects],
            [
                *((kind, "sparkgate") for kind in ["Deployment", "Service", "ServiceAccount", "PodDisruptionBudget"]),
                *((kind, "sparkgate.gate") for kind in GRANTS),
                ("FlowSchema", "sparkgate.gate-lease"),
                *((kind, "sparkgate-lease") for kind in ["Role", "RoleBinding"]),
            ],
        )
        self.assertEqual(
            {tuple(it.get("matchLabels", it).items()) for it in selectors(objects)},
            {(("app.kubernetes.io/name", "sparkgate"), ("app.kubernetes.io/component", "server"))},
        )

    def test_common_labels_reach_objects_and_pods_and_no_selector(self) -> None:
        objects = render("--values", EVERYTHING)
        labelled = [it for it in objects if it["kind"] not in {"CustomResourceDefinition", "SparkTarget"}]
        for it in [*labelled, pod(objects, "Deployment"), pod(objects, "Job")]:
            self.assertEqual(it["metadata"]["labels"].get("cost-center"), "42", it)
        self.assertEqual(pod(objects, "Deployment")["metadata"]["labels"]["team"], "data")
        self.assertNotIn("cost-center", json.dumps([*selectors(objects)]))

    def test_another_name_reaches_every_object_and_reference(self) -> None:
        values = "--set=fullnameOverride=jobs,tls.secretName="
        objects = render(NO_CRDS, "-n", "gate", "--values", EVERYTHING, values)
        # The Lease's Role keeps its name, so that Helm refuses a second release in the namespace.
        del only(objects, "PrometheusRule")["spec"]
        kept = re.findall(r'"(?:name|\w*(?:secret|Account|policy)Name)": "(sparkgate[^"]*)', json.dumps(objects))
        self.assertEqual(set(kept), {"sparkgate-lease"})
        self.assertEqual(names(objects, "Service"), ["jobs"])
        (condition,) = only(objects, "ValidatingAdmissionPolicy")["spec"]["matchConditions"]
        self.assertIn("'system:serviceaccount:gate:jobs'", condition["expression"])
        job = only(objects, "ServiceMonitor")["spec"]["jobLabel"]
        self.assertEqual(only(objects, "Service")["metadata"]["labels"][job], "sparkgate")
        target = render("--set=fullnameOverride=jobs,targetOnly=true,targetToken=true,serviceAccount.name=own")
        token = only(target, "Secret")["metadata"]
        self.assertEqual((token["name"], *token["annotations"].values()), ("jobs-token", "own"))

    def test_the_clean_up_has_an_account_and_rights_whoever_provides_them(self) -> None:
        for roles, account, made, cleaner in [
            ("true", "true", ["own", "sparkgate-release"], "sparkgate-release"),
            ("true", "false", [], "own"),
            ("false", "true", ["own", "own"], "own"),
            ("false", "false", [], "own"),
        ]:
            values = f"rbac.create={roles},serviceAccount.create={account},serviceAccount.name=own"
            with self.subTest(values):
                objects = render(NO_CRDS, "--set", values)
                self.assertEqual(names(objects, "ServiceAccount"), made)
                users = [pod(objects, kind)["spec"]["serviceAccountName"] for kind in ["Deployment", "Job"]]
                self.assertEqual(users, ["own", cleaner])
                bound = {subject["name"] for it in objects for subject in it.get("subjects", [])}
                self.assertEqual(bound, set(users) if roles == "true" else set())
                self.assertEqual(kinds(objects) & GRANTS, GRANTS if roles == "true" else set())

    def test_network_policies_select_their_own_pods_and_limit_egress_only_on_request(self) -> None:
        objects = render(NO_CRDS, "--values", EVERYTHING)
        policies = [it["spec"] for it in objects if it["kind"] == "NetworkPolicy"]
        pods = [pod(objects, kind)["metadata"]["labels"].items() for kind in ["Deployment", "Job"]]
        selected = [[it["podSelector"]["matchLabels"].items() <= labels for labels in pods] for it in policies]
        self.assertEqual(selected, [[True, False], [False, True]])
        self.assertEqual([it["policyTypes"] for it in policies], [["Ingress", "Egress"]] * 2)
        self.assertEqual(policies[0]["egress"], policies[1]["egress"])
        inbound = render_reused(NO_CRDS, "--set-json", 'networkPolicy={"enabled":true,"from":[{"podSelector":{}}]}')
        policy = only(inbound, "NetworkPolicy")["spec"]
        self.assertEqual((policy["policyTypes"], policy["ingress"]), (["Ingress"], [{"from": [{"podSelector": {}}]}]))

    def test_the_server_mounts_the_certificate_that_it_asks_for(self) -> None:
        inside = ["sparkgate", "sparkgate.gate", "sparkgate.gate.svc", "sparkgate.gate.svc.cluster.local"]
        wanted = "--set=tls.certManager.enabled=true,tls.certManager.issuerRef.name=ca"
        for values, secret, hosts in [
            ("tls.secretName=", "sparkgate-tls", inside),
            ("tls.secretName=own,tls.certManager.dnsNames={a.example}", "own", ["a.example"]),
        ]:
            objects = render_reused(NO_CRDS, "-n", "gate", wanted, "--set", values)
            expected = {"secretName": secret, "issuerRef": {"name": "ca"}, "dnsNames": hosts}
            self.assertEqual(only(objects, "Certificate")["spec"], expected)
            volumes = pod(objects, "Deployment")["spec"]["volumes"]
            self.assertIn({"name": "tls", "secret": {"secretName": secret}}, volumes)
            self.assertIn("--tls-cert=/etc/sparkgate/tls/tls.crt", server(objects)["args"])
            self.assertEqual(server(objects)["readinessProbe"]["httpGet"]["scheme"], "HTTPS")

    def test_the_port_tells_a_mesh_its_protocol(self) -> None:
        for values, protocol in [
            ("tls.secretName=", "http2"),
            ("tls.secretName=own", "https"),
            ("service.appProtocol=tcp", "tcp"),
            ("service.appProtocol=", None),
        ]:
            (port,) = only(render(NO_CRDS, "--set", values), "Service")["spec"]["ports"]
            self.assertEqual(port.get("appProtocol"), protocol, values)

    def test_a_vendors_suffix_does_not_hide_the_version_of_kubernetes(self) -> None:
        self.assertIn("Deployment", kinds(render(NO_CRDS, "--kube-version=v1.25.0-eks-7f9249a")))
        with self.assertRaisesRegex(AssertionError, "requires kubeVersion"):
            render("--kube-version=v1.24.17-gke.200")
