"""Empty pages, and addresses that lead nowhere."""

from dataclasses import replace

from playwright.sync_api import expect

from rig import runs
from rig.case import ConsoleTest


class NothingToShow(ConsoleTest):
    def test_each_empty_page_says_what_to_do(self) -> None:
        advice = {
            "ui/runs?namespace=unused": "There are no runs yet. Start one with sparkgate run -f FILE",
            "ui/runs?job=unknown": "No run matches these filters.",
            "ui/jobs?namespace=unused": "No job has had a run in the 3d of history. Choose a longer time",
            "ui/job?namespace=etl&job=unknown": "This job has had no run in the 3d of history. Look through the whole",
            "ui/schedules?namespace=unused": "There are no schedules. Add one with sparkgate schedule apply",
            "ui/?namespace=unused": "No driver is running. Start a job with sparkgate run -f FILE",
        }
        for route, words in advice.items():
            with self.subTest(route):
                self.visit(route)
                expect(self.page.get_by_role("main")).to_contain_text(words)
        self.assert_accessible()

    def test_an_unknown_page_or_run_is_not_found(self) -> None:
        run = runs.latest("orders-enrich")
        for route in "ui/no/such/page", replace(run, name="unknown").page:
            with self.subTest(route):
                self.visit(route, status=404)
                self.assert_heading("Not found")
        self.assert_accessible()
        self.follow(self.link("Go to the overview"))
        self.assert_at("ui/")

    def test_a_bad_filter_is_named(self) -> None:
        complaints = {
            "ui/runs?state=BROKEN": "state",
            "ui/jobs?labelSelector=team+in+(": 'term "team in ("',
            "ui/runs?pageToken=made-up": "token",
            "ui/job?namespace=etl": "needs a namespace and a job",
            "ui/?since=yesterday": "such as 12h",
        }
        for route, words in complaints.items():
            with self.subTest(route):
                self.visit(route, status=400)
                self.assert_heading("That address is not valid")
                expect(self.page.locator("main p")).to_contain_text(words, ignore_case=True)
        self.assert_accessible()
