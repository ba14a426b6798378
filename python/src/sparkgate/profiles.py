"""What the gateway answers with about profiles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ProfileChange:
    """A field that a profile has set, such as `spec.image`. `profile` is `namespace/name`.

    `value` is JSON text, which may be clipped. `overrides` says that it took the place of the manifest's own.
    """

    profile: str
    field: str
    value: str
    overrides: bool


def changes_in(answer: dict[str, Any]) -> tuple[ProfileChange, ...]:
    changes = answer.get("profileChanges", ())
    return tuple(ProfileChange(it["profile"], it["field"], it["value"], it["overrides"]) for it in changes)
