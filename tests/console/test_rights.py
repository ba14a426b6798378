"""A user who may only look at the applications of one namespace."""

from playwright.sync_api import expect

from rig import replicas, runs, users
from rig.case import ConsoleTest

CAUSE = "OutOfMemoryError"


class Rights(ConsoleTest):
    def setUp(self) -> None:
        super().setUp()
        self.base = replicas.guarded()
        self.log_in(users.VIEWER)

    def test_the_front_page_offers_only_that_namespace(self) -> None:
        self.visit("ui/")
        self.assert_heading("Choose a namespace")
        expect(self.page.locator(".choices a")).to_have_text(["ml"])
        self.follow(self.link("ml"))
        expect(self.page.locator("#failed li a")).to_have_text(["ml/churn-features"])

    def test_every_page_of_another_namespace_is_forbidden(self) -> None:
        lists = ["ui/?", "ui/runs?", "ui/jobs?", "ui/job?job=orders.enrich&", "ui/schedules?"]
        for route in ["ui/runs", runs.latest("orders-enrich").page, *(f"{it}namespace=etl" for it in lists)]:
            with self.subTest(route):
                self.visit(route, status=403)
                self.assert_heading("You may not see this")
        expect(self.page.get_by_role("main")).to_contain_text("in the namespace etl; ask for a role that allows it")
        self.assert_accessible()
        self.follow(self.link("Choose a namespace"))
        self.assert_at("ui/namespaces")

    def test_there_is_no_cause_and_no_log_without_the_right_to_logs(self) -> None:
        run = runs.latest("churn-features")
        self.assertIn(CAUSE, run.get()["cause"]["summary"])
        for route in "ui/?namespace=ml", "ui/runs?namespace=ml", "ui/job?namespace=ml&job=churn.features", run.page:
            with self.subTest(route):
                source = self.visit(route).text()
                self.assertIn("driver exited with code 1", source)
                self.assertNotIn(CAUSE, source)
        expect(self.page.locator("#verdict")).to_contain_text("The cause is log text, and you may not read logs")
        expect(self.page.locator("#log")).to_contain_text("That takes the right to get pods/log.")
        expect(self.link("Download")).to_have_count(0)
        self.assertEqual(self.context.request.get(f"{self.base}/v1/{run.application}/logs?runId={run.id}").status, 403)

    def test_there_is_no_cancel_and_no_rerun_without_the_right(self) -> None:
        run = runs.latest("embeddings-refresh").reaches("RUNNING")
        self.visit(run.page)
        self.assert_verdict("Running")
        expect(self.page.get_by_role("main").get_by_role("button")).to_have_count(0)
        cancel = f"{self.base}/v1/{run.application}/cancel?runId={run.id}"
        self.assertEqual(
            self.page.evaluate("async (url) => (await fetch(url, { method: 'POST' })).status", cancel), 403
        )
