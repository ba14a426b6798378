"""What the chart renders and ships."""

import json
from pathlib import Path
from typing import Any

import yaml

from harness.process import REPOSITORY, run
from harness.sandbox import tool

DEPLOY = REPOSITORY / "deploy"
CHART = DEPLOY / "chart"
ALERTS = CHART / "files/alerts.yaml"
EVERYTHING = DEPLOY / "tests/everything.yaml"

Object = dict[str, Any]


def helm(*arguments: str | Path) -> str:
    return run(tool("helm"), *arguments)


def parse(text: str) -> list[Object]:
    """With libyaml if it is there, which reads the CRDs ten times as fast."""
    return [item for item in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if item]


def render(*arguments: str | Path) -> list[Object]:
    return parse(helm("template", "sparkgate", CHART, *arguments))


def only(objects: list[Object], kind: str) -> Object:
    (found,) = (item for item in objects if item["kind"] == kind)
    return found


def rules() -> list[Object]:
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def panel_queries() -> list[str]:
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", [])]
