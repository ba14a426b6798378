"""What keeps a page from being usable by everyone."""

from functools import cache

from playwright.sync_api import Page

from rig.browser import DESK
from rig.replicas import NODE_MODULES

PHONE = {"width": 375, "height": 700}
SERIOUS_FINDINGS = """async (options) => {
  const { violations, passes } = await axe.run({ preload: false, resultTypes: ["violations"], ...options });
  if (passes.length === 0) return ["axe has checked nothing"];
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.slice(0, 3).map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}"""
OVERFLOWS = """() => [document.documentElement, ...document.querySelectorAll("dialog[open]")]
  .filter((box) => box.scrollWidth > box.clientWidth)
  .map((box) => `${box.localName} is ${box.scrollWidth} pixels wide, with room for ${box.clientWidth}`)"""


@cache
def axe() -> str:
    return (NODE_MODULES / "axe-core/axe.min.js").read_text()


def findings(page: Page) -> list[str]:
    """Those of axe-core in light and in dark, and any sideways scrolling on a phone."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe())
    found = [f"light: {it}" for it in page.evaluate(SERIOUS_FINDINGS, {})]
    # Only colours differ in the dark.
    page.emulate_media(color_scheme="dark")
    found += [
        f"dark: {it}" for it in page.evaluate(SERIOUS_FINDINGS, {"runOnly": ["color-contrast", "link-in-text-block"]})
    ]
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(PHONE)
    found += [f"phone: {it}" for it in page.evaluate(OVERFLOWS)]
    page.set_viewport_size(DESK)
    return found
