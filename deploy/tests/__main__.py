"""Run by deploy/check. The classes are gathered here, so that an argument can name one without its module."""

from harness.process import main
from test_admission import Admission
from test_installed import Installed
from test_monitoring import Monitoring
from test_platform import Platform
from test_static import Static

__all__ = ["Admission", "Installed", "Monitoring", "Platform", "Static"]

main()
