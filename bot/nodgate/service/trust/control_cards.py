"""The card that stands in for an operation which is refused until someone consents."""

from typing import Any

from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.request import Request
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import creation, ledger
from nodgate.store.transaction import Tx

_TIMEOUT = 3600_000


def ask(tx: Tx, ctx: Context, actor: Actor, tool: str, arguments: object, **terms: Any) -> Request:
    """It outlasts the refusal that follows. Asking the same again finds the card that waits."""
    content = creation.content(OPERATOR.name, tool, arguments)
    with tx.regardless():
        for waiting in ledger.live(tx):
            if (waiting.kind, waiting.digest) == ("control", content.digest):
                return waiting
        asker = agents.load(tx, OPERATOR.name)
        draft = creation.draft(tx, asker, content, "control", "high", _TIMEOUT, **terms)
        return creation.ask_people(tx, ctx, actor, draft, content)
