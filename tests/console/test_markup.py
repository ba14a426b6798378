"""What users and jobs write stays text, and the security policy would stop it if it did not."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from harness.process import until
from rig import demo, runs
from rig.case import ConsoleTest


def markup(place: str) -> str:
    return f"{place}'\"></pre></title><img data-planted src=x onerror=alert(1)>&amp;"


class Markup(ConsoleTest):
    def assert_text(self, where: str, text: str) -> None:
        expect(self.page.locator(where)).to_contain_text(text)
        expect(self.page.locator("[data-planted]")).to_have_count(0)

    def test_a_job_a_key_a_cause_and_a_manifest(self) -> None:
        job, key, cause = markup("job"), markup("key"), f"java.lang.IllegalStateException: {markup('cause')}"
        runs.submit("marked-up", runs.manifest(runs_for="0s"), job=job).reaches("SUCCEEDED")
        text = runs.manifest({"spark.exit-exception": cause}, (markup("argument"),), runs_for="0s", exit_codes="1")
        run = runs.submit("marked-up", f"# {markup('comment')}\n{text}", key, job=job).reaches("FAILED")
        self.visit(f"ui/?namespace={run.namespace}")
        self.assert_text("#failed", cause)
        self.follow(self.link("Jobs"))
        self.assert_text("#list", job)
        self.follow(self.link(job))
        self.assert_text("h1", job)
        expect(self.page).to_have_title(f"{job} · sparkgate")
        self.visit(f"ui/runs?{urlencode({'job': job})}")
        expect(self.page.get_by_label("Job")).to_have_value(job)
        self.assert_text(f"#run-{run.id}", cause)
        self.visit(run.page)
        self.assert_text(".crumbs", job)
        self.assert_text("#facts", key)
        self.assert_text("#verdict", cause)
        self.assert_text("#manifest .diff", "<img data-planted")
        self.assert_text("#manifest .source", markup("comment"))
        self.assert_accessible()

    def test_a_cancels_message_that_arrives_in_a_live_update(self) -> None:
        run = runs.running("marked-up-cancel")
        self.visit(run.page)
        run.cancel(markup("Message"))
        self.assert_text("#verdict", markup("Message"))

    def test_a_log_line_also_where_a_search_has_marked_it(self) -> None:
        # A simulated driver prints only numbered lines, so this one goes into the archive.
        run = runs.latest("ledger-reconcile")
        with (demo.log_archive() / run.namespace / run.name / run.id / "1.log").open("a") as log:
            log.write(f"{run.get()['finishedAt']} {markup('line')}\n")
        self.visit(run.page)
        self.assert_text("#log-lines", markup("line"))
        self.page.get_by_label("Search the log").fill("<img data-planted")
        self.assert_text("#log mark", "<img data-planted")
        self.visit(f"v1/{run.application}/logs?runId={run.id}")
        self.assert_text("body", markup("line"))

    def test_a_bad_filter(self) -> None:
        self.visit(f"ui/?{urlencode({'since': '<img data-planted>'})}", status=400)
        self.assert_text("main", "<img data-planted>")

    def test_the_policy_stops_an_inline_script_and_these_tests_notice(self) -> None:
        policy = self.visit("ui/").headers["content-security-policy"]
        self.assertLessEqual({"default-src 'none'", "frame-ancestors 'none'"}, set(policy.split("; ")))
        self.assertNotIn("unsafe", policy)
        self.page.evaluate("document.head.appendChild(document.createElement('script')).append('window.hasRun = true')")
        noticed = "the security policy has refused inline, by script-src-elem"
        until("the violation", lambda: self.page.title() and noticed in self.mishaps)
        self.assertIsNone(self.page.evaluate("window.hasRun"))
        self.mishaps.clear()
