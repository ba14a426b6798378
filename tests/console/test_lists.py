"""Runs, jobs, one job, schedules and namespaces."""

import re

from playwright.sync_api import expect

from harness.process import until
from rig import runs
from rig.case import ConsoleTest


class Lists(ConsoleTest):
    def listed(self) -> list[str]:
        return self.page.locator("tbody tr").evaluate_all("rows => rows.map((row) => row.id.replace('run-', ''))")

    def test_the_filters_of_runs_live_in_the_url(self) -> None:
        self.visit("ui/runs?namespace=etl")
        self.page.get_by_label("State").select_option("Failed")
        self.page.get_by_label("Job").fill("orders.load")
        self.follow(self.button("Filter"))
        self.assert_at("ui/runs?state=FAILED&job=orders.load&namespace=etl")
        reasons = self.page.locator("tbody .reason")
        expect(reasons).to_have_text(["DRIVER_FAILED"] * 3 + ["DRIVER_EVICTED"])
        expect(self.page.locator("tbody tr").first).to_contain_text("Path does not exist")

        self.page.get_by_text("More filters").click()
        self.page.get_by_label("Reason").fill("DRIVER_EVICTED")
        self.follow(self.button("Filter"))
        self.page.goto(self.page.url)
        expect(reasons).to_have_text(["DRIVER_EVICTED"])
        expect(self.page.get_by_label("State")).to_have_value("FAILED")
        expect(self.page.get_by_label("Reason")).to_be_visible()
        expect(self.page.get_by_label("Reason")).to_have_value("DRIVER_EVICTED")
        self.follow(self.link("Clear"))
        self.assert_at("ui/runs?namespace=etl")

    def test_the_pages_of_runs_keep_the_filter_and_have_each_run_once(self) -> None:
        everything = [run.id for run in runs.find(job="clicks.sessionize")]
        self.visit("ui/runs?job=clicks.sessionize")
        self.assertEqual(self.listed(), everything[:50])
        self.follow(self.link("Older runs"))
        self.assertEqual(self.listed(), everything[50:])
        expect(self.link("Older runs")).to_have_count(0)
        self.assert_accessible()
        self.follow(self.link("Newest runs"))
        self.assert_at("ui/runs?job=clicks.sessionize")

    def test_jobs_have_their_counts_and_last_verdicts(self) -> None:
        self.visit("ui/jobs?namespace=etl")
        hourly, nightly = (self.page.get_by_role("row", name=job) for job in ("orders.load", "orders.enrich"))
        expect(hourly.locator("[data-label=Succeeded]")).to_have_text("64")
        expect(hourly.locator("[data-label=Failed]")).to_have_text("4")
        expect(nightly.locator(".badge")).to_have_text("Failed")
        expect(nightly.get_by_label("Succeeded, Succeeded, Failed")).to_be_attached()
        self.assert_accessible()
        self.follow(self.link("orders.enrich"))
        self.assert_heading("orders.enrich")

    def test_a_jobs_chart_has_each_runs_duration_and_verdict(self) -> None:
        self.visit("ui/job?namespace=analytics&job=revenue.report")
        expect(self.page.locator(".tile b")).to_have_text(["2", "1", re.compile(r"\d+[ms]"), re.compile(r"^\d\dm")])
        expect(self.page.get_by_label("The wait, duration and verdict of 3 runs")).to_be_attached()
        bars = self.page.locator(".chart a")
        expect(bars.locator("title")).to_contain_text(["Succeeded", "Succeeded", re.compile("^Failed: .* ran 3m$")])
        expect(bars.locator(".mark")).to_have_count(1)
        success, failure = bars.first.locator("rect.good").bounding_box(), bars.last.locator("rect.bad").bounding_box()
        self.assertGreater(success["height"], 4 * failure["height"])
        self.assertLess(success["x"], failure["x"])
        self.assertEqual(self.listed(), [run.id for run in runs.find(job="revenue.report")])
        self.assert_accessible()
        self.follow(bars.last)
        self.assert_at(runs.latest("revenue-report").page)

    def test_a_schedule_says_what_blocks_it(self) -> None:
        def blocker() -> str | None:
            return runs.call("GET", "namespaces/etl/schedules/cdc-catch-up").get("blockedBy")

        child = until("the schedule to be blocked", blocker, runs.PATIENCE_SECONDS)
        self.visit("ui/schedules")
        blocked = self.page.get_by_role("row", name="cdc-catch-up")
        expect(blocked.locator(".state")).to_have_text("Blocked")
        expect(blocked).to_contain_text(f"It cannot fire until {child} has ended.")
        expect(self.page.get_by_role("row", name="dashboard-cache")).to_contain_text("*/15 * * * *")
        self.assert_accessible()

    def test_a_chosen_namespace_goes_along_from_page_to_page(self) -> None:
        self.visit("ui/")
        self.follow(self.link("Namespace all"))
        expect(self.page.locator(".choices a")).to_contain_text(["All namespaces", "analytics", "etl", "ml"])
        self.assert_accessible()
        self.follow(self.link("ml"))
        self.follow(self.link("Jobs"))
        self.assert_at("ui/jobs?namespace=ml")
        expect(self.link("Jobs")).to_have_attribute("aria-current", "page")
        expect(self.page.locator("tbody th a")).to_have_text(["churn.features", "embeddings.refresh", "ranker.train"])
