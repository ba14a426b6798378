"""The console without a mouse."""

from playwright.sync_api import Locator, expect

from rig import runs
from rig.case import ConsoleTest

HAS_RING = """() => {
  const { outlineStyle, outlineWidth } = getComputedStyle(document.activeElement);
  return outlineStyle !== "none" && parseFloat(outlineWidth) > 0;
}"""


class Keyboard(ConsoleTest):
    def tab_to(self, target: Locator) -> None:
        element = target.element_handle()
        for _ in range(40):
            self.page.keyboard.press("Tab")
            if element.evaluate("(element) => element === document.activeElement"):
                return self.assertTrue(self.page.evaluate(HAS_RING), f"{target} does not show that it has the focus")
        self.fail(f"Tab does not reach {target}")

    def enter_next_page(self) -> None:
        with self.page.expect_event("load"):
            self.page.keyboard.press("Enter")

    def skip_the_menu(self) -> None:
        self.page.keyboard.press("Tab")
        expect(self.link("Skip to the content")).to_be_focused()
        expect(self.link("Skip to the content")).to_be_in_viewport()
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("main")).to_be_focused()

    def test_a_run_is_found_searched_and_cancelled(self) -> None:
        run, keys = runs.running("by-keyboard"), self.page.keyboard
        self.visit("ui/")
        self.tab_to(self.link("Runs"))
        self.enter_next_page()
        self.skip_the_menu()
        self.tab_to(self.page.get_by_label("Job"))
        keys.type(run.get()["job"])
        self.enter_next_page()
        self.tab_to(self.page.locator(f"#run-{run.id} th > a"))
        self.enter_next_page()

        self.skip_the_menu()
        self.tab_to(self.button("Cancel"))
        # The way out has the focus first, so that a key pressed twice does no harm.
        keys.press("Enter")
        expect(self.button("Keep it")).to_be_focused()
        keys.press("Enter")
        expect(self.button("Cancel")).to_be_focused()
        keys.press("Space")
        keys.press("Shift+Tab")
        expect(self.page.get_by_label("Why")).to_be_focused()
        keys.type("by keys")
        # The page goes on updating behind the dialog.
        with self.page.expect_request_finished(lambda request: "sparkgate-refresh" in request.headers):
            pass
        self.tab_to(self.button("Cancel the run"))
        keys.press("Enter")
        self.assert_verdict("Cancelled")
        expect(self.page.get_by_role("main")).to_be_focused()
        self.assertIn("by keys", run.get()["message"])

        expect(self.page.locator("#log-lines")).to_contain_text("line 2")
        self.tab_to(self.page.get_by_label("Search the log"))
        keys.type("line")
        keys.press("Enter")
        expect(self.page.locator("#log .current")).to_have_text("line 2")
        self.tab_to(self.page.locator("#log-view"))
        self.tab_to(self.page.get_by_text("The manifest as it was sent"))
        keys.press("Enter")
        expect(self.page.get_by_role("region", name="The manifest's text")).to_be_visible()
