"""The sandbox's cluster, and the tools that it provides."""

import os
from functools import cache
from pathlib import Path

from harness.process import ENV, Process, run

BIN = Path(os.environ["SPARKGATE_BIN"])


@cache
def tool(name: str) -> str:
    return run(BIN / "sparkgate-sandbox", "which", name).strip()


def start_cluster(*flags: str | Path) -> None:
    """Starts a cluster, and points `ENV` at it."""
    # The first start downloads the control plane.
    sandbox = Process(BIN / "sparkgate-sandbox", "cluster", *flags)
    ENV["KUBECONFIG"] = sandbox.says(r"Its kubeconfig is (.+)\n", seconds=600)
