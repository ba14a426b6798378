"""Run by tests/released/upgrade. "Old" is the release's server, and "new" is this build's."""

import json
import os
import unittest
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import metrics
import record
from cluster import create_namespace, endless_job, job, kubectl, objects, schedule, token_of_new_account
from gateway import Gateway
from harness.process import main, run, until
from harness.sandbox import BIN, start_cluster
from ledger import Ledger
from release import RECORD, Object, recorded, recorded_crds
from schemas import unknown_fields
from test_served import assert_stored_run_opens
from witness import Witness, drivers, overlaps

OLD, NEW = Path(os.environ["SPARKGATE_RELEASED_SERVER"]).resolve(), BIN / "sparkgate-server"
OLD_SOURCE = Path(os.environ["SPARKGATE_RELEASED_SOURCE"])
STORED = {crd["spec"]["names"]["plural"]: crd["spec"]["versions"][0] for crd in recorded_crds()}
SPELT_HASHES = "sparkgate.dev/spelt-hashes"


def install_crds(server: Path) -> None:
    kubectl("apply --server-side --force-conflicts -f -", stdin=run(server, "crds"))
    kubectl("wait --for condition=Established crd --all")


def set_default_main_class(default: str | None) -> None:
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mainClass"
    patch = [{"op": "replace", "path": path, "value": {"type": "string", "default": default}}]
    kubectl("patch crd sparkapplications.sparkoperator.k8s.io --type json --patch", json.dumps(patch))


def with_main_class(manifest: Object) -> Object:
    """It spells out a value that the operator's CRD has as its default."""
    return manifest | {"spec": manifest["spec"] | {"mainClass": "Pi"}}


def hold_driver(name: str, is_held: bool) -> None:
    """A deleted driver lingers for as long as it is held."""
    patch = {"metadata": {"finalizers": ["test.dev/hold"] if is_held else None}}
    kubectl(f"patch pod {name}-driver -n etl --type merge --patch", json.dumps(patch))


class OnTheRelease(unittest.TestCase):
    maxDiff = None

    def start_the_release(self) -> Gateway:
        """Starts a cluster for this test alone, with the release's CRDs and one old replica, which leads."""
        self.addCleanup(unittest.case.doModuleCleanups)
        start_cluster()
        create_namespace("etl")
        self.token = token_of_new_account("caller", "cluster-admin")
        kubectl("delete crd", *(f"{plural}.sparkgate.dev" for plural in STORED))
        install_crds(OLD)
        set_default_main_class("Pi")
        leader = self.start(OLD)
        until("the first leader", leader.leads)
        return leader

    def start(self, server: Path) -> Gateway:
        return Gateway(server, self.token)


class Record(OnTheRelease):
    """What tests/released/check takes for the release is true of the release."""

    def test_the_files_are_the_releases(self) -> None:
        cli = os.environ.get("SPARKGATE_RELEASED_CLI")
        files = record.surface(OLD_SOURCE, OLD, Path(cli or BIN / "sparkgate"))
        if not cli:
            del files["cli-flags.yaml"]
        self.assertEqual([name for name, text in files.items() if (RECORD / name).read_text() != text], [])

    def test_the_release_passes_what_this_build_must(self) -> None:
        old = self.start_the_release()
        self.assertEqual(metrics.show_all(old), recorded("metrics.yaml"))
        assert_stored_run_opens(self, old)
        old.run_program(OLD_SOURCE / "python/src", "old-client-old-server")


