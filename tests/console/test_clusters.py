"""The list of clusters. All tests share the demo's only one, so no cordon may reach it."""

from playwright.sync_api import expect

from rig import replicas, users
from rig.case import ConsoleTest


class Clusters(ConsoleTest):
    def test_home_is_listed_and_a_cordon_that_fails_says_so(self) -> None:
        self.page.route(lambda url: "/v1/clusters/" in url, lambda route: route.abort())
        self.addCleanup(self.page.unroute_all)
        self.visit("ui/queues")
        self.follow(self.link("Clusters"))
        self.assert_heading("Clusters")
        expect(self.link("Clusters")).to_have_attribute("aria-current", "page")
        expect(self.page.locator("#list tbody tr")).to_have_count(1)

        switch = self.page.locator("#cluster-home").get_by_role("button")
        expect(switch).to_have_text("Cordon")
        with self.page.expect_request(lambda request: request.method == "POST") as sent:
            switch.press("Enter")
        self.assertEqual(sent.value.url.partition("?")[0], f"{self.base}/v1/clusters/home/cordon")
        expect(self.page.get_by_role("main").get_by_role("alert")).to_contain_text("It is safe to try again.")
        self.assert_accessible()

    def test_it_takes_a_right_to_see_clusters(self) -> None:
        self.base = replicas.guarded()
        self.log_in(users.VIEWER)
        self.visit("ui/clusters", status=403)
        expect(self.page.get_by_role("main")).to_contain_text("sparktargets")
