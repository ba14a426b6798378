"""Run by tests/released/check. The classes are gathered here, so that an argument can name one without its module."""

from harness.process import main
from test_declared import Declared
from test_served import Served

__all__ = ["Declared", "Served"]

main()
