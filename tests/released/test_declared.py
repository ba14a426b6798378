"""What this build declares, against the record of the release. None of it needs a cluster."""

import copy
import json
import unittest
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from typing import Any

import yaml

import command_lines
import openapi
import signatures
from harness.process import REPOSITORY, run, scratch_file
from harness.sandbox import BIN, tool
from record import sample_digests
from release import RECORD, Object, recorded, recorded_crds
from schemas import Comparison

CHART = REPOSITORY / "deploy/chart"


def render(values: Object) -> str:
    return run(tool("helm"), "template", "sparkgate", CHART, "--values", scratch_file(json.dumps(values)))


def leaves(values: Object, *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in values.items():
        yield from leaves(value, *above, key) if value and isinstance(value, dict) else [((*above, key), value)]


def lost_values(old: Object, new: Object, where: str = "") -> Iterator[str]:
    for key, value in old.items():
        if key not in new:
            yield f"{where}.{key}: is gone"
        elif type(value) is not type(new[key]):
            yield f"{where}.{key}: was {value!r}, and is {new[key]!r}"
        elif isinstance(value, dict):
            yield from lost_values(value, new[key], f"{where}.{key}")


class Declared(unittest.TestCase):
    def assert_none(self, breaks: Iterable[str]) -> None:
        if found := list(breaks):
            self.fail("\n  ".join(["this breaks what was released:", *found]))

    def test_the_rest_api(self) -> None:
        today = json.loads(run(BIN / "sparkgate-server", "openapi"))
        self.assert_none(openapi.breaks(recorded("openapi.yaml"), today))

    def test_the_grpc_api(self) -> None:
        # The rules are given here, so that an exception in proto/buf.yaml does not loosen them.
        rules = json.dumps({"version": "v2", "breaking": {"use": ["FILE"]}})
        run(tool("buf"), "breaking", REPOSITORY / "proto", "--config", rules, "--against", RECORD / "proto")

    def test_the_servers_command_line(self) -> None:
        today = command_lines.read(BIN / "sparkgate-server")
        self.assert_none(command_lines.breaks(recorded("server-flags.yaml"), today))

    def test_the_clis_command_line(self) -> None:
        self.assert_none(command_lines.breaks(recorded("cli-flags.yaml"), command_lines.read(BIN / "sparkgate")))

    def test_the_python_clients_and_the_airflow_providers_signatures(self) -> None:
        self.assert_none(signatures.breaks(recorded("python.yaml"), signatures.Source(REPOSITORY / "python/src")))

    def test_each_chart_value_has_its_key_and_type(self) -> None:
        today = yaml.safe_load((CHART / "values.yaml").read_text())
        self.assert_none(lost_values(recorded("chart/defaults.yaml"), today))

    def test_the_charts_schema_accepts_all_that_it_did(self) -> None:
        old, new = recorded("chart/schema.yaml"), json.loads((CHART / "values.schema.json").read_text())
        # A new value may be required, since the chart brings its default.
        self.assert_none(Comparison(old, new, may_require_more=True).breaks("values", old, new))

    def test_released_chart_values_render_and_take_effect(self) -> None:
        self.assertIn("kind: Deployment", render(recorded("chart/defaults.yaml")))
        everything = recorded("chart/everything.yaml")
        rendered = render(everything)
        for (*above, key), _ in leaves(everything):
            fewer = copy.deepcopy(everything)
            del reduce(getitem, above, fewer)[key]
            try:
                is_ignored = render(fewer) == rendered
            except AssertionError:
                # The other values need this one.
                continue
            self.assertFalse(is_ignored, f"the chart ignores {'.'.join([*above, key])}")

    def test_the_crds_hold_all_that_was_stored(self) -> None:
        today = {
            crd["metadata"]["name"]: crd["spec"] for crd in yaml.safe_load_all(run(BIN / "sparkgate-server", "crds"))
        }
        for crd in recorded_crds():
            name, old = crd["metadata"]["name"], crd["spec"]
            with self.subTest(name):
                new = today[name]
                self.assertEqual(new["scope"], old["scope"])
                self.assertEqual(new["names"] | old["names"], new["names"])
                (was,) = old["versions"]
                (now,) = (version for version in new["versions"] if version["name"] == was["name"])
                self.assertTrue(now["served"])
                schemas = (version["schema"]["openAPIV3Schema"] for version in (was, now))
                self.assert_none(Comparison({}, {}).breaks(name, *schemas))

    def test_the_stored_samples_are_the_releases(self) -> None:
        today, released = sample_digests(REPOSITORY), recorded("samples.yaml")
        self.assert_none(
            f"crds/tests/format-1/{name}: has changed" for name in released if today.get(name) != released[name]
        )
