"""The sandbox that the tutorial and the recipes share, and their gateways."""

import random
import socket
from contextlib import suppress
from pathlib import Path

from harness.process import ENV, SCRATCH, Process
from harness.sandbox import BIN, start_cluster, tool


def start_sandbox() -> None:
    """Also puts the programs, helm and kubectl on the PATH of `ENV`."""
    tools = Path(SCRATCH.name) / "bin"
    tools.mkdir()
    for name in "helm", "kubectl":
        (tools / name).symlink_to(tool(name))
    ENV["PATH"] = f"{BIN}:{tools}:{ENV['PATH']}"
    start_cluster()


def free_port() -> int:
    """One that neither the kernel nor the sandbox hands out, so it is still free when the gateway restarts."""
    for port in random.sample(range(9_200, 10_000), 100):
        with suppress(OSError), socket.socket() as listener:
            listener.bind(("127.0.0.1", port))
            return port
    raise AssertionError("found no free port")


class Gateway:
    """It serves one namespace, so that several can share the cluster."""

    def __init__(self, namespace: str, *flags: str) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.flags = ["--listen", address, "--namespace", namespace, "--lease-namespace", namespace, *flags]
        self.start()

    def start(self) -> None:
        env = {name: value for name, value in ENV.items() if not name.startswith("SPARKGATE_")}
        self.process = Process("sparkgate-server", "--kubeconfig", ENV["KUBECONFIG"], *self.flags, env=env)
        self.process.says("(listening on) ")

    def stop(self) -> None:
        self.process.stop()
