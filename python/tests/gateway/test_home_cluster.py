"""The options for clusters, on a gateway that has no targets. Other tests share it, so none of these cordons it."""

from collections.abc import Callable
from typing import Any

import pytest

from rig.cluster import job
from sparkgate import Refused


def test_home_is_the_only_cluster(ask: Callable[..., Any], name: str) -> None:
    assert [(it.name, it.cordoned) for it in ask("clusters")] == [("home", None)]
    with pytest.raises(Refused, match=rf"REJECTED: .*{name}"):
        ask("submit", "default", name, job(), key="first", cluster=name)
    with pytest.raises(Refused, match="INVALID_ARGUMENT") as refusal:
        ask("submit", "default", name, job(), key="first", cluster="home", cluster_selector="region=east")
    assert "unknown field" not in refusal.value.detail
    with pytest.raises(Refused, match="NOT_FOUND"):
        ask("cordon_cluster", name)

    run = ask("submit", "default", name, job(), key="first", cluster="home").run
    assert (run.cluster, ask("manifest", "default", name, run_id=run.run_id).endless) == ("home", False)
    assert ask("rerun", "default", name, run_id=run.run_id, key="second", replace=True, if_live=True).run.rerun_of
    with pytest.raises(Refused, match="RUN_MISMATCH"):
        ask("rerun", "default", name, run_id=run.run_id, key="third", replace=True, if_live=True)
    # In home it is a plain Cancel, and the gateway says so.
    assert ask("cancel", "default", name, key="second", abandon=True).warnings
