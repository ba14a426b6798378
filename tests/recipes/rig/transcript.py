"""Reads the commands of a page with their output, and says what of that output must be the same each time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt

RUN_ID = re.compile(r"\b[0-9a-f]{20}-[0-9a-f]{8}\b")
TIME = r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\dZ?"
# A short state can pass unseen, so a timeline has these lines or not.
ON_THE_WAY = re.compile(rf"^{TIME} +(PENDING|STARTING|RUNNING|STOPPING)\b.*", re.MULTILINE)
TIME_OR_AGE = re.compile(rf"\b({TIME}|\d+[sm])\b")


class Step(NamedTuple):
    command: str
    output: str


def steps(page: str) -> Iterator[Step]:
    """An `sh` block is one command that prints nothing. In a `console` block, each follows a `$`."""
    for block in MarkdownIt().parse(page):
        if block.info == "sh":
            yield Step(block.content, "")
        elif block.info == "console":
            for part in re.split(r"^\$ ", block.content, flags=re.MULTILINE)[1:]:
                yield Step(*part.split("\n", 1))


def essence(output: str) -> str:
    """Without times or column widths. Runs are numbered as they appear, so the same run stays the same."""
    ids = list(dict.fromkeys(RUN_ID.findall(output)))
    output = RUN_ID.sub(lambda found: f"<run {ids.index(found[0]) + 1}>", output)
    output = TIME_OR_AGE.sub("<time>", ON_THE_WAY.sub("", output))
    # What a gateway on a very busy machine says for a moment.
    output = output.replace("THROTTLED", "ACCEPTED").replace(" (stale)", "")
    return "".join(f"{' '.join(line.split())}\n" for line in output.splitlines() if line.strip())
