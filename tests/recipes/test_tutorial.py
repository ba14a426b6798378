"""The commands of docs/tutorial.md are run as they stand, and must print what the page shows."""

import tempfile
import unittest
from contextlib import suppress

from harness.process import ENV, REPOSITORY, SCRATCH, Process, until
from rig.sandbox import Gateway
from rig.transcript import Step, essence, steps

# A reader repeats these until the job has got as far as the page says. Any other command has one try.
READS = "sparkgate get ", "sparkgate list ", "sparkgate history"


class Tutorial(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        """Takes the place of the page's first section. Like the sandbox's own gateway, this one checks no caller."""
        self.url = Gateway("default").url
        self.env = {"PATH": ENV["PATH"], "SPARKGATE_SERVER": self.url, "no_proxy": "127.0.0.1"}
        self.folder = tempfile.mkdtemp(dir=SCRATCH.name)
        self.shown = self.printed = ""
        until("the gateway to be ready", lambda: self.shell(f"curl -fso /dev/null {self.url}/readyz && echo ready"))

    def shell(self, command: str) -> str:
        """Both streams, in the order in which a terminal would show them. The exit code is the page's to print."""
        return Process("sh", "-c", f"exec 2>&1; cd '{self.folder}'\n{command}\nexit 0", env=self.env).exits()

    def take(self, step: Step) -> None:
        """Compares all output so far, since a run's id must stay the same from one step to another."""
        earlier = f"{self.printed}$ {step.command}\n"
        self.shown += f"$ {step.command}\n{step.output}"

        def prints_the_same() -> bool:
            self.printed = earlier + self.shell(step.command)
            return essence(self.printed) == essence(self.shown)

        if not prints_the_same() and step.command.startswith(READS):
            # The comparison below shows the difference.
            with suppress(AssertionError):
                until(step.command, prints_the_same)
        self.assertEqual(essence(self.shown), essence(self.printed))

    def test_each_command_prints_what_the_page_shows(self) -> None:
        _, page = (REPOSITORY / "docs/tutorial.md").read_text().split("\n## Submit a job\n")
        for step in steps(page):
            self.take(step)
        self.assertIn("no table named sales", self.shell(f"curl -sS {self.url}/ui/"), "the console shows the cause")
