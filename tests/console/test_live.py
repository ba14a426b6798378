"""Pages that keep themselves current, and say so when they cannot."""

from playwright.sync_api import Request, expect

from harness.process import until
from rig import demo, runs
from rig.case import ConsoleTest
from rig.proxy import Proxy

FETCHES = """performance.getEntriesByType("resource")
  .filter((entry) => entry.initiatorType === "fetch").map((entry) => entry.startTime)"""


class Live(ConsoleTest):
    def watch(self, route: str) -> None:
        """Opens a page that must not be loaded again."""
        self.visit(route)
        self.listen("request", self.note_reload)

    def note_reload(self, request: Request) -> None:
        if request.is_navigation_request():
            self.mishaps.append("the page was loaded again")

    def test_a_new_run_appears_and_the_focus_and_a_half_typed_filter_stay(self) -> None:
        first = runs.submit("arrives-first", job="arrivals")
        self.watch("ui/runs?job=arrivals")
        self.page.get_by_label("Labels").fill("team=da")
        self.link(first.name).focus()
        runs.submit("arrives-second", job="arrivals")
        expect(self.page.locator("tbody th > a")).to_have_text(["arrives-second", "arrives-first"])
        expect(self.link(first.name)).to_be_focused()
        expect(self.page.get_by_label("Labels")).to_have_value("team=da")

    def test_a_paused_overview_catches_up_when_it_is_resumed(self) -> None:
        self.visit(f"ui/?namespace={demo.NAMESPACE}")
        self.button("Live").click()
        paused_at = self.page.evaluate("performance.now()")
        unpaused = self.context.new_page()
        unpaused.goto(self.page.url)
        run = runs.submit("while-paused", runs.manifest(unschedulable="the cluster is full"))
        expect(unpaused.locator(f"#waiting-{run.id}")).to_contain_text("the cluster is full")
        self.assertEqual([start for start in self.page.evaluate(FETCHES) if start > paused_at], [])
        self.button("Paused").click()
        expect(self.page.locator(f"#waiting-{run.id}")).to_contain_text("the cluster is full")
        until("a fetch since the pause", lambda: any(start > paused_at for start in self.page.evaluate(FETCHES)))

    def test_a_runs_page_goes_from_its_wait_through_its_log_to_its_verdict(self) -> None:
        run = runs.submit("watched", runs.manifest(unschedulable="no node has room", exit_codes="3"))
        self.watch(run.page)
        expect(self.page.locator("#verdict")).to_contain_text("no node has room")
        expect(self.page.locator("#log-status")).to_have_text("Waiting for the driver's first line…")
        self.page.get_by_label("Search the log").focus()
        run.find_a_node()
        lines = self.page.locator("#log-lines div")
        expect(lines).to_contain_text(["is simulated", "line 1", "line 2"])
        self.assert_verdict("Running")
        run.let_end()
        expect(lines.last).to_have_text("exiting with code 3")
        self.assert_verdict("Failed")
        expect(self.page).to_have_title("watched: Failed · sparkgate")
        expect(self.page.locator("#timeline li")).to_contain_text(["UNSCHEDULABLE", "Running", "Failed"])
        expect(self.page.get_by_label("Search the log")).to_be_focused()
        expect(self.button("Cancel")).to_have_count(0)
        expect(self.page.locator("#live")).to_be_hidden()

    def test_a_lost_connection_is_shown_and_nothing_is_missed_or_doubled_afterwards(self) -> None:
        network, run = Proxy(demo.url()), runs.running("cut-off")
        self.base = network.url
        self.watch(run.page)
        lines, banner = self.page.locator("#log-lines div"), self.page.locator("#connection")
        expect(lines).to_have_count(3)
        network.cut()
        run.let_end()
        expect(banner).to_contain_text("The connection to the gateway is lost. This page is as it was at")
        expect(self.button("Offline")).to_be_visible()
        expect(self.page.locator("#log-status")).to_contain_text("The log has broken off")
        self.assert_accessible()
        self.assert_verdict("Running")
        network.mend()
        self.assert_verdict("Succeeded")
        expect(banner).to_be_empty()
        expect(lines).to_have_text(
            [f"{run.name}-driver is simulated: no Spark code runs", "line 1", "line 2", "exiting with code 0"]
        )
        expect(self.page.locator("#log-status")).to_be_empty()

    def test_a_run_is_stale_while_the_gateway_cannot_see_its_pods(self) -> None:
        def heal() -> None:
            demo.set_faults()
            until("the gateway to see again", lambda: not run.get()["stale"], runs.PATIENCE_SECONDS)

        run = runs.latest("lake-compaction").reaches("RUNNING")
        self.visit(run.page)
        self.addCleanup(heal)
        demo.set_faults({"fault": {"status": 503}, "verbs": ["list", "watch"], "resources": ["pods"]})
        expect(self.page.locator("#verdict .stale")).to_have_text("stale")
        expect(self.page.locator("#warnings")).to_contain_text("cannot see the cluster now, so this run may have moved")
        self.watch("ui/?namespace=etl")
        expect(self.page.locator(f"#running-{run.id} .stale")).to_be_visible()
        expect(self.page.locator("#warnings")).to_contain_text("the runs that are marked stale may have moved on")
        self.assert_accessible()
        heal()
        expect(self.page.locator(".stale")).to_have_count(0)
        expect(self.page.locator("#warnings")).to_be_empty()
