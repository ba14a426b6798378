"""A page of another origin, in the browser of someone who may cancel runs."""

from playwright.sync_api import expect

from rig import replicas, runs, site, users
from rig.case import ConsoleTest

BY_FETCH = "(url) => fetch(url, { method: 'POST', mode: 'no-cors', credentials: 'include' }).then(() => {})"
BY_FORM = """(action) => {
  document.body.appendChild(Object.assign(document.createElement("form"), { method: "post", action })).submit();
}"""
LINK = "(href) => document.body.append(Object.assign(document.createElement('a'), { href, textContent: 'The run' }))"


class OtherSites(ConsoleTest):
    def setUp(self) -> None:
        super().setUp()
        # The browser sends the session's cookies along from the first, since only its port differs.
        self.other_origins = {site.elsewhere("127.0.0.1"), site.elsewhere()}

    def assert_only_the_console_can_cancel(self, run: runs.Run) -> None:
        url = f"{self.base}/v1/{run.application}/cancel?runId={run.id}"
        for origin in sorted(self.other_origins):
            self.page.goto(origin)
            # The page cannot read this answer, and the form's shows what it was.
            self.page.evaluate(BY_FETCH, url)
            with self.page.expect_event("load"), self.page.expect_response(url) as answer:
                self.page.evaluate(BY_FORM, url)
            self.assertEqual(answer.value.status, 403)
            expect(self.page.locator("body")).to_contain_text("may change nothing here")
        self.assertEqual(run.get()["state"], "RUNNING")
        self.visit(run.page)
        self.page.evaluate(BY_FETCH, url)
        run.reaches("CANCELLED")

    def test_it_cannot_cancel_on_a_gateway_without_auth(self) -> None:
        self.assert_only_the_console_can_cancel(runs.running("open-target"))

    def test_it_cannot_cancel_with_the_users_session(self) -> None:
        self.base = replicas.guarded()
        self.log_in(users.ADMIN)
        self.assert_only_the_console_can_cancel(runs.running("guarded-target"))

    def test_it_cannot_log_the_user_out_but_its_link_opens_a_page(self) -> None:
        self.base, run = replicas.guarded(), runs.latest("orders-enrich")
        self.log_in(users.ADMIN)
        for origin in sorted(self.other_origins):
            self.page.goto(origin)
            with self.page.expect_event("load"):
                self.page.evaluate(BY_FORM, f"{self.base}/logout")
        self.page.goto(site.elsewhere())
        self.page.evaluate(LINK, f"{self.base}/{run.page}")
        self.follow(self.link("The run"))
        self.assert_heading(run.name)