class Upgrade(OnTheRelease):
    def test_an_upgrade_a_rollback_and_another_upgrade(self) -> None:
        old = self.start_the_release()
        self.ledger = Ledger(self)
        self.pods = Witness("/api/v1/namespaces/etl/pods")
        self.fill(old, "released")
        self.begin_drain(old, "upgrade")
        self.ledger.check(old)

        install_crds(NEW)
        self.stored = {plural: Witness(f"/apis/sparkgate.dev/v1/namespaces/etl/{plural}") for plural in STORED}
        new = self.start(NEW)
        self.work_side_by_side("joined", leader=old, follower=new)
        self.write_over("joined", old)
        self.apply_what_the_release_cannot_hold(old, new)

        old = self.hand_over("upgrade", old, new, OLD)
        self.complete_what_the_release_cannot_hold(old, new)
        self.fill(new, "leading")
        self.write_over("leading", old)
        self.work_side_by_side("upgraded", leader=new, follower=old)

        self.begin_drain(new, "rollback")
        new = self.hand_over("rollback", new, old, NEW)
        self.work_side_by_side("rolled-back", leader=old, follower=new)

        self.begin_drain(old, "again")
        old.stop()
        until("the new server to lead", new.leads)
        self.end_drain(new, "again")
        self.finish(new)

    def fill(self, gateway: Gateway, prefix: str) -> None:
        """Leaves runs and keys of each sort, under names that begin with `prefix`."""
        ledger, live, done = self.ledger, f"{prefix}-live", f"{prefix}-done"
        ledger.launch(gateway, "submit", live, "first", with_main_class(endless_job()))
        ledger.apply_schedule(gateway, f"{prefix}-nightly", "first")
        ledger.launch(gateway, "submit", done, "first", with_main_class(job(exit_codes="1")))
        ledger.ends(gateway, done, "first", "FAILED")
        ledger.launch(gateway, "submit", done, "second", job())
        ledger.ends(gateway, done, "second", "SUCCEEDED")
        ledger.cancel_unknown(gateway, f"{prefix}-overtaken", "first", job())
        gateway.reaches(live, "first", "RUNNING")
        kept = ledger.launch(gateway, "replace", live, "kept", with_main_class(endless_job()), ifUnchanged="keep")
        self.assertTrue(kept["kept"])
        until(f"a SparkRun of {done}", lambda: objects(f"sparkruns -n etl -l sparkgate.dev/name={done}")["items"])

    def work_side_by_side(self, stage: str, leader: Gateway, follower: Gateway) -> None:
        """Both take calls, and each stops a run that the other accepted."""
        self.fill(follower, stage)
        for number, (one, other) in enumerate([(leader, follower), (follower, leader)]):
            name = f"{stage}-shared-{number}"
            self.ledger.launch(one, "submit", name, "first", endless_job())
            self.wait_until_followed(other, name, "first")
            self.ledger.launch(other, "replace", name, "second", endless_job())
            self.ledger.ends(one, name, "first", "REPLACED")
            self.wait_until_followed(one, name, "second")
            one.cancel(name, "second")
            self.ledger.ends(other, name, "second", "CANCELLED")
        self.ledger.check(leader, follower)
        self.assertEqual((leader.leads(), follower.leads()), (True, False))

    def wait_until_followed(self, gateway: Gateway, name: str, key: str) -> None:
        run_id = gateway.reaches(name, key, "RUNNING")["runId"]
        until(f"the first lines of {name}", lambda: "line 1" in gateway.log(name, run_id))

    def begin_drain(self, gateway: Gateway, name: str) -> None:
        self.ledger.launch(gateway, "submit", name, "first", endless_job())
        self.wait_until_followed(gateway, name, "first")
        hold_driver(name, True)
        self.ledger.launch(gateway, "replace", name, "second", job())
        until("the driver's deletion", lambda: "deletionTimestamp" in objects(f"pod {name}-driver -n etl")["metadata"])

    def end_drain(self, leader: Gateway, name: str) -> None:
        # The successor must still wait once the leader has taken up its work, which another run's end shows.
        self.ledger.launch(leader, "submit", f"{name}-other", "first", job())
        self.ledger.ends(leader, f"{name}-other", "first", "SUCCEEDED")
        self.assertEqual([leader.get(name, key)["state"] for key in ("first", "second")], ["STOPPING", "PENDING"])
        hold_driver(name, False)
        self.ledger.ends(leader, name, "first", "REPLACED")
        self.ledger.ends(leader, name, "second", "SUCCEEDED")

    def hand_over(self, draining: str, leader: Gateway, follower: Gateway, server: Path) -> Gateway:
        """Moves the Lease in mid-drain. Returns a replica of the former leader's release, which serves in its place."""
        leader.stop()
        until("the follower to lead", follower.leads)
        replica = self.start(server)
        self.ledger.check(follower)
        self.end_drain(follower, draining)
        return replica

    def write_over(self, prefix: str, old: Gateway) -> None:
        """The old replica adds a key to each slot that the new one filled, and must leave the rest as it was."""
        live, nightly = f"{prefix}-live", f"{prefix}-nightly"
        for name in live, f"{prefix}-done", f"{prefix}-overtaken":
            self.ledger.cancel_unknown(old, name, "by-the-old", job())
            with self.subTest("an old replica's write keeps what the new one stored", slot=name):
                before, after = self.write_that("sparkslots", name, lambda slot: "by-the-old" in json.dumps(slot))
                self.assertEqual([it for it in before["spec"]["runs"] if it not in after["spec"]["runs"]], [])
        self.ledger.apply_schedule(old, nightly, "by-the-old")
        with self.subTest("an old replica's write keeps what the new one stored", slot=nightly):
            before, after = self.write_that("sparkscheduleslots", nightly, lambda it: it["spec"]["keys"][1:])
            self.assertEqual([it for it in before["spec"]["keys"] if it not in after["spec"]["keys"]], [])
        with self.subTest("the hash of a manifest that spells out a default is in the slot's annotation", slot=live):
            annotations = objects(f"sparkslot {live} -n etl")["metadata"].get("annotations", {})
            hashes = json.loads(annotations.get(SPELT_HASHES, "{}"))
            self.assertRegex(hashes.get(old.get(live, "first")["runId"], ""), "^[0-9a-f]{64}$")

    def write_that(self, plural: str, name: str, has_happened: Callable[[Object], object]) -> tuple[Object, Object]:
        """The object before and after one write, which must have kept its labels and annotations."""
        before, after = next(pair for pair in pairwise(self.stored[plural].versions(name)) if has_happened(pair[1]))
        for part in "labels", "annotations":
            self.assertEqual(after["metadata"].get(part), before["metadata"].get(part))
        return before, after

    def apply_what_the_release_cannot_hold(self, old: Gateway, new: Gateway) -> None:
        """The old leader would neither retry a run, nor keep to the limits of one who may only create schedules."""
        self.with_retries = new.launch("submit", "retrying", "first", job(), retries=1)["run"]["runId"]
        kubectl("create clusterrole creator --verb create --resource scheduledsparkapplications.sparkoperator.k8s.io")
        self.ledger.apply_schedule(new, "limited", "first", token=token_of_new_account("creator", "creator"))
        # Once the leader has completed a later change, it has had its chance at this one.
        self.ledger.apply_schedule(new, "later", "first")
        new.activates("later")
        with self.subTest("a change with limits has format 2, which the old server leaves alone"):
            self.assertEqual(self.stored["sparkscheduleslots"].versions("limited")[0]["spec"]["format"], 2)
            self.assertEqual(old.send("PUT", "schedules/limited", "by-the-old", schedule()).status_code, 503)
            (only,) = self.stored["sparkscheduleslots"].versions("limited")
            self.assertTrue(only["spec"]["change"]["sparesSchedule"] and only["spec"]["change"]["sparesChildren"])
            self.assertEqual(kubectl("get scheduledsparkapplication limited -n etl --ignore-not-found"), "")
        with self.subTest("so has a run with retries"):
            self.assertEqual(old.send("POST", "applications/retrying/replace", "by-the-old", job()).status_code, 503)
            self.assertEqual([it["spec"]["format"] for it in self.stored["sparkslots"].versions("retrying")], [2])
            self.assertNotIn("retrying", kubectl("get sparkapplications.sparkoperator.k8s.io -n etl"))

    def complete_what_the_release_cannot_hold(self, old: Gateway, new: Gateway) -> None:
        new.reaches("retrying", "first", "SUCCEEDED")
        self.after_retries = new.launch("submit", "retrying", "second", job())["run"]["runId"]
        new.reaches("retrying", "second", "SUCCEEDED")
        until("the old server to read the name", lambda: old.send("GET", "applications/retrying").is_success)
        self.assertEqual(old.send("POST", "applications/retrying/submit", "first", job()).status_code, 503)
        new.activates("limited")
        slot = objects("sparkscheduleslot limited -n etl")["spec"]
        self.assertEqual((slot["format"], slot.get("change")), (1, None))

    def finish(self, new: Gateway) -> None:
        """Only the new server is left."""
        self.ledger.check(new)
        with self.subTest("a manifest outlasts an old replica's write and an old leader"):
            for name in "joined-live", "leading-live":
                kept = new.call("GET", f"applications/{name}/runs/{new.get(name, 'first')['runId']}/manifest")
                self.assertEqual(json.loads(kept["manifest"]), with_main_class(endless_job()))
        with self.subTest("a key outlasts an old replica's write and the loss of a default that its manifest spelt"):
            set_default_main_class(None)
            # A replica that starts now has only ever seen the CRD without it.
            fresh = self.start(NEW)
            for name in "joined-live", "leading-live":
                self.assertTrue(fresh.launch("submit", name, "first", with_main_class(endless_job()))["replayed"])
        for stage in "released", "joined", "leading", "upgraded", "rolled-back":
            self.assertEqual(new.get(f"{stage}-live", "kept")["state"], "RUNNING")
            new.cancel(f"{stage}-live", "kept")
            self.ledger.ends(new, f"{stage}-live", "first", "CANCELLED")
        new.run_program(OLD_SOURCE / "python/src", "old-client-new-server")

        with self.subTest("no two runs of a name had pods at once, and each that started had one driver"):
            events = self.pods.events()
            self.assertEqual(list(overlaps(events)), [])
            started = [run_id for _, run_id in self.ledger.logs] + [self.with_retries, self.after_retries]
            self.assertEqual(drivers(events), dict.fromkeys(started, 1))
        for plural, witness in self.stored.items():
            with self.subTest("whatever has format 1 has only the release's fields", of=plural):
                schema = STORED[plural]["schema"]["openAPIV3Schema"]["properties"]["spec"]
                specs = [it["object"]["spec"] for it in witness.events() if it["object"]["spec"]["format"] == 1]
                self.assertTrue(specs)
                self.assertEqual({field for spec in specs for field in unknown_fields("spec", spec, schema)}, set())


if __name__ == "__main__":
    main()
