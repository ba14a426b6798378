"""Run by tests/console/check. The classes are gathered here, so that an argument can name one without its module."""

from harness.process import main
from rig import browser, demo, replicas, users
from test_actions import Actions
from test_clusters import Clusters
from test_keyboard import Keyboard
from test_lists import Lists
from test_live import Live
from test_logins import AuthenticatingProxy, PastedToken, Provider
from test_long_log import LongLog
from test_markup import Markup
from test_nothing_to_show import NothingToShow
from test_other_sites import OtherSites
from test_overview import Overview
from test_prefix import Prefix
from test_queues import Queues
from test_rights import Rights
from test_run import RunPage

PAGES = Overview, Lists, RunPage, NothingToShow, LongLog, Live, Actions, Queues, Clusters, Keyboard
GUARDS = PastedToken, Provider, AuthenticatingProxy, Rights, OtherSites, Markup, Prefix

# The harness stops its processes whenever unittest leaves a module, and all of these share one cluster and browser.
for case in PAGES + GUARDS:
    case.__module__ = __name__
del case


def setUpModule() -> None:
    demo.process()
    # These start while the demo does.
    browser.tab()
    replicas.provider()
    users.create()


main()
