"""Steers generated requests towards things that exist."""

import copy
import json
import os
import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import requests
import schemathesis
import yaml

from .streams import events

EXAMPLES = {p.stem: yaml.safe_load(p.read_text()) for p in sorted(Path(__file__).parents[3].glob("examples/*.yaml"))}
SCHEDULES = [example for example in EXAMPLES.values() if example["kind"] == "ScheduledSparkApplication"]
JOBS = [example for example in EXAMPLES.values() if example not in SCHEDULES]
NAMES = ["one", "two", "three", "four"]
# Nothing generated writes to these, so reads always find a finished run with a log, a schedule and a second page.
FIXTURES = ["fixed-a", "fixed-b"]
# Each of these names has a live run that only the call of that name meets, so each of its answers is sure to come.
RESERVED = ["cancel", "rerun"]
# The sandbox's examples. Nothing generated is sure to resume a queue, so no run that must start joins one.
PROFILE, QUEUE = "standard", "nightly"
# The options that each call must be seen to take. Generated cases seldom have them with nothing else wrong.
PLATFORM = {"profile": PROFILE, "queue": QUEUE, "priority": 5}
# A target that runs nothing. It takes every cordon, since one of home would hold up the other calls.
SPARE = "spare"
# What is sure to lead a run to home. A call may have only one of the two.
PLACEMENT = {"cluster": "home", "clusterSelector": "!absent"}
# The names of calls that ask for any other place begin with this.
UNPLACED = "unplaced-"
# Here `until` is a time, and not a state to wait for.
HISTORY = ["/v1/runs", "/v1/jobs"]
SIMULATION = {"submit-takes": "10ms", "stop-takes": "10ms", "log-lines": "20"}
ODD_VALUES = [None, True, -1, 2**63, 1.5, "", "x" * 300, "é\0\n", "*/0 * * * *", [], [None], {}, {"": {}}]

# Values that the gateway has handed out, by the path under which they are valid and the parameter that takes them.
issued = defaultdict(list)
asked = Counter()
rng = random.Random(os.environ["SPARKGATE_SEED"])


def manifest(examples, mutate=False, runs_for="300ms"):
    """One of the examples, as a short simulated job; if `mutate`, with a field or some of its text broken."""
    document = copy.deepcopy(rng.choice(examples))
    spec = document["spec"].get("template", document["spec"])
    for key, value in {**SIMULATION, "runs-for": runs_for, "exit-codes": rng.choice("001")}.items():
        if "driver" in spec:
            spec["driver"].setdefault("annotations", {})[f"sandbox.sparkgate.dev/{key}"] = value
        else:
            spec["sparkConf"][f"spark.kubernetes.driver.annotation.sandbox.sparkgate.dev/{key}"] = value
    document["metadata"]["labels"] = {"team": rng.choice("ab")}
    if mutate and rng.random() < 0.7:
        parent, key = rng.choice(list(fields(document)))
        value = parent.pop(key)
        parent.update(rng.choice([{}, {f"{key}x": value}, *[{key: rng.choice(ODD_VALUES)}] * 3]))
        mutate = False
    text = rng.choice([yaml.safe_dump, json.dumps])(document)
    if mutate:
        start = rng.randrange(len(text))
        noise = rng.choice(["", "\ufeff", "\0", "\t", "\n---\n", "&a [*a]", "[" * 100, "!!binary ", text])
        text = text[:start] + noise + text[start + rng.randrange(20) :]
    return text


def fields(node):
    for key, value in node.items():
        yield node, key
        if isinstance(value, dict):
            yield from fields(value)


def remember(response):
    """Notes the run ids, keys, page tokens and cursors in a successful reply."""
    path = urlsplit(response.request.url).path
    if response.text.startswith(("event:", "id:", ":")):
        issued[path, "cursor"] += [event["id"] for event in events(response.content) if "id" in event]
    elif response.text.startswith("{"):
        body = response.json()
        if token := body.get("nextPageToken"):
            issued[path, "pageToken"].append(token)
        if run := body.get("run"):
            application = f"/v1/namespaces/{run['namespace']}/applications/{run['name']}"
            issued[application, "runId"].append(run["runId"])
            issued[application, "key"].append(run["idempotencyKey"])


