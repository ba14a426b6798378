"""Where schemathesis calls the steering, the bounds on streams and the checks."""

import json

import schemathesis

from . import checks, steering, streams


@schemathesis.hook
def before_load_schema(ctx, raw_schema):
    checks.prepare(raw_schema)


@schemathesis.hook
def after_load_schema(ctx, schema):
    steering.populate()


# Schemathesis uses the serializer of text/yaml for every YAML media type.
@schemathesis.serializer("text/yaml")
def serialize(ctx, value):
    """Sends a string as the manifest's text. The built-in serializer would quote it as one YAML scalar."""
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, default=repr)).encode()


@schemathesis.hook
def before_call(ctx, case, kwargs):
    kwargs["hooks"] = {"response": streams.bound_stream}
    # A quarter of the cases stay as they were generated.
    if steering.rng.random() < 0.75 or steering.writes_to_fixture(case):
        steering.steer(case)
    steering.keep_home_open(case)
    # A wait is cut to a second. Values past the limit of 60 are refused at once, so they can stay.
    if isinstance(case.query, dict) and "until" in case.query and case.path not in steering.HISTORY:
        seconds = str(case.query.get("waitSeconds", 30))
        if seconds.isdecimal() and 1 < int(seconds) <= 60:
            case.query["waitSeconds"] = 1


@schemathesis.hook
def after_call(ctx, case, response):
    if 200 <= response.status_code < 400 and case.method == case.operation.method.upper():
        steering.remember(response)
        checks.count_success(case, response)
