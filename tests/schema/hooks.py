"""Steers generated requests towards things that exist, bounds the streams, and adds the gateway's own checks."""

import copy
import io
import json
import os
import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema_rs
import requests
import schemathesis
import urllib3
import yaml

EXAMPLES = {p.stem: yaml.safe_load(p.read_text()) for p in sorted(Path(__file__).parents[2].glob("examples/*.yaml"))}
SCHEDULES = [example for example in EXAMPLES.values() if example["kind"] == "ScheduledSparkApplication"]
JOBS = [example for example in EXAMPLES.values() if example not in SCHEDULES]
NAMES = ["one", "two", "three", "four"]
# Nothing steered writes to these, so reads always find a finished run with a log, a schedule and a second page.
FIXTURES = ["fixed-a", "fixed-b"]
SIMULATION = {"submit-takes": "10ms", "stop-takes": "10ms", "log-lines": "20"}
ODD_VALUES = [None, True, -1, 2**63, 1.5, "", "x" * 300, "é\0\n", "*/0 * * * *", [], [None], {}, {"": {}}]
STREAM_SECONDS = 0.15
EVENT_SCHEMAS = {"run": "Run", "log": "LogChunk", "error": "Problem"}
# The table of errors in docs/api.md. The document has them as `default`, which would allow any status.
ERROR_STATUSES = {400, 401, 403, 404, 405, 409, 410, 413, 422, 429, 503}

# Values that the gateway has handed out, by the path under which they are valid and the parameter that takes them.
issued = defaultdict(list)
successes = Counter()
wanted = set()
validators = {}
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


def events(content):
    for block in content.decode().split("\n\n"):
        event = dict(re.findall(r"^(event|id|data): ?(.*)$", block, re.MULTILINE))
        if "data" in event:
            yield event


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


@schemathesis.hook
def before_load_schema(ctx, raw_schema):
    """Makes a field that the document does not describe an error, and notes which successes to expect."""
    components = raw_schema["components"]
    for schema in components["schemas"].values():
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)
    for event, name in EVENT_SCHEMAS.items():
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        validators[event] = jsonschema_rs.Draft202012Validator(schema, validate_formats=True)
    for operation in (operation for item in raw_schema["paths"].values() for operation in item.values()):
        # OpenAPI 3.1 can only describe a stream as one string, which schemathesis would hold against each event.
        stream = operation["responses"].get("200", {}).get("content", {}).get("text/event-stream", {})
        if stream.get("schema") == {"type": "string"}:
            stream["schema"] = {"type": "object"}
        parameters = {parameter["name"] for parameter in operation.get("parameters", [])}
        wanted.add((operation["operationId"], "2xx"))
        wanted.update((operation["operationId"], name) for name in parameters & {"runId", "cursor", "pageToken"})
        wanted.update((operation["operationId"], status) for status in operation["responses"] if status == "202")


@schemathesis.hook
def after_load_schema(ctx, schema):
    """Creates the first runs and schedules."""

    def call(method, path, **arguments):
        response = requests.request(method, os.environ["SPARKGATE_SERVER"] + path, timeout=70, **arguments)
        assert response.ok, f"{method} {path}: {response.text}"
        remember(response)

    for name in FIXTURES + NAMES:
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
    call("GET", "/v1/applications?pageSize=1")
    call("GET", "/v1/schedules?pageSize=1")


# Schemathesis uses the serializer of text/yaml for every YAML media type.
@schemathesis.serializer("text/yaml")
def serialize(ctx, value):
    """Sends a string as the manifest's text. The built-in serializer would quote it as one YAML scalar."""
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, default=repr)).encode()


@schemathesis.hook
def before_call(ctx, case, kwargs):
    kwargs["hooks"] = {"response": bound_stream}
    # A quarter of the cases stay as they were generated.
    if rng.random() < 0.75:
        steer(case)
    # A wait is cut to a second. Values past the limit of 60 are refused at once, so they can stay.
    if isinstance(case.query, dict) and "until" in case.query:
        seconds = str(case.query.get("waitSeconds", 30))
        if seconds.isdecimal() and 1 < int(seconds) <= 60:
            case.query["waitSeconds"] = 1


def steer(case):
    """Puts real values in place of generated ones. Half of the time, the generated query stays."""
    path, query = case.path_parameters, case.query
    if not isinstance(query, dict):
        return
    if "name" in path:
        path.update(namespace="default", name=rng.choice(NAMES + FIXTURES * 2 if case.method == "GET" else NAMES))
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
        "dryRun": ["true"],
        "strict": ["true"],
    }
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

    if any(header.name == "Idempotency-Key" for header in case.operation.headers) and rng.random() < 0.9:
        case.headers["Idempotency-Key"] = rng.choice(keys) if rng.random() < 0.2 else f"key-{rng.getrandbits(32)}"
    if case.operation.body and rng.random() < 0.9:
        case.media_type = "application/yaml"
        case.body = manifest(SCHEDULES if "/schedules/" in case.path else JOBS, mutate=rng.random() < 0.4)
    if case.path.endswith("/logs") and rng.random() < 0.5:
        case.headers["Accept"] = "text/event-stream"


def bound_stream(response, **_):
    """Keeps what a stream sends in its first moments. A stream that breaks off is still an error."""
    sse = response.headers.get("Content-Type", "").startswith("text/event-stream")
    if not (sse or (response.ok and "follow=" in response.url)):
        return
    raw, content, deadline = response.raw, b"", time.monotonic() + STREAM_SECONDS
    try:
        while not raw.closed and (left := deadline - time.monotonic()) > 0:
            if raw.connection and raw.connection.sock:
                raw.connection.sock.settimeout(left)
            content += raw.read1(65536)
    except urllib3.exceptions.ReadTimeoutError:
        pass
    response.close()
    if sse:
        content = b"".join(content.rpartition(b"\n\n")[:2])
    response.raw = urllib3.HTTPResponse(io.BytesIO(content), raw.headers, version=raw.version, preload_content=False)


@schemathesis.hook
def after_call(ctx, case, response):
    if 200 <= response.status_code < 300 and case.method == case.operation.method.upper():
        remember(response)
        used = [name for name, value in {**case.path_parameters, **case.query}.items() if value]
        for what in ["2xx", str(response.status_code), *used]:
            successes[case.operation.definition.raw["operationId"], what] += 1


@schemathesis.check
def event_conformance(ctx, response, case):
    """The document names the schemas of events only in prose."""
    if response.headers.get("content-type", [""])[0].startswith("text/event-stream"):
        for event in events(response.content):
            if validator := validators.get(event.get("event")):
                errors = [error.message for error in validator.iter_errors(json.loads(event["data"]))]
                assert not errors, f"event {event['event']}: {errors}"


@schemathesis.check
def problem_conformance(ctx, response, case):
    if response.status_code >= 400 and response.headers.get("content-type") == ["application/problem+json"]:
        problem = response.json()
        assert response.status_code in ERROR_STATUSES, "the status is not a documented one"
        assert problem["status"] == response.status_code, "the problem has another status than the reply"
        assert problem["retryable"] == ("retry-after" in response.headers), "retryable and Retry-After disagree"


@schemathesis.check
class EveryOperationSucceeds:
    """Each operation must have had a 2xx, its 202, and a 2xx with each run id, cursor or page token that it takes."""

    def after_run(self, ctx):
        missed = [f"{operation} ({what})" for operation, what in sorted(wanted) if not successes[operation, what]]
        assert not missed, f"never succeeded: {', '.join(missed)}"
