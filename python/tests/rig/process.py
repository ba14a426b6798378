"""Child processes, and waiting for conditions."""

import contextlib
import random
import socket
import subprocess
import time

import psutil

# The kernel hands out the ports above these and the sandbox those below, so a stopped server finds its own still free.
PORTS = iter(random.sample(range(30_000, 32_768), 1000))


def until(what, condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return value


def holds(what, condition, seconds):
    """Fails as soon as the condition does not hold, and returns once it has held for that long."""
    end = time.monotonic() + seconds

    def is_over():
        assert condition(), f"expected {what} for {seconds} s"
        return time.monotonic() > end

    until(what, is_over, seconds + 60)


def free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.socket() as listener:
            listener.bind(("127.0.0.1", port))
            return port
    raise AssertionError("found no free port")


class Process:
    def __init__(self, command, log, env=None):
        self.log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd=log.parent,
                start_new_session=True,
            )

    def until(self, what, condition):
        def check():
            assert self._child.poll() is None, f"{self._child.args} ended:\n{self.log.read_text()[-3000:]}"
            return condition()

        return until(what, check, seconds=600)

    def family(self):
        """The process and its descendants."""
        if self._child.poll() is not None:
            return []
        process = psutil.Process(self._child.pid)
        return [process, *process.children(recursive=True)]

    def signal_family(self, number):
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def listens_on(self):
        addresses = set()
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                addresses |= {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
        return addresses

    def stop(self, patience=20):
        family = self.family()
        self._child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(patience)
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._child.wait()
