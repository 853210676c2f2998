"""nodgate is installed from a clone, so a remedy must not send people to a registry for it."""

import sys

import pytest

from nodgate.channels import adapters, apprise
from nodgate.cli import messages
from nodgate.cli.commands import mcp
from nodgate.errors import NodgateError
from nodgate.service.admin import stores


@pytest.mark.parametrize(
    ("library", "use", "extra"),
    [
        ("mcp", lambda: mcp.mcp(["cat"], standalone_mode=False), "mcp"),
        ("psycopg", stores.require_postgres, "postgres"),
        ("apprise", lambda: apprise.services(["json://127.0.0.1"]), "apprise"),
        ("nodgate.channels.slack.platform", lambda: adapters.platform("slack"), "slack"),
    ],
)
def test_a_missing_extra_is_installed_from_the_clone(library, use, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(NodgateError) as refusal:
        use()
    assert f'install nodgate from its clone, as ".[{extra}]"' in str(refusal.value)
    if extra != "mcp":  # That one is a template of the command line.
        assert f'以 ".[{extra}]" 安装' in messages.translate(str(refusal.value), "zh")
