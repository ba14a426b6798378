"""The one browser."""

import os
import unittest
from functools import cache

from playwright.sync_api import Browser, expect, sync_playwright

# Only a failing test waits this long.
PATIENCE_MILLIS = 45_000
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
def browser() -> Browser:
    playwright = sync_playwright().start()
    unittest.addModuleCleanup(playwright.stop)
    expect.set_options(timeout=PATIENCE_MILLIS)
    program = os.environ["SPARKGATE_TEST_CHROMIUM"]
    return playwright.chromium.launch(executable_path=program, args=[*OFFLINE, "--disable-gpu"])
