"""What the tests put into the sandbox's cluster."""

import json
from pathlib import Path

import yaml

from harness.process import REPOSITORY, run
from harness.sandbox import tool
from release import Object


def kubectl(line: str, *arguments: str | Path, stdin: str = "") -> str:
    return run(tool("kubectl"), *line.split(), *arguments, stdin=stdin)


def objects(line: str) -> Object:
    return json.loads(kubectl(f"get --output json {line}"))


def create_namespace(name: str) -> None:
    kubectl(f"create namespace {name}")
    kubectl(f"create serviceaccount spark-operator-spark -n {name}")


def token_of_new_account(name: str, role: str) -> str:
    kubectl(f"create serviceaccount {name} -n default")
    kubectl(f"create clusterrolebinding {name} --clusterrole {role} --serviceaccount default:{name}")
    return kubectl(f"create token {name} -n default").strip()


def job(**behaviour: str) -> Object:
    """A simulated job with one executor. It succeeds at once, unless `behaviour` says otherwise."""
    manifest = yaml.safe_load((REPOSITORY / "examples/spark-pi.yaml").read_text())
    behaviour = {"submit_takes": "50ms", "stop_takes": "50ms", "runs_for": "200ms"} | behaviour
    annotations = {f"sandbox.sparkgate.dev/{name.replace('_', '-')}": value for name, value in behaviour.items()}
    manifest["spec"]["driver"]["annotations"] = annotations
    manifest["spec"]["executor"]["instances"] = 1
    return manifest | {"metadata": {}}


def endless_job(**behaviour: str) -> Object:
    return job(runs_for="1h", **behaviour)


def schedule() -> Object:
    """It does not fire while a test runs."""
    spec = {"schedule": "@every 24h", "concurrencyPolicy": "Forbid", "template": job()["spec"]}
    return job() | {"kind": "ScheduledSparkApplication", "spec": spec}
