"""Child processes and their scratch files, none of which outlives the suite."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
SCRATCH = tempfile.TemporaryDirectory()
# Nothing here may reach the user's own cluster or gateway, or take the user's settings.
FOREIGN = re.compile("HELM_|KUBE|OTEL_|RUST_|SPARKGATE_(?!SANDBOX_|BIN$)")
ENV = {
    **{name: value for name, value in os.environ.items() if not FOREIGN.match(name)},
    "KUBECONFIG": f"{SCRATCH.name}/none",
    "KUBECACHEDIR": f"{SCRATCH.name}/cache",
}
# Only a failing test waits this long. Stopping a job can take three times --driver-grace.
PATIENCE_SECONDS = 120

T = TypeVar("T")


def until(what: str, probe: Callable[[], T | None], seconds: float = PATIENCE_SECONDS) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return found


def scratch_file(text: str = "") -> Path:
    path = Path(SCRATCH.name) / uuid.uuid4().hex
    path.write_text(text)
    return path


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=ENV, timeout=600)
    if done.returncode:
        raise AssertionError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Process:
    def __init__(self, *command: str | Path, env: dict[str, str] = ENV) -> None:
        self.out, self.err = scratch_file(), scratch_file()
        with self.out.open("w") as out, self.err.open("w") as err:
            self.child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=env,
                cwd=REPOSITORY,
                start_new_session=True,
            )
        unittest.addModuleCleanup(self.stop)

    def output(self) -> str:
        return self.out.read_text() + self.err.read_text()

    def says(self, pattern: str, seconds: float = PATIENCE_SECONDS) -> str:
        def said() -> re.Match[str] | None:
            has_ended = self.child.poll() is not None
            found = re.search(pattern, self.output())
            assert found or not has_ended, self.output()
            return found

        return until(pattern, said, seconds)[1]

    def exits(self, code: int = 0, seconds: float = PATIENCE_SECONDS) -> str:
        assert self.child.wait(seconds) == code, f"{self.child.args} gave {self.child.returncode}:\n{self.output()}"
        return self.out.read_text()

    def stop(self) -> None:
        for how in signal.SIGTERM, signal.SIGKILL:
            if self.child.poll() is None:
                os.killpg(self.child.pid, how)
                with suppress(subprocess.TimeoutExpired):
                    self.child.wait(30)


def main() -> None:
    """Runs the tests of `__main__`, and stops what they started even if a signal ends the run."""
    for number in signal.SIGHUP, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    try:
        unittest.main()
    except KeyboardInterrupt:
        sys.exit(1)
    finally:
        unittest.case.doModuleCleanups()
        SCRATCH.cleanup()
