"""The gateway's own checks, which run beside those of schemathesis."""

import json
import os
from collections import Counter

import jsonschema_rs
import requests
import schemathesis

from .steering import PLACEMENT, PLATFORM, UNPLACED
from .streams import events

EVENT_SCHEMAS = {"run": "Run", "log": "LogChunk", "error": "Problem"}
# The table of errors in docs/reference/api.md. The document has them as `default`, which would allow any status.
ERROR_STATUSES = {400, 401, 403, 404, 405, 409, 410, 413, 422, 429, 503}
# Each operation that takes one of these must be seen to succeed with it.
OPTIONS = {"runId", "cursor", "pageToken", "abandon", "ifLive", "drain"}
# These have no way to wait for a cluster.
NEED_A_CLUSTER = {"replace", "rerun", "applySchedule"}

successes = Counter()
wanted = set()
validators = {}


def prepare(raw_schema):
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
        wanted.update((operation["operationId"], name) for name in parameters & OPTIONS)
        if "profile" in parameters:
            wanted.update((operation["operationId"], name) for name in parameters & {*PLATFORM, *PLACEMENT})
        wanted.update((operation["operationId"], status) for status in operation["responses"].keys() & {"202", "302"})


def count_success(case, response):
    used = [name for name, value in {**case.path_parameters, **case.query}.items() if value]
    for what in [str(response.status_code), *(["2xx", *used] if response.status_code < 300 else [])]:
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
def unavailable_only_without_a_cluster(
    ctx: schemathesis.CheckContext, response: schemathesis.Response, case: schemathesis.Case
) -> None:
    """Takes over from not_a_server_error for a 503, which is right if a call asks for a cluster that is not at hand."""
    if response.status_code == 503:
        assert case.operation.definition.raw["operationId"] in NEED_A_CLUSTER, "the call needs no cluster at hand"
        assert str(case.path_parameters["name"]).startswith(UNPLACED), "home could have taken it"
        assert response.json()["reason"] == "CLUSTER_UNAVAILABLE", "it has another reason"


@schemathesis.check
def redirect_conformance(ctx, response, case):
    assert response.request.url.startswith(os.environ["SPARKGATE_SERVER"] + "/"), "a redirect was followed"
    if response.status_code == 302:
        assert response.headers.get("location") == [response.json()["url"]], "Location and the body disagree"
        assert "application/json" not in response.request.headers.get("Accept", ""), "a call for JSON was redirected"


@schemathesis.check
def deletion_shows_at_once(ctx, response, case):
    if response.request.method == "DELETE" and response.status_code == 202:
        after = requests.get(response.request.url.partition("?")[0], timeout=15)
        assert after.status_code == 404 or after.json().get("state") == "DELETING", f"a read then gave {after.text}"


@schemathesis.check
class EveryOperationSucceeds:
    """Each operation needs a 2xx, its 202 or 302, and a 2xx with each id, token or platform option that it takes."""

    def after_run(self, ctx):
        missed = [f"{operation} ({what})" for operation, what in sorted(wanted) if not successes[operation, what]]
        assert not missed, f"never succeeded: {', '.join(missed)}"
