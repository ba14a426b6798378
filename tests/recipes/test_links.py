"""Every relative link in the repository's Markdown leads to a file, and every anchor to a heading."""

import re
import tempfile
import unittest
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from harness.process import REPOSITORY, SCRATCH

# What builds and package managers leave in a checkout. Hidden folders are skipped too.
NOT_OURS = {"dist", "target", "node_modules", "venv"}


def pages(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.suffix == ".md":
            yield path
        elif path.is_dir() and not (path.is_symlink() or path.name.startswith(".") or path.name in NOT_OURS):
            yield from pages(path)


@cache
def nodes(page: Path) -> list[SyntaxTreeNode]:
    return list(SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(page.read_text())).walk())


def anchors(page: Path) -> Iterator[str]:
    """As code hosts make them: in lower case, without punctuation, and numbered from the second of a kind."""
    seen = Counter[str]()
    for heading in (node for node in nodes(page) if node.type == "heading"):
        words = "".join(node.content for node in heading.walk() if node.type in ("text", "code_inline"))
        anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def resolves(link: str, page: Path, root: Path) -> bool:
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    file = (page.parent / unquote(url.path)).resolve() if url.path else page
    if not (file.is_relative_to(root) and file.exists()):
        return False
    return not url.fragment or file.suffix != ".md" or unquote(url.fragment) in anchors(file)


def broken_links(root: Path) -> Iterator[str]:
    for page in pages(root):
        for node in nodes(page):
            if node.type in ("link", "image"):
                link = str(node.attrs["href" if node.type == "link" else "src"])
                if not resolves(link, page, root):
                    yield f"{page.relative_to(root)}: {link}"


class Links(unittest.TestCase):
    def test_every_link_in_the_repository_resolves(self) -> None:
        self.assertIn(REPOSITORY / "docs/tutorial.md", pages(REPOSITORY))
        if broken := list(broken_links(REPOSITORY)):
            self.fail("these lead nowhere:\n" + "\n".join(broken))

    def test_a_missing_file_or_heading_is_found(self) -> None:
        root = Path(tempfile.mkdtemp(dir=SCRATCH.name)).resolve()
        (root / "other.md").write_text("# Livy's `--api`\n## Twice\n## Twice\n```sh\n# comment\n```\n")
        good = ["#own", "other.md#livys---api", "other.md#twice-1", ".", "https://example.com/gone.md"]
        bad = ["#twice", "other.md#twice-2", "other.md#comment", "gone.md", ".."]
        rows = "".join(f"| [it]({link}) |\n" for link in good + bad)
        (root / "page.md").write_text(f"# Own\n\n| Link |\n|---|\n{rows}\n![it](gone.png) `[it](code.md)`\n")
        self.assertEqual(list(broken_links(root)), [f"page.md: {link}" for link in [*bad, "gone.png"]])
