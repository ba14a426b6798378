"""Cancel and Rerun."""

from playwright.sync_api import expect

from rig import demo, runs
from rig.case import ConsoleTest
from rig.proxy import Proxy


class Actions(ConsoleTest):
    def setUp(self) -> None:
        super().setUp()
        self.network = Proxy(demo.url())
        self.base, self.dialog = self.network.url, self.page.get_by_role("dialog")
        self.posts: list[str] = []
        self.listen("request", lambda request: request.method == "POST" and self.posts.append(request.url))

    def click_twice_before_the_answer(self, name: str) -> None:
        self.network.answers.clear()
        self.button(name).dblclick()
        self.network.answers.set()

    def test_each_asks_first_and_backing_out_changes_nothing(self) -> None:
        run = runs.running("spared")
        self.visit(run.page)
        for action, question, no in (
            ("Cancel", "Cancel this run?", "Keep it"),
            ("Rerun", "Run this job again?", "Not now"),
        ):
            self.button(action).click()
            expect(self.dialog).to_have_accessible_name(question)
            expect(self.dialog).to_contain_text(f"{run.namespace}/{run.name}")
            expect(self.button(no)).to_be_focused()
            self.assert_accessible()
            self.button(no).click()
            expect(self.dialog).to_have_count(0)
            self.button(action).click()
            self.dialog.press("Escape")
            expect(self.button(action)).to_be_focused()
        self.assertEqual(self.posts, [])
        self.assertEqual((run.get()["state"], run.successors()), ("RUNNING", []))

    def test_a_double_click_cancels_once_with_its_message(self) -> None:
        run = runs.running("cancelled")
        self.visit(run.page)
        self.button("Cancel").click()
        self.page.get_by_label("Why").fill("the wrong date & more")
        self.click_twice_before_the_answer("Cancel the run")
        self.assert_verdict("Cancelled")
        expect(self.page.locator("#verdict")).to_contain_text("the wrong date & more", ignore_case=True)
        expect(self.dialog).to_have_count(0)
        self.assertEqual((run.get()["state"], len(self.posts)), ("CANCELLED", 1))

    def test_a_cancel_from_an_old_page_spares_the_next_run_of_the_name(self) -> None:
        old = runs.running("succeeded-by")
        self.visit(old.page)
        self.button("Cancel").click()
        old.let_end()
        old.reaches("SUCCEEDED")
        new = runs.running(old.name)
        self.button("Cancel the run").click()
        expect(self.dialog).to_have_count(0)
        self.assert_verdict("Succeeded")
        self.assertEqual(new.get()["state"], "RUNNING")

    def test_a_rerun_beside_a_live_run_is_refused_and_a_double_click_replaces_it_once(self) -> None:
        run = runs.running("replaced")
        self.visit(run.page)
        self.button("Rerun").click()
        self.button("Start the run").click()
        expect(self.dialog.get_by_role("alert")).to_contain_text(run.id)
        self.assertEqual(run.successors(), [])
        self.page.get_by_label("Stop any live run").check()
        self.click_twice_before_the_answer("Start the run")
        expect(self.page.locator("#facts div", has_text="Rerun of")).to_contain_text(run.id)
        run.reaches("REPLACED")
        (rerun,) = run.successors()
        self.assert_at(rerun.page)

    def test_a_rerun_that_is_repeated_after_a_lost_answer_makes_one_run(self) -> None:
        run = runs.succeeded("repeated")
        self.visit(run.page)
        self.button("Rerun").click()
        self.network.loses_answers = True
        self.button("Start the run").click()
        expect(self.dialog.get_by_role("alert")).to_contain_text("It is safe to try again.")
        # Once this has ended, only the key stands in the way of another.
        (rerun,) = run.successors()
        rerun.reaches("SUCCEEDED")
        self.network.loses_answers = False
        self.button("Not now").click()
        self.button("Rerun").click()
        self.follow(self.button("Start the run"))
        self.assert_at(rerun.page)
        self.assertEqual(run.successors(), [rerun])
