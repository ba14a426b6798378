"""The alerts and the dashboard, as Prometheus evaluates them."""

import json
import re
import unittest
from pathlib import Path

import yaml

from chart import ALERTS, DEPLOY, EVERYTHING, only, panel_queries, render, rules, server
from harness.process import REPOSITORY, SCRATCH, run, scratch_file


class Monitoring(unittest.TestCase):
    def test_alerts_fire_when_they_should(self) -> None:
        tests = DEPLOY / "tests/alerts.yaml"
        run("promtool", "check", "rules", ALERTS)
        run("promtool", "test", "rules", tests, DEPLOY / "tests/alerts-by-namespace.yaml")
        self.assertEqual(set(re.findall(r"alertname: (\w+)", tests.read_text())), {rule["alert"] for rule in rules()})

    def test_prometheus_accepts_the_charts_rules_and_the_dashboards_queries(self) -> None:
        objects = render("--namespace", "gate", "--values", EVERYTHING)
        groups = only(objects, "PrometheusRule")["spec"]["groups"]
        for rule in groups[0]["rules"]:
            # Another alert's state has no job, and is matched by its namespace.
            expr = rule["expr"].replace("on (namespace) ALERTS{", "")
            self.assertEqual(expr.count("{"), expr.count('namespace="gate"'), rule["alert"])
        queries = [query.replace("$__rate_interval", "5m") for query in panel_queries()]
        panels = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
        file = Path(SCRATCH.name, "rules.yaml")
        file.write_text(yaml.safe_dump({"groups": [*groups, {"name": "dashboard", "rules": panels}]}))
        run("promtool", "check", "rules", file)
        self.assertEqual(json.loads(only(objects, "ConfigMap")["data"]["sparkgate.json"])["uid"], "sparkgate")

    def test_each_alert_has_advice(self) -> None:
        sections = re.findall(r"^### (Sparkgate\w+)$", (REPOSITORY / "docs/tasks/alerts.md").read_text(), re.MULTILINE)
        self.assertEqual(sections, [rule["alert"] for rule in rules()])

    def test_metrics_are_by_namespace_only_on_request(self) -> None:
        usual, asked = (server(render(*it))["args"] for it in [[], ["--set=metrics.byNamespace=true"]])
        self.assertEqual(asked, [*usual, "--metrics-by-namespace"])

    def test_the_dashboard_shows_the_same_totals_with_and_without_run_namespace(self) -> None:
        # Each metric's samples for the whole gateway, and for two namespaces. Both replicas report the gauges.
        waiting, lost = 'state="PENDING", reason="WAITING_FOR_CLUSTER"', 'state="FAILED", reason="DRIVER_LOST"'
        metrics = [
            ("sparkgate_runs", waiting, "ab", {"": "5x9", "etl": "2x9", "ml": "3x9"}),
            ("sparkgate_longest_wait_seconds", 'state="PENDING"', "ab", {"": "70x9", "etl": "70x9", "ml": "20x9"}),
            ("sparkgate_verdicts_total", lost, "a", {"": "0+45x9", "etl": "0+15x9", "ml": "0+30x9"}),
        ]
        shown = [(waiting, 5), ('state="PENDING"', 70), (lost, 45), ("", 5)]
        queries = [it for it in panel_queries() if any(f"{name}{{" in it for name, *_ in metrics)]
        checks = [
            {
                "expr": query.replace("$namespace", "gate").replace("$__rate_interval", "5m"),
                "eval_time": "8m",
                "exp_samples": [{"labels": f"{{{labels}}}", "value": value}],
            }
            for query, (labels, value) in zip(queries, shown, strict=True)
        ]

        def series(namespace: str) -> list[dict[str, str]]:
            scope = 'job="sparkgate", namespace="gate"' + (f', run_namespace="{namespace}"' if namespace else "")
            return [
                {"series": f'{name}{{{scope}, instance="{replica}", {labels}}}', "values": values[namespace]}
                for name, labels, replicas, values in metrics
                for replica in replicas
            ]

        inputs = [series(""), series("etl") + series("ml")]
        tests = [{"interval": "1m", "input_series": it, "promql_expr_test": checks} for it in inputs]
        self.assertIn("SUCCESS", run("promtool", "test", "rules", scratch_file(json.dumps({"tests": tests}))))
