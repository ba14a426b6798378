"""Passes on that an answer from the history is incomplete."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

OnIncomplete = Callable[[str], None]


def _log(why: str) -> None:
    logging.getLogger("sparkgate").warning("The answer is incomplete: %s", why)


class Gaps:
    """Reports each cause once, however many pages of one listing repeat it."""

    def __init__(self, report: OnIncomplete | None) -> None:
        self._report = report or _log
        self._reported: set[str] = set()

    def note(self, page: Mapping[str, Any]) -> None:
        for why in page["warnings"] or (["runs may be missing"] if page["incomplete"] else []):
            if why not in self._reported:
                self._reported.add(why)
                self._report(why)
