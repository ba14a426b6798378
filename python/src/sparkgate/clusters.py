"""What the gateway answers with about clusters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ClusterOperator:
    """A kind of manifest that a cluster can run."""

    api_version: str
    kind: str


@dataclass(frozen=True)
class Cluster:
    """Home or a SparkTarget, and its counts. `document` has every field that the gateway sent.

    Empty `namespaces` mean all. `cordoned` is the cordon's reason, or None. `message` is any other reason why it takes
    no runs. A `removed` one has lost its SparkTarget, and is followed until it is empty.

    `runs` counts the unfinished ones, and includes `stale`. `names` counts those that it holds, also of finished runs,
    and `abandoned` those whose remains are still to be removed.
    """

    name: str
    labels: dict[str, str] = field(hash=False)
    weight: int
    namespaces: tuple[str, ...]
    reachable: bool
    message: str | None
    cordoned: str | None
    draining: bool
    removed: bool
    operators: tuple[ClusterOperator, ...]
    runs: int
    stale: int
    names: int
    schedules: int
    abandoned: int
    document: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def parse(cls, document: dict[str, Any]) -> Cluster:
        return cls(
            name=document["name"],
            labels=document["labels"],
            weight=document["weight"],
            namespaces=tuple(document["namespaces"]),
            reachable=document["reachable"],
            message=document.get("message"),
            cordoned=document.get("cordoned"),
            draining=document["draining"],
            removed=document["removed"],
            operators=tuple(ClusterOperator(it["apiVersion"], it["kind"]) for it in document["operators"]),
            runs=document["runs"],
            stale=document["stale"],
            names=document["names"],
            schedules=document["schedules"],
            abandoned=document["abandoned"],
            document=document,
        )