def populate():
    """Creates the first runs and schedules."""

    def call(method, path, **arguments):
        response = requests.request(method, os.environ["SPARKGATE_SERVER"] + path, timeout=70, **arguments)
        assert response.ok, f"{method} {path}: {response.text}"
        remember(response)
        return response

    deadline = time.monotonic() + 120
    while SPARE not in [cluster["name"] for cluster in call("GET", "/v1/clusters").json()["clusters"]]:
        assert time.monotonic() < deadline, f"the gateway does not list the cluster {SPARE}"
        time.sleep(0.1)
    for name in FIXTURES + NAMES + RESERVED:
        application, headers = f"/v1/namespaces/default/applications/{name}", {"Idempotency-Key": "first"}
        call("POST", f"{application}/cancel?idempotencyKey=never-sent")
        job = manifest([EXAMPLES["spark-pi"]]) if name in FIXTURES else manifest(JOBS, runs_for="1h")
        call("POST", f"{application}/submit", headers=headers, data=job)
        call("PUT", f"/v1/namespaces/default/schedules/{name}", headers=headers, data=manifest(SCHEDULES))
        call("GET", f"{application}/runs?pageSize=1")
    for name in FIXTURES:
        application = f"/v1/namespaces/default/applications/{name}"
        call("GET", f"{application}?until=final&waitSeconds=60")
        call("GET", f"{application}/logs", headers={"Accept": "text/event-stream"})
    for listing in ["/v1/applications", "/v1/schedules", *HISTORY]:
        call("GET", f"{listing}?pageSize=1")


def writes_to_fixture(case):
    """Schemathesis takes names from earlier replies, and so comes upon the fixtures."""
    return case.method != "GET" and case.path_parameters.get("name") in FIXTURES + RESERVED


def keep_home_open(case: schemathesis.Case) -> None:
    """Has the last word on every case: none cordons home, or leaves a shared name waiting for a cluster."""
    path, query = case.path_parameters, case.query
    if case.path.endswith("/cordon") and "home" in str(path.get("name")).lower():
        path["name"] = SPARE
    if case.method == "GET" or "namespace" not in path or not isinstance(query, dict):
        return
    # A name that is not valid stays, since its case expects to be refused.
    is_sound = re.fullmatch("[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", str(path.get("name")))
    if is_sound and any(query.get(option, value) != value for option, value in PLACEMENT.items()):
        path["name"] = f"{UNPLACED}{rng.getrandbits(32)}"


def aim_at_reserved(case, call):
    """The first such Cancel or Rerun is accepted, and the later ones are replays."""
    # The first id is that of the key which was never sent.
    run_id = issued[f"/v1/namespaces/default/applications/{call}", "runId"][1]
    case.path_parameters["name"] = call
    case.query.clear()
    if call == "cancel":
        case.query.update(runId=run_id, abandon="true")
    else:
        case.query["ifLive"] = "true"
        case.path_parameters["runId"], case.query["replace"], case.headers["Idempotency-Key"] = run_id, "true", "again"


def is_due(case):
    """Picks the first few cases of each operation, so that their success is not left to chance."""
    if case.method != case.operation.method.upper():
        return False
    asked[case.path] += 1
    return asked[case.path] <= 3


def aim_at_platform(case):
    """A sound call with a profile, a queue if it takes one, and each way to choose a cluster in turn."""
    takes = {parameter.name for parameter in case.operation.query}
    case.path_parameters["name"] = f"platform-{rng.getrandbits(32)}"
    case.query.clear()
    case.query.update({name: value for name, value in PLATFORM.items() if name in takes})
    option = list(PLACEMENT)[asked[case.path] % len(PLACEMENT)]
    if option in takes:
        case.query[option] = PLACEMENT[option]
    case.headers["Idempotency-Key"], case.media_type = "first", "application/yaml"
    case.body = manifest(SCHEDULES if "/schedules/" in case.path else [EXAMPLES["spark-pi"]])


def steer_cluster(case: schemathesis.Case) -> None:
    case.path_parameters["name"] = rng.choice([SPARE, "home"])
    if case.path.endswith("/cordon") and is_due(case):
        case.query.clear()
        case.query.update(reason="an upgrade", drain="true")


