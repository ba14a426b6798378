"""Run by tests/recipes/check. The classes are gathered here, so that an argument can name one without its module."""

import unittest

from harness.process import main
from rig.sandbox import start_sandbox
from test_links import Links
from test_recipes import Argo, Curl, Helm
from test_tutorial import Tutorial

ON_THE_SANDBOX = Argo, Curl, Helm, Tutorial

# A module's processes are stopped after its last test. So those that share the sandbox count as this module's.
for case in ON_THE_SANDBOX:
    case.__module__ = __name__


def setUpModule() -> None:
    start_sandbox()


def load_tests(loader: unittest.TestLoader, *_: object) -> unittest.TestSuite:
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, [Links, *ON_THE_SANDBOX]))


main()
