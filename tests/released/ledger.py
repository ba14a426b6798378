"""Makes calls, and remembers what the answers promised, so that any replica can be held to it later."""

from dataclasses import dataclass
from unittest import TestCase

from cluster import schedule
from gateway import ARCHIVE, Gateway
from harness.process import until
from release import Object


@dataclass
class Launch:
    verb: str
    name: str
    key: str
    manifest: Object
    query: dict[str, str]
    run_id: str


class Ledger:
    def __init__(self, test: TestCase) -> None:
        self.test = test
        self.launches: list[Launch] = []
        self.schedules: list[tuple[str, str]] = []
        # Each finished run as it was first seen, by its id.
        self.verdicts: dict[str, Object] = {}
        self.logs: dict[tuple[str, str], str] = {}

    def launch(self, gateway: Gateway, verb: str, name: str, key: str, manifest: Object, **query: str) -> Object:
        result = gateway.launch(verb, name, key, manifest, **query)
        self.launches.append(Launch(verb, name, key, manifest, query, result["run"]["runId"]))
        return result

    def cancel_unknown(self, gateway: Gateway, name: str, key: str, manifest: Object) -> None:
        """The Submit that the Cancel has overtaken comes with each later check."""
        run = gateway.cancel(name, key)["run"]
        self.test.assertEqual(run["state"], "CANCELLED")
        self.launches.append(Launch("submit", name, key, manifest, {}, run["runId"]))

    def ends(self, gateway: Gateway, name: str, key: str, verdict: str) -> None:
        """Waits for the verdict of a run that had a driver, and for its log to be in the archive."""
        run = gateway.reaches(name, key, verdict)
        self.test.assertEqual(self.verdicts.setdefault(run["runId"], run), run)
        file = ARCHIVE / "etl" / name / run["runId"] / "1.log"
        until(f"the archived log of {key} of {name}", file.exists)
        text = "".join(line.split(" ", 1)[1] for line in file.read_text().splitlines(keepends=True))
        self.test.assertIn("line 1", text)
        self.logs[name, run["runId"]] = text

    def apply_schedule(self, gateway: Gateway, name: str, key: str, token: str = "") -> None:
        self.test.assertFalse(gateway.call("PUT", f"schedules/{name}", key, schedule(), token=token)["replayed"])
        self.schedules.append((name, key))

    def check(self, *gateways: Gateway) -> None:
        for gateway in gateways:
            self._check_runs(gateway)
            for (name, run_id), text in self.logs.items():
                self.test.assertEqual(gateway.log(name, run_id), text)
            for name, key in self.schedules:
                self.test.assertTrue(gateway.call("PUT", f"schedules/{name}", key, schedule())["replayed"], (name, key))
                gateway.activates(name)

    def _check_runs(self, gateway: Gateway) -> None:
        for it in self.launches:
            result = gateway.launch(it.verb, it.name, it.key, it.manifest, **it.query)
            run = result["run"]
            self.test.assertEqual((run["runId"], result["replayed"]), (it.run_id, True), (it.name, it.key))
            if run["final"] or it.run_id in self.verdicts:
                first = self.verdicts.setdefault(it.run_id, run)
                # A later release may add fields.
                shared = first.keys() & run.keys() | {"state", "reason", "finishedAt"}
                self.test.assertEqual({key: run.get(key) for key in shared}, {key: first.get(key) for key in shared})
        for name in {it.name for it in self.launches}:
            listed = [run["runId"] for run in gateway.call("GET", f"applications/{name}/runs")["runs"]]
            self.test.assertCountEqual(listed, {it.run_id for it in self.launches if it.name == name}, name)
