"""Enrolling an authenticator.

Neither a chat account nor the operator's token is enough, or it would be no second factor.
"""

import pyotp

from nodgate.core.actor import Actor
from nodgate.errors import refused
from nodgate.protocol.accounts import Authenticator, Enrol, Enrolment
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import access_news, authenticators, handovers, tokens
from nodgate.service.context import Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

_TIME_TO_SCAN = 15 * 60_000
# Who began it, and its secret.
_UNCONFIRMED = Record("enrolment", tuple[str, str])
# The anchor of the invitation whose browser may enrol.
_INVITED = Record("may_enrol", str)


def _needs_witness(tx: Tx, ctx: Context, name: str) -> bool:
    """The operator alone replaces no authenticator, and someone with no chat cannot be asked."""
    return authenticators.is_enrolled(tx, name) and not handovers.has_chat(ctx, name)


def invite(tx: Tx, ctx: Context, name: str, anchor: str, until: int) -> None:
    if not _needs_witness(tx, ctx, name):
        _INVITED.put(tx, name, value=anchor, expires_at=until)


def _whose(ctx: Context, actor: Actor, wanted: Enrol) -> str:
    if actor.role == "approver" and wanted.name not in (None, actor.name):
        raise refused("forbidden.authenticator", "An approver enrols only their own authenticator.")
    return actor.name if actor.role == "approver" else handovers.listed(ctx, wanted.name or "")


def _require_consent(tx: Tx, ctx: Context, actor: Actor, name: str) -> None:
    if not _needs_witness(tx, ctx, name):
        return handovers.require_own_tap(tx, ctx, actor, "authenticator", name)
    enrolled = (other for other in ctx.settings.approvers if authenticators.is_enrolled(tx, other))
    if not (others := [other for other in enrolled if other != name]):
        raise refused(
            "forbidden.no_witness",
            "{name} has an authenticator, and nobody else has one with which to approve its replacement. "
            "Remove {name} from the approvers, and add them again.",
            name=name,
        )
    return handovers.require_consent(tx, ctx, actor, "authenticator", name, others)


def begin(tx: Tx, ctx: Context, actor: Actor, wanted: Enrol) -> Enrolment:
    """Make the secret of a new authenticator. It counts once its first code is confirmed."""
    name = _whose(ctx, actor, wanted)
    if actor.role == "operator":
        _require_consent(tx, ctx, actor, name)
    elif not actor.token_hash or _INVITED.get(tx, name) != actor.token_hash:
        authenticators.use_code(tx, ctx, actor, wanted.otp)
    secret = pyotp.random_base32()
    _UNCONFIRMED.put(tx, name, value=(actor.label, secret), expires_at=tx.now + _TIME_TO_SCAN)
    return Enrolment(secret, pyotp.TOTP(secret).provisioning_uri(name, issuer_name="nodgate"))


def confirm(tx: Tx, ctx: Context, actor: Actor, wanted: Enrol) -> Nothing:
    """Finish an enrolment with the new authenticator's first code. It replaces any earlier one."""
    name = _whose(ctx, actor, wanted)
    begun_by, secret = _UNCONFIRMED.get(tx, name) or ("", "")
    if begun_by != actor.label:
        raise refused("not_found.enrolment", "That enrolment has expired. Start again.")
    authenticators.enrol(tx, name, secret, wanted.otp or "")
    forget(tx, name)
    tx.log("authenticator_enrolled", actor, name=name)
    access_news.announce(tx, ctx, "enrolled", name)
    return Nothing()


def forget(tx: Tx, name: str) -> None:
    _UNCONFIRMED.delete(tx, name)
    _INVITED.delete(tx, name)


async def own(ctx: Context, actor: Actor, _: Nothing) -> Authenticator:
    """Whether you have an authenticator, and whether you are invited to enrol one."""
    invited = await _INVITED.read(ctx.db, actor.name)
    return Authenticator(
        actor.name in await tokens.holders(ctx, "authenticator"),
        bool(invited and invited == actor.token_hash),
    )
