"""What the chart renders and ships, and the tools that take it to a cluster."""

import json
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from harness.process import ENV, REPOSITORY, SCRATCH, run
from harness.sandbox import tool

DEPLOY = REPOSITORY / "deploy"
CHART = DEPLOY / "chart"
ALERTS = CHART / "files/alerts.yaml"
EVERYTHING = DEPLOY / "tests/everything.yaml"

Object = dict[str, Any]


def helm(*arguments: str | Path) -> str:
    return run(tool("helm"), *arguments)


def kubectl(line: str, *arguments: str | Path, stdin: str = "") -> str:
    return run(tool("kubectl"), *line.split(), *arguments, stdin=stdin)


def kubeconfig_of(account: str, namespace: str, context: str) -> str:
    cluster = yaml.safe_load(Path(ENV["KUBECONFIG"]).read_text())["clusters"][0]
    token = kubectl(f"create token {account} -n {namespace}").strip()
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [cluster],
            "users": [{"name": account, "user": {"token": token}}],
            "contexts": [{"name": context, "context": {"cluster": cluster["name"], "user": account}}],
            "current-context": context,
        }
    )


def parse(text: str) -> list[Object]:
    """With libyaml if it is there, which reads the CRDs ten times as fast."""
    return [item for item in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if item]


def render(*arguments: str | Path) -> list[Object]:
    return parse(helm("template", "sparkgate", CHART, *arguments))


@cache
def chart_with_released_defaults() -> Path:
    chart = shutil.copytree(CHART, Path(SCRATCH.name, "reused"))
    shutil.copy(REPOSITORY / "tests/released/0.1.0/chart/defaults.yaml", chart / "values.yaml")
    return chart


def render_reused(*arguments: str | Path) -> list[Object]:
    """As `helm upgrade --reuse-values` from 0.1.0 does, where the old defaults take the place of this chart's."""
    return parse(helm("template", "sparkgate", chart_with_released_defaults(), *arguments))


def only(objects: list[Object], kind: str) -> Object:
    (found,) = (item for item in objects if item["kind"] == kind)
    return found


def server(objects: list[Object]) -> Object:
    return only(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]


def rules() -> list[Object]:
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def panel_queries() -> list[str]:
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", [])]
