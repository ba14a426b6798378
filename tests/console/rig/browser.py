"""The one browser, and the tab that all tests use, since a new one costs as much as several pages."""

import os
import unittest
from functools import cache

from playwright.sync_api import Page, expect, sync_playwright

# Only a failing test waits this long.
PATIENCE_MILLIS = 45_000
DESK = {"width": 1280, "height": 800}
REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
  console.error(`the security policy has refused ${event.blockedURI}, by ${event.effectiveDirective}`))"""
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@cache
def tab() -> Page:
    playwright = sync_playwright().start()
    unittest.addModuleCleanup(playwright.stop)
    expect.set_options(timeout=PATIENCE_MILLIS)
    program = os.environ["SPARKGATE_TEST_CHROMIUM"]
    browser = playwright.chromium.launch(executable_path=program, args=[*OFFLINE, "--disable-gpu"])
    context = browser.new_context(viewport=DESK, timezone_id="Asia/Tokyo")
    context.set_default_timeout(PATIENCE_MILLIS)
    context.add_init_script(REPORT_VIOLATIONS)
    return context.new_page()


def reset() -> None:
    """Undoes what a test may have done to the browser."""
    page = tab()
    for other in page.context.pages:
        if other != page:
            other.close()
    page.goto("about:blank")
    page.context.clear_cookies()
    page.set_extra_http_headers({})
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(DESK)
