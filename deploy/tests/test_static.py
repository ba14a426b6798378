"""What can be checked of the chart's values and files without a cluster."""

import json
import re
import shutil
import unittest
from pathlib import Path

import yaml

from chart import CHART, DEPLOY, EVERYTHING, Object, helm, only, parse, render, render_reused, server
from harness.process import REPOSITORY, SCRATCH, run
from harness.sandbox import BIN

OIDC = 'auth.modes=["oidc"],auth.oidc.issuer="https://issuer.example",auth.oidc.audience="sparkgate"'


def secrets(container: Object) -> dict[str, Object]:
    return {it["name"]: it["valueFrom"]["secretKeyRef"] for it in container.get("env", []) if "valueFrom" in it}


class Static(unittest.TestCase):
    def test_the_chart_passes_lint(self) -> None:
        helm("lint", "--strict", CHART)
        helm("lint", "--strict", CHART, "--values", EVERYTHING)

    def test_bad_values_are_refused(self) -> None:
        for values, named in [
            ("replica=3", "replica"),
            ("auth.oidc.isuer=1", "isuer"),
            ("auth.modes=[]", "/auth/modes"),
            ('auth.modes=["basic"]', "/auth/modes"),
            ('auth.modes=["none","kubernetes"]', "/auth/modes"),
            ('auth.modes=["oidc"]', "/auth/oidc/issuer"),
            ('auth.oidc.prefix=""', "/auth/oidc/prefix"),
            ('auth.cache="10"', "/auth/cache"),
            ('namespaces=["Etl"]', "/namespaces"),
            ('namespaces=["etl","etl"]', "/namespaces"),
            ('extraArgs=["--auth=none"]', "/extraArgs"),
            ('logFormat="xml"', "/logFormat"),
            ("terminationGracePeriodSeconds=30", "/terminationGracePeriodSeconds"),
            ("ingress.enabled=true", "/ingress/host"),
            ('ingress.enabled=true,ingress.host="a.example",ingress.paths=[]', "ingress.paths can be empty only"),
            ('publicUrl="data.example"', "/publicUrl"),
            ('publicUrl="https://data.example/ui"', "/publicUrl"),
            ('publicUrl="https://me:hush@data.example"', "/publicUrl"),
            ('history.databaseSecret="postgres://db"', "/history/databaseSecret"),
            ('history.retention="90"', "/history/retention"),
            ('auth.modes=["proxy"]', "set auth.proxy.networks"),
            ('auth.proxy.networks=["10.0.4.7"]', "/auth/proxy/networks"),
            ('auth.trustedOrigins=["*"]', "/auth/trustedOrigins"),
            (f'{OIDC},auth.oidc.clientId="console"', "set publicUrl"),
            (f'{OIDC},auth.oidc.clientSecret.name="console"', "set auth.oidc.clientId"),
            ('tls.secretName="tls",serviceMonitor.enabled=true', "serviceMonitor.tlsConfig"),
            ("livy=true", "/livy"),
            ('profiles=[{"name":"a","limits":{}}]', "/profiles/0"),
            ('profiles=[{"name":"a","spec":{"limits":{"executor":5}}}]', "executor"),
            ('queues=[{"name":"a","spec":{"maxRunning":2501}}]', "/queues/0/spec/maxRunning"),
            ('queues=[{"name":"a","spec":{}},{"name":"a","namespace":"default","spec":{}}]', "default/a twice"),
            ('namespaces=["etl"],queues=[{"name":"a","namespace":"ml","spec":{}}]', "ml/a, which the gateway would"),
            ('targets.clusters.east.context="east"', "set targets.kubeconfigSecret"),
            ("targets.clusters.east={}", "set targets.clusters.east.context"),
            ('targets.clusters.home.context="home"', "takes no context"),
            ('targets.clusters.home.cordoned="for good"', "cordoned"),
            ("targets.clusters.home.weight=1001", "/targets/clusters/home/weight"),
            ("targetToken=true", "targetToken needs targetOnly"),
            ('admissionPolicy.enabled="false"', "/admissionPolicy/enabled"),
            (f'fullnameOverride="{"a" * 56}"', "/fullnameOverride"),
            ('commonLabels={"app.kubernetes.io/component":"server"}', "app.kubernetes.io/component"),
            ("networkPolicy.enabled=true", "set networkPolicy.from"),
            ("tls.certManager.enabled=true", "set tls.certManager.issuerRef.name"),
        ]:
            with self.subTest(values), self.assertRaisesRegex(AssertionError, f"(?s)failed:.*{named}"):
                render("--set-json", values)

    def test_generated_files_are_current(self) -> None:
        copy = shutil.copytree(DEPLOY, Path(SCRATCH.name, "deploy"))
        run(DEPLOY / "generate", copy)
        for file in ["chart/files/crds.yaml", "sparkgate.yaml"]:
            self.assertTrue((copy / file).read_text() == (DEPLOY / file).read_text(), f"{file}: run deploy/generate")

    def test_the_crds_are_the_servers(self) -> None:
        shipped = [item for item in render() if item["kind"] == "CustomResourceDefinition"]
        for crd in shipped:
            del crd["metadata"]["annotations"]
        self.assertCountEqual(shipped, parse(run(BIN / "sparkgate-server", "crds")))

    def test_the_server_knows_every_flag(self) -> None:
        pod = only(render("--values", EVERYTHING), "Deployment")["spec"]["template"]["spec"]
        flags = {argument.split("=")[0] for argument in pod["containers"][0]["args"]}
        self.assertEqual(flags - set(re.findall(r"--[a-z-]+", run(BIN / "sparkgate-server", "--help"))), set())

    def test_the_history_and_the_console_get_their_flags_and_secrets(self) -> None:
        container = server(render("--values", EVERYTHING))
        self.assertEqual(
            [it for it in container["args"] if re.match("--(history-[dr]|oidc-(cl|sc)|proxy|public|trusted)", it)],
            [
                "--oidc-client-id=console",
                "--oidc-scope=email,groups",
                "--proxy-network=127.0.0.2/32",
                "--proxy-network=::1/128",
                "--proxy-user-header=X-User",
                "--proxy-groups-header=X-Groups",
                "--proxy-prefix=sso:",
                "--trusted-origin=https://portal.example",
                "--public-url=https://sparkgate.example/spark",
                "--history-retention=30d",
            ],
        )
        self.assertEqual(
            secrets(container),
            {
                "SPARKGATE_HISTORY_DB": {"name": "history", "key": "uri"},
                "SPARKGATE_OIDC_CLIENT_SECRET": {"name": "console-client", "key": "client-secret"},
            },
        )
        self.assertIn({"name": "RUST_LOG", "value": "info"}, container["env"])
        no_scopes = server(render("--values", EVERYTHING, "--set-json", "auth.oidc.scopes=[]"))
        self.assertIn("--oidc-scope=openid", no_scopes["args"])

    def test_profiles_and_queues_are_shipped_as_they_are_written(self) -> None:
        values, objects = yaml.safe_load(EVERYTHING.read_text()), render("-n", "gate", "--values", EVERYTHING)
        for key, kind in ("profiles", "SparkProfile"), ("queues", "SparkQueue"):
            shipped = [it for it in objects if it["kind"] == kind]
            self.assertCountEqual(
                [(it["metadata"]["namespace"], it["metadata"]["name"], it["spec"]) for it in shipped],
                [(it.get("namespace", "gate"), it["name"], it["spec"]) for it in values[key]],
            )

    def test_targets_are_shipped_and_the_clean_up_gets_copies(self) -> None:
        values = yaml.safe_load(EVERYTHING.read_text())["targets"]["clusters"]
        objects = render("--values", EVERYTHING, "--set", "targets.clusters.7=null")
        shipped = {it["metadata"]["name"]: it for it in objects if it["kind"] == "SparkTarget"}
        self.assertEqual(shipped.pop("release-east")["spec"], shipped["east"]["spec"])
        self.assertEqual(
            {name: {"labels": it["metadata"]["labels"], **it["spec"]} for name, it in shipped.items()},
            {name: values[name] for name in ["home", "east"]},
        )

    def test_a_target_gets_only_an_account_and_its_rights(self) -> None:
        objects = render("--values", EVERYTHING, "--set", "targetOnly=true,targetToken=true")
        grants = ["ClusterRole", "ClusterRoleBinding", *["Role", "RoleBinding"] * 2]
        guards = ["FlowSchema", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]
        self.assertCountEqual([it["kind"] for it in objects], ["ServiceAccount", "Secret", *guards, *grants])
        self.assertNotRegex(json.dumps([it["rules"] for it in objects if "rules" in it]), "sparkgate|leases|reviews")
        everywhere = [rule["resources"] for rule in only(objects, "ClusterRole")["rules"]]
        self.assertEqual(everywhere, [["customresourcedefinitions"], ["namespaces"]])

    def test_the_values_take_the_fields_of_the_crds(self) -> None:
        values = json.loads((CHART / "values.schema.json").read_text())["properties"]
        crds = {
            crd["spec"]["names"]["plural"]: crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
            for crd in parse((CHART / "files/crds.yaml").read_text())
        }

        def fields(schema: Object) -> Object:
            return schema["properties"]["spec"]["properties"]

        for key in "profiles", "queues":
            self.assertCountEqual(fields(values[key]["items"]), fields(crds[f"spark{key}"]))
        limits = fields(values["profiles"]["items"])["limits"]["propertyNames"]["enum"]
        self.assertCountEqual(limits, fields(crds["sparkprofiles"])["limits"]["properties"])
        target = values["targets"]["properties"]["clusters"]["additionalProperties"]["properties"]
        self.assertCountEqual([*target, "cordoned", "draining"], ["labels", *fields(crds["sparktargets"])])

    def test_the_reference_names_every_value(self) -> None:
        named = set(re.findall(r"`(\w+)[`.]", (REPOSITORY / "docs/reference/chart.md").read_text()))
        self.assertEqual(set(yaml.safe_load((CHART / "values.yaml").read_text())) - named, set())

    def test_the_guide_names_every_crd_to_delete(self) -> None:
        (command,) = re.findall(r"kubectl delete crd[^`]+", (REPOSITORY / "docs/tasks/install.md").read_text())
        names = re.compile(r"\bspark\w+\.sparkgate\.dev")
        self.assertEqual(set(names.findall(command)), set(names.findall((CHART / "files/crds.yaml").read_text())))

    def test_an_upgrade_may_reuse_the_values_of_the_first_release(self) -> None:
        old = f'{OIDC},ingress.enabled=true,ingress.host="data.example"'
        self.assertEqual(render_reused("--set-json", old), render("--set-json", old))
        new = [
            'publicUrl="https://data.example",history.databaseSecret.name="history"',
            'auth.oidc.clientId="console",auth.oidc.clientSecret.name="client"',
            'auth.modes=["oidc","proxy"],auth.proxy.networks=["10.0.4.7/32"]',
            'livy.enabled=true,queues=[{"name":"nightly","spec":{}}]',
            'targets.kubeconfigSecret="targets",targets.clusters.east.context="east"',
        ]
        objects = render_reused("--set-json", ",".join([old, *new]))
        container = server(objects)
        self.assertIn("--livy", container["args"])
        self.assertIn("--targets-kubeconfig=/etc/sparkgate/targets/kubeconfig", container["args"])
        self.assertEqual(only(objects, "SparkQueue")["metadata"]["name"], "nightly")
        self.assertEqual([it["key"] for it in secrets(container).values()], ["url", "client-secret"])
        self.assertLessEqual({"--oidc-client-id=console", "--proxy-network=10.0.4.7/32"}, set(container["args"]))

    def test_the_ingress_publishes_the_console_at_the_public_url(self) -> None:
        routes = ["/v1", "/ui", "/login", "/callback", "/logout"]
        prefixed = [f"/a/b{route}" for route in routes]
        for values, paths in [
            ('publicUrl=""', ["/v1"]),
            ('publicUrl="https://proxy.example/a/b"', ["/v1"]),
            ('publicUrl="https://data.example/"', routes),
            ('publicUrl="https://data.example:8443/a/b/"', ["/v1", *prefixed]),
            ('publicUrl="https://data.example/a/b",ingress.paths=[]', prefixed),
            ('publicUrl="https://data.example/a/b",ingress.paths=[],livy.enabled=true', [*prefixed, "/a/b/livy"]),
        ]:
            with self.subTest(values):
                objects = render("--set-json", f'ingress.enabled=true,ingress.host="data.example",{values}')
                (rule,) = only(objects, "Ingress")["spec"]["rules"]
                self.assertEqual([it["path"] for it in rule["http"]["paths"]], paths)

    def test_probes_and_the_grace_period_follow_the_values(self) -> None:
        pod = only(render("--values", EVERYTHING), "Deployment")["spec"]["template"]["spec"]
        probes = [pod["containers"][0][f"{kind}Probe"] for kind in ["startup", "readiness", "liveness"]]
        self.assertEqual({probe["httpGet"]["scheme"] for probe in probes}, {"HTTPS"})
        self.assertEqual(pod["terminationGracePeriodSeconds"], 70)

    def test_reviews_are_granted_only_where_needed(self) -> None:
        oidc = "auth.oidc.issuer=https://issuer.example,auth.oidc.audience=sparkgate"
        proxy = "auth.proxy.networks={10.0.4.7/32}"
        for mode, reviews in [
            ("none", []),
            ("oidc", ["subjectaccess"]),
            ("proxy", ["subjectaccess"]),
            ("kubernetes", ["token", "subjectaccess"]),
        ]:
            role = only(render("--no-hooks", "--set", f"auth.modes={{{mode}}},{oidc},{proxy}"), "ClusterRole")
            self.assertEqual(re.findall(r"(\w+)reviews", json.dumps(role)), reviews)
