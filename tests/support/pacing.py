"""Rate limits off, since at one message a second the tests would take days."""

from contextlib import contextmanager
from unittest.mock import patch

from nodgate.channels import apprise
from nodgate.channels.telegram import platform

NO_GAPS = {"chat_gap": 0, "group_gap": 0, "overall_gap": 0}


@contextmanager
def unpaced():
    with patch.multiple(platform.RATES, **NO_GAPS), patch.multiple(apprise.RATES, **NO_GAPS):
        yield
