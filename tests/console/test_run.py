"""One run's page."""

import re
from datetime import datetime, timedelta

from playwright.sync_api import expect

from rig import replicas, runs, site, users
from rig.case import ConsoleTest


class RunPage(ConsoleTest):
    def test_a_failure_has_its_verdict_and_cause_first_and_then_where_the_time_went(self) -> None:
        run = runs.latest("churn-features")
        self.visit(run.page)
        expect(self.page).to_have_title("churn-features: Failed · sparkgate")
        verdict = self.page.locator("main section").first
        expect(verdict.locator("h2")).to_have_text("Failed")
        expect(verdict.locator(".reason")).to_have_text("DRIVER_FAILED")
        expect(verdict.locator(".cause")).to_have_text("java.lang.OutOfMemoryError: Java heap space")
        expect(verdict.locator(".hint")).to_contain_text("memory")
        expect(verdict).to_be_in_viewport(ratio=1)
        expect(self.button("Cancel")).to_have_count(0)

        steps = self.page.locator("#timeline li")
        expect(steps).to_contain_text(["ACCEPTED", "WAITING_FOR_OPERATOR", "WAITING_FOR_DRIVER", "Running", "Failed"])
        expect(steps.filter(has_text="Running").locator(".number")).to_have_text("52m")
        *waits, ran = (bar.bounding_box()["width"] for bar in steps.locator("rect").all())
        self.assertGreater(ran, 5 * sum(waits))
        in_tokyo = datetime.fromisoformat(run.get()["acceptedAt"]) + timedelta(hours=9)
        expect(steps.first.locator("time")).to_have_text(f"{in_tokyo:%H:%M:%S}")
        expect(self.page.locator("#log-lines .alarming")).to_contain_text(["Java heap space"])
        self.page.get_by_text("The manifest as it was sent").click()
        self.assert_accessible()

    def test_the_manifest_is_compared_with_that_of_the_last_success(self) -> None:
        self.visit(runs.latest("revenue-report").page)
        manifest = self.page.locator("#manifest")
        expect(manifest.locator("del")).to_have_text([re.compile("instances: 8"), re.compile("jobs:4.12.2")])
        expect(manifest.locator("ins")).to_have_text([re.compile("instances: 12"), re.compile("jobs:4.13.0")])
        manifest.get_by_text("The manifest as it was sent").click()
        expect(self.page.get_by_role("region", name="The manifest's text")).to_contain_text("revenue_report.py")
        self.follow(self.link("last success"))
        self.assert_at(runs.latest("revenue-report", state="SUCCEEDED").page)
        expect(manifest).to_contain_text("It is the same as that of the job's last success")
        self.follow(self.link("last success"))
        expect(manifest).to_contain_text("The history has no earlier success of this job")

    def test_a_retried_run_has_its_attempts_and_the_log_of_each(self) -> None:
        self.visit("ui/runs?name=customers-dedupe")
        self.follow(self.page.get_by_role("row", name="attempt 2").get_by_role("link", name="customers-dedupe"))
        self.assert_verdict("Succeeded")
        expect(self.page.locator("#timeline")).to_contain_text("RESTARTING")
        first = re.compile("DRIVER_EVICTED.*exit code 143.*the node is being drained", re.DOTALL)
        expect(self.page.locator("#attempts li")).to_have_text([first, re.compile("Succeeded")])
        # The first attempt got through four stages, and the second through twelve.
        lines = self.page.locator("#log-lines")
        expect(lines).to_contain_text("stage 11 has finished")
        self.button("Log of attempt 1").click()
        expect(self.page.locator("#log h2")).to_have_text("Driver log of attempt 1")
        expect(lines.locator("div").nth(-2)).to_contain_text("stage 3 has finished")
        expect(self.link("Download")).to_have_attribute("href", re.compile("attempt=1"))
        self.assert_accessible()
        self.button("Back to the latest").click()
        expect(lines.locator("div").nth(-2)).to_contain_text("stage 11 has finished")
        expect(self.page.locator("#log h2")).to_have_text("Driver log")

    def test_a_live_run_has_its_details_and_both_actions(self) -> None:
        run = runs.latest("lake-compaction").reaches("RUNNING")
        self.visit(run.page)
        self.assert_verdict("Running")
        expect(self.page.locator("#facts dd")).to_contain_text([run.id, "lake-compaction-driver", "team=platform"])
        expect(self.page.locator("#log-lines")).to_contain_text("line 12")
        expect(self.page.locator(".heading .buttons > *")).to_have_text(["Rerun", "Cancel"])
        self.assert_accessible()
        self.follow(self.link("team=platform"))
        self.assert_at("ui/runs?namespace=etl&labelSelector=team%3Dplatform")

    def test_the_spark_ui_link_opens_the_live_ui_or_the_history_server(self) -> None:
        self.base, self.other_origins = replicas.guarded(), {site.elsewhere()}
        live, finished = runs.latest("lake-compaction").reaches("RUNNING"), runs.latest("orders-enrich")
        self.log_in(users.ADMIN)
        for run, path in (live, "live/etl/lake-compaction"), (finished, f"history/{finished.id}"):
            self.visit(run.page)
            with self.context.expect_page() as opened:
                self.link("Spark UI").click()
            expect(opened.value).to_have_url(f"{site.elsewhere()}/{path}")
            self.assertIsNone(opened.value.evaluate("window.opener"))
            opened.value.close()
