"""What every test has: a browser profile of its own, which is watched for what no page may do."""

import unittest
from contextlib import suppress
from urllib.parse import urlsplit

from playwright.sync_api import ConsoleMessage, Error, Locator, Request, Response, expect

from harness.process import REPOSITORY
from rig import audit, demo, users
from rig.browser import PATIENCE_MILLIS, browser

SCREENSHOTS = REPOSITORY / "target/console/failed"
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
  console.error(`the security policy has refused ${event.blockedURI}, by ${event.effectiveDirective}`))"""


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
        self.context = browser().new_context(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Tokyo")
        self.addCleanup(self.context.close)
        self.context.set_default_timeout(PATIENCE_MILLIS)
        self.context.add_init_script(REPORT_VIOLATIONS)
        self.context.on("weberror", lambda thrown: self.mishaps.append(f"a script has thrown {thrown.error}"))
        self.context.on("console", self.note_message)
        self.context.on("request", self.note_request)
        self.context.on("response", self.note_response)
        self.page = self.context.new_page()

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

    def log_in(self, account: str, route: str = "ui/") -> None:
        self.visit(route)
        self.paste_token(users.token(account))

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
