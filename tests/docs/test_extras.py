"""nodgate is installed from a clone, so a remedy must not send people to a registry for it."""

import pytest

from nodgate.cli.commands import mcp
from nodgate.errors import NodgateError
from nodgate.service.admin import stores


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [(mcp, lambda: mcp.mcp(["cat"]), "mcp"), (stores, stores.require_postgres, "postgres")],
)
def test_a_missing_extra_is_named(module, use, extra, monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    with pytest.raises(NodgateError, match=f"install nodgate with the `{extra}` extra"):
        use()
