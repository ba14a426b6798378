"""The recipes of docs/tasks/recipes.md are run as they stand, as service accounts with few rights."""

import json
import re
import tempfile
import unittest
import uuid
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from harness.process import ENV, REPOSITORY, SCRATCH, Process, scratch_file, until
from rig.sandbox import Gateway

RECIPES = REPOSITORY / "examples/recipes"

Object = dict[str, Any]


def kubectl(line: str, *arguments: str | Path) -> str:
    return Process("kubectl", "-n", "etl", *line.split(), *arguments).exits()


def sparkgate(line: str) -> Object:
    return json.loads(Process("sparkgate", "-n", "etl", "-o", "json", *line.split()).exits())


def documented(script: str, more: str = "", **env: str) -> Process:
    """The block of docs/tasks/recipes.md that calls the script."""
    blocks = re.findall(r"```sh\n(.*?)\n```", (REPOSITORY / "docs/tasks/recipes.md").read_text(), re.DOTALL)
    (block,) = (block for block in blocks if script in block)
    return Process("sh", "-euc", f"{block} {more}", env=ENV | env)


def behaviour(**settings: str) -> dict[str, str]:
    settings = {"submit_takes": "50ms", "stop_takes": "50ms", "runs_for": "200ms"} | settings
    return {f"sandbox.sparkgate.dev/{name.replace('_', '-')}": value for name, value in settings.items()}


def simulated(manifest: str, **settings: str) -> str:
    job = yaml.safe_load(manifest)
    job["spec"]["driver"]["annotations"] = behaviour(**settings)
    return json.dumps(job)


def run_ids(name: str) -> list[str]:
    return [run["runId"] for run in sparkgate(f"list {name}")["runs"]]


def reaches(name: str, state: str) -> Object:
    return until(f"{name} to be {state}", lambda: (run := sparkgate(f"get {name}"))["state"] == state and run)


def evict_driver(name: str) -> None:
    kubectl("delete pod --wait=false", reaches(name, "RUNNING")["driver"]["podName"])


def let_end(name: str) -> None:
    driver = reaches(name, "RUNNING")["driver"]["podName"]
    kubectl("annotate --overwrite pod", driver, "sandbox.sparkgate.dev/runs-for=0s")


@cache
def gateway() -> Gateway:
    """The one that all recipes share. The first call starts it, and points `ENV` at it."""
    kubectl("create namespace etl")
    kubectl("create serviceaccount spark-operator-spark")
    kubectl("apply -f", RECIPES / "argo-account.yaml")
    started = Gateway("etl", "--auth", "kubernetes")
    ENV["SPARKGATE_SERVER"], ENV["SPARKGATE_TOKEN"] = started.url, kubectl("create token spark-workflow").strip()
    sparkgate("list")
    return started


class Recipe(unittest.TestCase):
    def setUp(self) -> None:
        self.gateway = gateway()


class Curl(Recipe):
    def job(self, name: str, key: str = "key", token: str | None = None, **settings: str) -> Process:
        manifest = scratch_file(simulated((REPOSITORY / "examples/spark-pi.yaml").read_text(), **settings))
        env = ENV if token is None else ENV | {"SPARKGATE_TOKEN": token}
        return Process(RECIPES / "run-job.sh", "etl", name, key, manifest, env=env)

    def test_one_run_outlasts_a_killed_script_and_a_restart_of_the_gateway(self) -> None:
        killed, endless = documented("run-job.sh", PIPELINE_ID="7"), self.job("endless", runs_for="10m")
        run_id = killed.says(r"run (\S+)\n")
        killed.stop()
        retry = documented("run-job.sh", PIPELINE_ID="7")
        self.assertEqual(retry.says(r"run (\S+)\n"), run_id)
        endless.says(r"run (\S+)\n")
        self.gateway.stop()
        endless.says("(curl: )")
        self.gateway.start()
        self.job("endless", key="another").exits(2)
        sparkgate("cancel endless --key key")
        self.assertEqual(json.loads(endless.exits(4))["state"], "CANCELLED")
        self.assertEqual(json.loads(retry.exits(0))["state"], "SUCCEEDED")
        documented("run-job.sh", PIPELINE_ID="7").exits(0)
        self.assertEqual(run_ids("spark-pi"), [run_id])

    def test_the_exit_code_is_the_verdict(self) -> None:
        failing, lost = self.job("failing", exit_codes="1"), self.job("lost", runs_for="10m")
        lost.says(r"run (\S+)\n")
        self.job("stranger", token="").exits(2)
        evict_driver("lost")
        for job, code in (failing, 1), (lost, 3):
            self.assertTrue(json.loads(job.exits(code))["final"])