def steer(case):
    """Puts real values in place of generated ones. Half of the time, the generated query stays."""
    path, query = case.path_parameters, case.query
    if not isinstance(query, dict):
        return
    if case.path.startswith("/v1/clusters/"):
        return steer_cluster(case)
    if "name" in path:
        path.update(namespace="default", name=rng.choice(NAMES + FIXTURES * 2 if case.method == "GET" else NAMES))
    if "/queues/" in case.path:
        path["name"] = QUEUE
    application = f"/v1/namespaces/default/applications/{path.get('name')}"
    runs = issued[application, "runId"][-5:]
    keys = issued[application, "key"][-5:]
    if case.path.endswith("/submit") and rng.random() < 0.5:
        path["name"] = f"free-{rng.getrandbits(32)}"
    if "runId" in path:
        path["runId"] = rng.choice(runs)
    real = {
        "namespace": ["default"],
        "labelSelector": ["team", "team=a", "team in (a,b),!other"],
        "pageSize": [1, 2],
        "pageToken": issued[case.formatted_path, "pageToken"],
        "cursor": issued[case.formatted_path, "cursor"],
        "runId": runs,
        "expectedRunId": runs,
        "idempotencyKey": keys,
        "executor": ["1"],
        "tailLines": [0, 3],
        "follow": ["true"],
        "until": ["running", "final"],
        "delaySeconds": [1],
        "fence": [1, 2],
        "attempt": [1],
        "retries": [1],
        "timeoutSeconds": [2],
        "heartbeatSeconds": [10],
        "job": ["nightly"],
        "replace": ["true"],
        "dryRun": ["true"],
        "strict": ["true"],
        "profile": [PROFILE],
        "queue": [QUEUE],
        "priority": [-1_000_000, 0, 5, 1_000_000],
        "cluster": ["home", "home", SPARE],
        "clusterSelector": [PLACEMENT["clusterSelector"], "role=spare", "region in (east,west)"],
        "abandon": ["true"],
        "ifLive": ["true"],
    }
    if case.path in HISTORY:
        times = ["2000-01-01T00:00:00Z", "2200-01-01T05:30:00.5+05:30"]
        real.update(since=times, until=times, name=NAMES + FIXTURES, job=["nightly", *FIXTURES], cluster=["home"])
        real.update(state=["RUNNING", "SUCCEEDED", "FAILED"], reason=["DRIVER_FAILED", "CANCEL_REQUESTED"])
    declared = [parameter.name for parameter in case.operation.query if real.get(parameter.name)]
    if rng.random() < 0.5:
        query.clear()
        chosen = rng.sample(declared, min(len(declared), rng.choice([0, 1, 1, 2])))
        chosen += [name for name in declared if name in ("runId", "cursor", "pageToken") and rng.random() < 0.4]
    else:
        chosen = [name for name in declared if isinstance(query.get(name), str) and rng.random() < 0.7]
    for name in chosen:
        query[name] = rng.choice(real[name])
        if name in ("cursor", "pageToken") and rng.random() < 0.2:
            at = rng.randrange(len(query[name]))
            query[name] = query[name][:at] + rng.choice(["", "0", "z", "-", "9" * 30]) + query[name][at + 1 :]

    # A case that leaves out a required key expects to be refused for that.
    key = next((header for header in case.operation.headers if header.name == "Idempotency-Key"), None)
    if key and (not key.is_required or key.name in case.headers) and rng.random() < 0.9:
        case.headers["Idempotency-Key"] = rng.choice(keys) if rng.random() < 0.2 else f"key-{rng.getrandbits(32)}"
    call = case.path.rsplit("/", 1)[1]
    if call in RESERVED and (not key or key.name in case.headers) and rng.random() < 0.2:
        aim_at_reserved(case, call)
    if case.operation.body and rng.random() < 0.9:
        case.media_type = "application/yaml"
        case.body = manifest(SCHEDULES if "/schedules/" in case.path else JOBS, mutate=rng.random() < 0.4)
    if "profile" in declared and (not key.is_required or key.name in case.headers) and is_due(case):
        aim_at_platform(case)
    if case.path.endswith("/logs") and rng.random() < 0.5:
        case.headers["Accept"] = "text/event-stream"
    if case.path.endswith("/ui") and rng.random() < 0.5:
        case.headers["Accept"] = "application/json"
