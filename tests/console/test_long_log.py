"""A log of 100,000 lines."""

from playwright.sync_api import expect

from rig import runs
from rig.case import ConsoleTest

LINES = 100_000


class LongLog(ConsoleTest):
    def assert_few_elements(self) -> None:
        self.assertLess(self.page.locator("#log *").count(), 300)

    def assert_match(self, place: str, line: str) -> None:
        expect(self.page.locator("#log-matches")).to_have_text(place)
        expect(self.page.locator("#log .current")).to_have_text(line)
        expect(self.page.locator("#log .current mark")).to_be_in_viewport()

    def test_it_is_scrolled_searched_and_downloaded_with_few_elements(self) -> None:
        run = runs.submit("long-log", runs.manifest(log_lines=str(LINES))).reaches("RUNNING")
        self.visit(run.page)
        view, words = self.page.locator("#log-view"), self.page.get_by_label("Search the log")
        expect(self.page.locator("#log-size")).to_have_text("100,001 lines")
        view.scroll_into_view_if_needed()
        expect(view.get_by_text(f"line {LINES}")).to_be_in_viewport()
        self.assert_few_elements()

        view.press("Home")
        expect(view.get_by_text("long-log-driver is simulated")).to_be_in_viewport()
        expect(self.page.get_by_label("Follow")).not_to_be_checked()

        words.fill("LINE 4242")
        self.assert_match("1 of 11", "line 4242")
        words.press("Enter")
        self.assert_match("2 of 11", "line 42420")
        self.button("Next match").click()
        self.assert_match("3 of 11", "line 42421")
        words.press("Shift+Enter")
        self.button("Previous match").click()
        self.button("Previous match").click()
        self.assert_match("11 of 11", "line 42429")
        words.fill("line")
        self.assert_match("1 of 100,000", "line 1")
        self.assert_few_elements()
        self.assert_accessible()
        words.fill("line .*(")
        expect(self.page.locator("#log-matches")).to_have_text("No match")

        with self.page.expect_download() as download:
            self.link("Download").click()
        self.assertEqual(download.value.suggested_filename, f"long-log-{run.id}.log")
        greeting, *numbered = download.value.path().read_text().splitlines()
        self.assertIn("is simulated", greeting)
        self.assertEqual(len(numbered), LINES)
        self.assertFalse([line for at, line in enumerate(numbered, 1) if line != f"line {at} "][:3])