class Workflow:
    """Does for a template what Argo and the kubelet would, with folders in place of the volumes."""

    def __init__(self, application: str, **settings: str) -> None:
        self.uid, self.settings = str(uuid.uuid4()), settings
        text = (RECIPES / "argo-workflow.yaml").read_text()
        parameters = {it["name"]: it["value"] for it in yaml.safe_load(text)["spec"]["arguments"]["parameters"]}
        parameters |= {"server": ENV["SPARKGATE_SERVER"], "application": application}
        variables = {"uid": self.uid, "namespace": "etl"} | {f"parameters.{k}": v for k, v in parameters.items()}
        self.spec = yaml.safe_load(re.sub(r"\{\{workflow\.(.*?)}}", lambda found: variables[found[1]], text))["spec"]
        self.token = kubectl("create token", self.spec["serviceAccountName"])

    def start(self, role: str = "entrypoint") -> Process:
        (template,) = (it for it in self.spec["templates"] if it["name"] == self.spec[role])
        pod, text = tempfile.mkdtemp(dir=SCRATCH.name), json.dumps(template)
        for mount in template["container"]["volumeMounts"]:
            text = text.replace(mount["mountPath"], pod + mount["mountPath"])
            folder = Path(pod + mount["mountPath"])
            folder.mkdir(parents=True)
            (volume,) = (it for it in self.spec["volumes"] if it["name"] == mount["name"])
            for source in volume.get("projected", {}).get("sources", []):
                (folder / source["serviceAccountToken"]["path"]).write_text(self.token)
        self.template = json.loads(text)
        for artifact in self.template.get("inputs", {}).get("artifacts", []):
            Path(artifact["path"]).write_text(simulated(artifact["raw"]["data"], **self.settings))
        container = self.template["container"]
        env = {"PATH": ENV["PATH"]} | {it["name"]: it["value"] for it in container["env"]}
        return Process(*container["command"], *container["args"], env=env)

    def result(self) -> Object:
        return json.loads(Path(self.template["outputs"]["parameters"][0]["valueFrom"]["path"]).read_text())


class Argo(Recipe):
    def test_an_evicted_step_attaches_to_its_run(self) -> None:
        workflow = Workflow("evicted", runs_for="10m")
        evicted = workflow.start()
        run_id = evicted.says(r"started run (\S+)\n")
        evicted.child.terminate()
        evicted.exits(5)
        retry = workflow.start()
        retry.says("(attached to run)")
        let_end("evicted")
        self.assertNotEqual(retry.exits(0), "", "the driver's log is the step's")
        self.assertEqual((workflow.result()["runId"], workflow.result()["state"]), (run_id, "SUCCEEDED"))
        workflow.start("onExit").exits(0)
        workflow.start().exits(0)
        self.assertEqual(run_ids("evicted"), [run_id])

    def test_a_failure_is_rerun_and_the_exit_handler_cancels_that_rerun_alone(self) -> None:
        workflow = Workflow("stopped", runs_for="10m")
        workflow.start("onExit").exits(0)
        first = workflow.start()
        first.says("(started run)")
        evict_driver("stopped")
        first.exits(3)
        second = workflow.start()
        second.says("(RUNNING)")
        second.child.terminate()
        second.exits(5)
        Workflow("stopped").start("onExit").exits(0)
        run = sparkgate("get stopped")
        self.assertEqual((run["state"], run["idempotencyKey"]), ("RUNNING", f"{workflow.uid}#rerun-1"))
        workflow.start("onExit").exits(0)
        workflow.start().exits(4)
        self.assertEqual((workflow.result()["runId"], workflow.result()["state"]), (run["runId"], "CANCELLED"))


class Helm(Recipe):
    def test_only_a_change_or_a_rollback_restarts(self) -> None:
        resource = "scheduledsparkapplications.sparkoperator.k8s.io"
        kubectl(f"create role schedules --verb create,update,get --resource {resource}")
        kubectl("create serviceaccount deployer")
        for role in "schedules", "spark-workflow":
            kubectl(f"create rolebinding deployer-{role} --role {role} --serviceaccount etl:deployer")
        token = kubectl("create token deployer").strip()
        values = scratch_file(json.dumps({"schedule": "@every 1s", "driverAnnotations": behaviour(runs_for="10m")}))

        def redeploy(image: str) -> Process:
            return documented("redeploy.sh", f"--values {values}", IMAGE=image, SPARKGATE_TOKEN=token)

        def settled(image: str) -> set[str] | None:
            """The two drivers, once nothing else is left or under way."""
            status = Process("sparkgate", "schedule", "get", "clicks-report", "-n=etl", "-o=json", f"--token={token}")
            if json.loads(status.exits())["state"] != "ACTIVE" or sparkgate("get clicks-stream")["state"] != "RUNNING":
                return None
            pods = json.loads(kubectl("get pods -l spark-role=driver -o json"))["items"]
            pods = [pod["metadata"] for pod in pods if pod["metadata"]["name"].startswith("clicks-")]
            jobs = json.loads(kubectl("get sparkapplications.sparkoperator.k8s.io -o json"))["items"]
            images = [job["spec"]["image"] for job in jobs if job["metadata"]["name"].startswith("clicks-")]
            uids = {pod["uid"] for pod in pods if "deletionTimestamp" not in pod}
            return uids if len(pods) == len(uids) == 2 and images == [image, image] else None

        def deploy(image: str) -> set[str]:
            redeploy(image).exits(0)
            return until(f"both jobs to run {image}", lambda: settled(image))

        first = deploy("jobs:1")
        self.assertEqual(deploy("jobs:1"), first)
        redeploy("").exits(1)
        self.assertEqual(len(run_ids("clicks-stream")), 1)
        second = deploy("jobs:2")
        rolled_back = deploy("jobs:1")
        self.assertEqual(len(first | second | rolled_back), 6)
        self.assertEqual(len(run_ids("clicks-stream")), 3)
