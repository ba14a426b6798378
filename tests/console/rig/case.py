"""What every test has: a blank tab without cookies, which is watched for what no page may do."""

import unittest
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import ConsoleMessage, Error, Locator, Request, Response, expect

from harness.process import REPOSITORY
from rig import audit, browser, demo, users

SCREENSHOTS = REPOSITORY / "target/console/failed"


def origin_of(url: str) -> str:
    return "{}://{}".format(*urlsplit(url))


class ConsoleTest(unittest.TestCase):
    """A test fails on any script error, violation of the security policy, missing asset or request elsewhere."""

    maxDiff = None

    def setUp(self) -> None:
        # The top of the gateway's routes, and the other origins that the test means to visit.
        self.base = demo.url()
        self.other_origins: set[str] = set()
        self.mishaps: list[str] = []
        self.page = browser.tab()
        self.context = self.page.context
        self.addCleanup(browser.reset)
        self.listen("weberror", lambda thrown: self.mishaps.append(f"a script has thrown {thrown.error}"))
        self.listen("console", self.note_message)
        self.listen("request", self.note_request)
        self.listen("response", self.note_response)

    def listen(self, event: str, listener: Callable[[Any], object]) -> None:
        self.context.on(event, listener)
        self.addCleanup(self.context.remove_listener, event, listener)

    def run(self, result: unittest.TestResult) -> unittest.TestResult | None:
        failures = len(result.failures + result.errors)
        self.has_failed = lambda: len(result.failures + result.errors) > failures
        return super().run(result)

    def tearDown(self) -> None:
        # A call also delivers the events that are still on their way.
        self.context.cookies()
        if self.mishaps or self.has_failed():
            with suppress(Error):
                self.page.screenshot(path=SCREENSHOTS / f"{self.id().partition('.')[2]}.png", full_page=True)
        self.assertEqual(self.mishaps, [])

    def note_message(self, message: ConsoleMessage) -> None:
        # The browser logs each refusal too, and tests ask for those.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.mishaps.append(message.text)

    def note_request(self, request: Request) -> None:
        if not f"{request.url}/".startswith(f"{self.base}/") and origin_of(request.url) not in self.other_origins:
            self.mishaps.append(f"a request has gone to {request.url}")

    def note_response(self, response: Response) -> None:
        if response.status >= 400 and response.request.resource_type in ("script", "stylesheet", "image"):
            self.mishaps.append(f"{response.url} gave {response.status}")

    def visit(self, route: str, status: int = 200) -> Response:
        response = self.page.goto(f"{self.base}/{route}")
        self.assertEqual(response.status, status, response.url)
        return response

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name, exact=True)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def follow(self, control: Locator) -> None:
        """Clicks it, and waits until the next page and its scripts have loaded."""
        with self.page.expect_event("load"):
            control.click()

    def paste_token(self, token: str) -> None:
        self.page.get_by_label("Token", exact=True).fill(token)
        self.follow(self.button("Log in with the token"))

    def log_in(self, account: str) -> None:
        """Gets the session's cookies without loading a page."""
        answer = self.context.request.post(f"{self.base}/login", form={"token": users.token(account)}, max_redirects=0)
        self.assertEqual(answer.status, 303)

    def assert_heading(self, words: str) -> None:
        expect(self.page.locator("h1")).to_have_text(words)

    def assert_verdict(self, words: str) -> None:
        expect(self.page.locator("#verdict h2")).to_have_text(words)

    def assert_at(self, route: str) -> None:
        expect(self.page).to_have_url(f"{self.base}/{route}")

    def assert_accessible(self) -> None:
        """A finding fails the test, but lets it go on."""
        with self.subTest(accessible=self.page.url):
            if found := audit.findings(self.page):
                self.fail("\n".join(found))
