"""Queues, and what a run's page says of its queue and its profile."""

import json
import re
from typing import Any

from playwright.sync_api import Locator, expect

from harness.process import until
from rig import demo, replicas, runs, users
from rig.case import ConsoleTest

MARKUP = "<img src=x onerror=alert(1)>"


def create(kind: str, name: str, **spec: Any) -> None:
    """Returns once the demo's gateway has seen it, which it shows by writing a status."""
    metadata = {"name": name, "namespace": demo.NAMESPACE}
    item = {"apiVersion": "sparkgate.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}
    demo.kubectl("create", "--validate=false", "--filename", "-", stdin=json.dumps(item))
    until(f"the gateway to see {name}", lambda: stored(kind, name, "status"), runs.PATIENCE_SECONDS)


def stored(kind: str, name: str, field: str) -> str:
    return demo.kubectl("get", kind, name, "--namespace", demo.NAMESPACE, "--output", f"jsonpath={{.{field}}}")


def viewer_of_queues() -> str:
    """An account that may list the queues of the tests' namespace, and nothing else."""
    name, here = "queue-viewer", ["--namespace", demo.NAMESPACE]
    demo.kubectl("create", "serviceaccount", name, *here)
    demo.kubectl("create", "role", name, "--verb", "list", "--resource", "sparkqueues.sparkgate.dev", *here)
    demo.kubectl("create", "rolebinding", name, "--role", name, "--user", users.user_name(name), *here)
    # The gateway would remember a refusal.
    rights = ["auth", "can-i", "--list", "--as", users.user_name(name), *here]
    until("the role to take effect", lambda: "sparkqueues" in demo.kubectl(*rights), runs.PATIENCE_SECONDS)
    return name


class Queues(ConsoleTest):
    def setUp(self) -> None:
        super().setUp()
        self.posts: list[str] = []
        self.listen("request", lambda request: request.method == "POST" and self.posts.append(request.url))

    def submit(self, name: str, text: str = "", **options: str) -> runs.Run:
        run = runs.submit(name, text, **options)
        self.addCleanup(run.cancel, "the test is over")
        return run

    def row(self, name: str, namespace: str = demo.NAMESPACE) -> Locator:
        return self.page.locator(f'[id="queue-{namespace}.{name}"]')

    def assert_counts(self, row: Locator, **counts: str) -> None:
        for label, words in counts.items():
            expect(row.locator(f'[data-label="{label.title()}"]')).to_have_text(words)

    def test_resuming_admits_runs_up_to_the_cap_and_pausing_stops_none(self) -> None:
        create("SparkQueue", "narrow", maxRunning=1, maxQueued=5, paused=True)
        first = self.submit("admitted", queue="narrow").reaches("QUEUED")
        self.submit("left-waiting", queue="narrow").reaches("QUEUED")
        self.visit(f"ui/jobs?namespace={demo.NAMESPACE}")
        self.follow(self.link("Queues"))
        self.assert_heading("Queues")
        expect(self.link("Queues")).to_have_attribute("aria-current", "page")
        expect(self.row("nightly", "default")).to_contain_text("shared")
        row = self.row("narrow")
        state, switch = row.locator(".state"), row.get_by_role("button")
        expect(state).to_have_text("Paused")
        self.assert_counts(row, waiting="2 of 5", starting="0", running="0 of 1")
        self.assert_accessible()

        expect(switch).to_have_text("Resume")
        switch.press("Enter")
        expect(switch).to_have_text("Pause")
        expect(switch).to_be_focused()
        first.reaches("RUNNING")
        switch.click()
        expect(switch).to_have_text("Resume")
        # A double click's second half, which comes after the button has changed.
        switch.dispatch_event("click", {"detail": 2})
        expect(state).to_have_text("Paused")
        self.assert_counts(row, waiting="1 of 5", starting="0", running="1 of 1")
        self.assertEqual(stored("SparkQueue", "narrow", "spec.paused"), "true")
        # A call also delivers the events that are still on their way.
        self.context.cookies()
        self.assertEqual([url.rpartition("/")[2] for url in self.posts], ["resume", "pause"])

    def test_a_pause_that_fails_says_so_and_can_be_repeated(self) -> None:
        create("SparkQueue", "unreachable")
        self.visit(f"ui/queues?namespace={demo.NAMESPACE}")
        row, alert = self.row("unreachable"), self.page.get_by_role("main").get_by_role("alert")
        self.page.route("**/pause", lambda route: route.abort(), times=1)
        self.addCleanup(self.page.unroute_all)
        row.get_by_role("button").click()
        expect(alert).to_contain_text("It is safe to try again.")
        expect(row.locator(".state")).to_have_text("Open")
        row.get_by_role("button").click()
        expect(row.locator(".state")).to_have_text("Paused")
        expect(alert).to_have_count(0)

    def test_it_takes_one_right_to_see_queues_and_another_to_pause_them(self) -> None:
        create("SparkQueue", "guarded")
        self.base, route = replicas.guarded(), f"ui/queues?namespace={demo.NAMESPACE}"
        self.log_in(users.VIEWER)
        self.visit(route, status=403)
        expect(self.page.get_by_role("main")).to_contain_text("sparkqueues")

        self.log_in(viewer_of_queues())
        self.visit(route)
        expect(self.row("guarded").locator(".state")).to_have_text("Open")
        expect(self.row("nightly", "default")).to_have_count(0)
        expect(self.page.get_by_role("main").get_by_role("button")).to_have_count(0)
        pause = f"{self.base}/v1/namespaces/{demo.NAMESPACE}/queues/guarded/pause"
        self.assertEqual(self.page.evaluate("async (url) => (await fetch(url, { method: 'POST' })).status", pause), 403)

        self.log_in(users.ADMIN)
        self.visit(route)
        self.row("guarded").get_by_role("button").click()
        expect(self.row("guarded").locator(".state")).to_have_text("Paused")

    def test_a_waiting_run_shows_its_place_and_what_its_profile_changed(self) -> None:
        create("SparkQueue", "held", paused=True)
        manifest = {
            "apiVersion": "sparkoperator.k8s.io/v1beta2",
            "kind": "SparkApplication",
            "defaults": {"spec": {"mode": "client", "sparkConf": {"spark.note": MARKUP + "x" * 90}}},
            "overrides": {"spec": {"image": "spark:approved"}},
        }
        create("SparkProfile", "strict", manifests=[manifest], run={"queue": "held"})
        ahead = self.submit("ahead", queue="held", priority="9").reaches("QUEUED")
        run = self.submit("profiled", profile="strict", priority="5").reaches("QUEUED")
        self.visit(run.page)
        verdict, facts = self.page.locator("#verdict"), self.page.locator("#facts div")
        expect(verdict).to_contain_text(re.compile("number 2 in the queue trials/held, which is paused", re.I))
        expect(facts.filter(has=self.page.get_by_text("Profile", exact=True)).locator("dd")).to_have_text("strict")
        expect(self.page.locator("#facts")).to_contain_text(re.compile(r"priority\s*5", re.I))

        # The manifest has its own mode, so that default is no change.
        changes = self.page.locator("#profile-changes tbody tr")
        expect(changes.locator("th")).to_have_text(["spec.image", "spec.sparkConf.spark.note", "queue"])
        image, note = changes.filter(has_text="spec.image"), changes.filter(has_text="spec.sparkConf")
        expect(image.locator("td")).to_have_text(['"spark:approved" overrides', "trials/strict"])
        expect(note).to_contain_text(MARKUP)
        expect(note).not_to_contain_text("overrides")
        self.assert_accessible()

        ahead.cancel("out of the way")
        expect(verdict).to_contain_text(re.compile("number 1 in the queue", re.I))
        self.follow(self.link("trials/held"))
        self.assert_counts(self.row("held"), waiting="1")
        self.follow(self.link("The runs that wait"))
        expect(self.page.locator(f"#run-{run.id}")).to_contain_text("Queued")
