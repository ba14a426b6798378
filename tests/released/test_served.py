"""What this build does on a cluster, against the record of the release."""

import json
import shutil
import unittest
from datetime import date, timedelta

import metrics
from cluster import create_namespace, kubectl, token_of_new_account
from gateway import ARCHIVE, Gateway
from harness.process import REPOSITORY
from harness.sandbox import BIN, start_cluster
from release import RECORD


def assert_stored_run_opens(test: unittest.TestCase, gateway: Gateway) -> None:
    """Stores the release's sample of a SparkRun, and a log in the release's layout, and reads them back."""
    # The run is moved to yesterday, or its retention would be over.
    sample = (REPOSITORY / "crds/tests/format-1/run.json").read_text()
    sample = sample.replace("2026-01-31T", f"{date.today() - timedelta(days=1)}T")
    # The sample's id is made up. The release begins an id with this digest of the name and the key.
    sample = sample.replace("de97df09fa3ac6d80c03", "0dcf0accab8cac408c67")
    kubectl("create -f -", stdin=sample)
    shutil.copytree(RECORD / "archive", ARCHIVE, dirs_exist_ok=True)
    stored = json.loads(sample)["spec"]["record"]["run"]
    by_id = gateway.call("GET", f"applications/daily/runs/{stored['runId']}")
    for served in by_id, gateway.get("daily", stored["idempotencyKey"]):
        test.assertEqual({field: served.get(field) for field in stored}, stored)
    test.assertEqual(gateway.log("daily", stored["runId"]), "Starting\n  π is roughly 3.14\nValueError\n")


class Served(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        start_cluster()
        create_namespace("etl")
        cls.gateway = Gateway(BIN / "sparkgate-server", token_of_new_account("caller", "cluster-admin"))

    def test_each_metric_has_its_type_and_labels(self) -> None:
        self.assertEqual(list(metrics.breaks(metrics.show_all(self.gateway))), [])

    def test_a_stored_run_and_its_archived_log_open(self) -> None:
        assert_stored_run_opens(self, self.gateway)

    def test_a_program_of_the_released_python_client_runs(self) -> None:
        self.gateway.run_program(REPOSITORY / "python/src", "program")
