"""The operator hands out an approver's credential only with somebody's consent, given on a card.

A card cannot carry the credential. Approving it leaves a permit, which the repeated command uses up.
"""

from collections.abc import Collection
from typing import Literal, get_args

from nodgate.core.actor import Actor
from nodgate.core.request import HANDOVER, Request
from nodgate.core.request_fields import Quorum
from nodgate.errors import refused
from nodgate.service.context import Context
from nodgate.service.requests import ledger
from nodgate.service.trust import control_cards
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

Credential = Literal["token", "invitation", "authenticator"]

LIFE = 3600_000

_PERMIT = Record("handover", bool)


def listed(ctx: Context, name: str) -> str:
    if name not in ctx.settings.approvers:
        known = ", ".join(ctx.settings.approvers) or "-"
        raise refused(
            "not_found.approver", "No approver has that name. The config lists: {known}.", known=known
        )
    return name


def has_chat(ctx: Context, name: str) -> bool:
    return not ctx.settings.accounts_of(name).keys().isdisjoint(ctx.settings.platforms_in_use)


def require_own_tap(tx: Tx, ctx: Context, actor: Actor, what: Credential, name: str) -> None:
    """Someone with no chat has no way to be asked."""
    if has_chat(ctx, name):
        require_consent(tx, ctx, actor, what, name, [name])


def require_consent(
    tx: Tx, ctx: Context, actor: Actor, what: Credential, name: str, people: Collection[str]
) -> None:
    """Of one of these people. Anyone but the person themselves gives it with their second factor."""
    if _PERMIT.take(tx, what, name):
        return
    arguments = {"change": {"kind": what, "name": name}, "by": actor.name}
    terms = {"quorums": (Quorum(HANDOVER, tuple(people)),), "second_factor": name not in people}
    request = control_cards.ask(tx, ctx, actor, HANDOVER, arguments, **terms)
    raise refused(
        "sent_for_approval.handover",
        "Nothing is issued yet. It waits as #{code} for {people} to approve it. Then ask again.",
        code=request.code,
        people=tuple(people),
    )


def answer(tx: Tx, request: Request) -> Request:
    if request.status == "approved":
        change = ledger.arguments_of(tx, request)["change"]
        _PERMIT.put(tx, change["kind"], change["name"], value=True, expires_at=tx.now + LIFE)
    return request


def forget(tx: Tx, name: str) -> None:
    for what in get_args(Credential):
        _PERMIT.delete(tx, what, name)


def forget_all(tx: Tx) -> None:
    _PERMIT.delete_all(tx)
