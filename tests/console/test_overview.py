"""The front page, over the night in sandbox/src/demo/night.yaml."""

import re

from playwright.sync_api import expect

from rig import demo, runs
from rig.case import ConsoleTest


class Overview(ConsoleTest):
    def test_the_address_that_the_demo_prints_shows_its_night(self) -> None:
        self.page.goto(demo.console())
        self.assert_heading("Overview")
        for name in "etl/orders-enrich", "analytics/revenue-report", "ml/churn-features":
            expect(self.page.locator("#failed")).to_contain_text(name)
        expect(self.page.locator(".chart rect.bad").first).to_be_visible()
        self.assert_accessible()
        self.visit("")
        self.assert_at("ui/")

    def test_failures_are_grouped_by_cause_with_the_largest_group_first(self) -> None:
        self.visit("ui/?namespace=etl")
        expect(self.page.locator(".tile", has_text="Failed").locator("b")).to_have_text("5")
        groups = self.page.locator("#failed article")
        expect(groups.locator(".size")).to_have_text(["4", "1"])
        expect(groups.locator("h3")).to_contain_text(["Path does not exist", "the node is shutting down"])
        expect(groups.locator(".reason")).to_have_text(["DRIVER_FAILED", "DRIVER_EVICTED"])
        expect(groups.last).to_contain_text("retryable")
        members = groups.first.get_by_role("listitem")
        expect(members.filter(has_text="has succeeded since").locator("a")).to_have_text(["etl/orders-hourly"] * 3)
        expect(members.filter(has_not_text="has succeeded since").locator("a")).to_have_text(["etl/orders-enrich"])
        self.follow(self.link("etl/orders-enrich"))
        self.assert_at(runs.latest("orders-enrich").page)

    def test_it_says_what_waits_on_what_and_what_runs(self) -> None:
        self.visit("ui/")
        waits = self.page.locator("#waiting article")
        expect(waits.filter(has_text="ml/ranker-training")).to_contain_text(
            re.compile("UNSCHEDULABLE.*Insufficient nvidia.com/gpu", re.DOTALL)
        )
        expect(waits.filter(has_text="etl/inventory-snapshot").locator("h3")).to_have_text("Queued SUSPENDED")
        self.visit("ui/?namespace=ml")
        expect(self.page.locator("#running li")).to_have_text([re.compile(r"ml/embeddings-refresh\s+\d+ executor")])

    def test_a_team_and_a_time_narrow_it_and_are_in_the_url(self) -> None:
        self.visit("ui/")
        self.page.get_by_label("Labels").fill("team=finance")
        self.follow(self.button("Filter"))
        expect(self.page.locator("#failed li a")).to_have_text(["analytics/revenue-report"])
        self.follow(self.link("1h"))
        self.assert_at("ui/?labelSelector=team%3Dfinance&since=1h")
        expect(self.page.locator("#failed")).to_contain_text("Nothing has failed in the last hour.")

    def test_it_follows_light_and_dark(self) -> None:
        def brightness() -> float:
            colour = self.page.evaluate("getComputedStyle(document.body).backgroundColor")
            return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3

        self.visit("ui/")
        self.assertGreater(brightness(), 200)
        self.page.emulate_media(color_scheme="dark")
        self.assertLess(brightness(), 50)
