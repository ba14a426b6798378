"""The console under an ingress's path prefix. Any request outside the prefix fails a test."""

from playwright.sync_api import expect

from rig import replicas, runs, users
from rig.case import ConsoleTest
from rig.proxy import Proxy


class Prefix(ConsoleTest):
    def assert_links_stay_inside(self) -> None:
        targets = self.page.locator("[href], [src], [action], [data-url]").evaluate_all(
            """(all) => all.flatMap((it) => ["href", "src", "action", "data-url"].map((name) => it.getAttribute(name)))
              .filter(Boolean).map((target) => new URL(target, location).href)"""
        )
        self.assertEqual([url for url in targets if not url.startswith(f"{self.base}/")], [])

    def tour(self, ingress: Proxy, name: str) -> None:
        self.base, run = ingress.url, runs.running(name)
        self.visit("")
        self.assert_links_stay_inside()
        self.paste_token(users.token(users.ADMIN))
        self.assert_at("ui/")
        self.assertEqual({cookie["path"] for cookie in self.context.cookies()}, {ingress.prefix})
        steps = [
            (self.link("Namespace all"), "Choose a namespace"),
            (self.link(run.namespace), "Overview"),
            (self.link("Schedules"), "Schedules"),
            (self.link("Runs"), "Runs"),
            (self.link("Jobs"), "Jobs"),
            (self.link(run.get()["job"]), run.get()["job"]),
            (self.page.locator(f"#run-{run.id} th > a"), name),
        ]
        for link, heading in steps:
            self.follow(link)
            self.assert_heading(heading)
            self.assert_links_stay_inside()
        self.assert_at(run.page)
        expect(self.page.locator("#log-lines")).to_contain_text("line 2")

        self.button("Cancel").click()
        self.button("Cancel the run").click()
        self.assert_verdict("Cancelled")
        self.button("Rerun").click()
        self.follow(self.button("Start the run"))
        (rerun,) = run.successors()
        self.assert_at(rerun.page)

        self.visit("ui")
        self.assert_links_stay_inside()
        self.visit("ui/no/such/page", status=404)
        self.follow(self.link("Go to the overview"))
        self.follow(self.button("Log out"))
        self.assert_heading("Log in")
        self.assertEqual(self.context.cookies(), [])

    def test_an_ingress_that_strips_it_needs_no_public_url(self) -> None:
        self.tour(Proxy(replicas.guarded(), prefix="/tools/spark", strips=True), "stripped-prefix")

    def test_an_ingress_that_keeps_it(self) -> None:
        self.tour(replicas.single_sign_on().ingress, "kept-prefix")
