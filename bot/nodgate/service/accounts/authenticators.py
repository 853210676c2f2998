"""The second factor: time-based one-time passwords.

Neither a chat account nor the operator's token is enough to enrol one, or it would be no second factor.
"""

import hmac
import re
import unicodedata

import pyotp
from msgspec import Struct
from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError, refused
from nodgate.protocol.accounts import Authenticator, Enrol, Enrolment
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import access_news, handovers, tokens
from nodgate.service.context import TOKEN_HOLDER, Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

STEP = 30_000
MOST_MISSES = 5
FIRST_LOCKOUT = 15 * 60_000
_MOST_DOUBLINGS = 10
_TIME_TO_SCAN = 15 * 60_000


class _Enrolled(Struct, frozen=True):
    secret: str
    anchor: str
    used_step: int
    misses: int = 0
    locked_until: int = 0


_ENROLLED = Record("authenticator", _Enrolled)
# Who began it, and its secret.
_UNCONFIRMED = Record("enrolment", tuple[str, str])
# The anchor of the invitation whose browser may enrol.
_INVITED = Record("may_enrol", str)


def _load(tx: Tx, name: str) -> _Enrolled | None:
    found = _ENROLLED.get(tx, name)
    return found if found and tx.rows(TOKEN_HOLDER, hash=found.anchor) else None


def _step_of(secret: str, otp: str, now: int) -> int | None:
    """A step to either side counts too, for a phone's clock and for slow fingers."""
    typed, totp = re.sub(r"\s", "", unicodedata.normalize("NFKC", otp)).encode(), pyotp.TOTP(secret)
    steps = (now // STEP + drift for drift in (1, 0, -1))
    return next((n for n in steps if hmac.compare_digest(totp.generate_otp(n).encode(), typed)), None)


def _wrong() -> NodgateError:
    return refused("wrong_code.mismatch", "That is not the code that the authenticator shows now.")


def require_code(tx: Tx, name: str, otp: str | None) -> _Enrolled:
    """Refuses unless a code is given, and could be checked."""
    if not (enrolled := _load(tx, name)):
        raise refused(
            "code_needed.not_enrolled",
            "This takes an authenticator, and you have none. Ask the operator for "
            "`nodgate approver invite {name}`.",
            name=name,
        )
    if tx.now < enrolled.locked_until:
        minutes = -((tx.now - enrolled.locked_until) // 60_000)
        raise refused("locked_out", "Too many wrong codes. Try again in {minutes} min.", minutes=minutes)
    if not otp:
        raise refused("code_needed.missing", "This takes the six digits that your authenticator shows.")
    return enrolled


def use_code(tx: Tx, ctx: Context, actor: Actor, otp: str | None) -> None:
    enrolled = require_code(tx, actor.name, otp)
    if (step := _step_of(enrolled.secret, otp or "", tx.now)) is None:
        with tx.regardless():
            _count_miss(tx, ctx, actor, enrolled)
        raise _wrong()
    if step <= enrolled.used_step:
        raise refused("wrong_code.used", "That code has been used. Wait for the next one.")
    _ENROLLED.put(tx, actor.name, value=replace(enrolled, used_step=step, misses=0))


def _count_miss(tx: Tx, ctx: Context, actor: Actor, enrolled: _Enrolled) -> None:
    """Each lockout is twice the last, so that patient guessing gets nowhere."""
    missed = replace(enrolled, misses=enrolled.misses + 1)
    tx.log("code_missed", actor, channel=actor.channel)
    if missed.misses % MOST_MISSES == 0:
        doublings = min(missed.misses // MOST_MISSES - 1, _MOST_DOUBLINGS)
        missed = replace(missed, locked_until=tx.now + (FIRST_LOCKOUT << doublings))
        tx.log("locked_out", actor, until=missed.locked_until)
        access_news.announce(tx, ctx, "locked_out", actor.name)
    _ENROLLED.put(tx, actor.name, value=missed)


def spoil(tx: Tx, name: str, otp: str) -> None:
    """A code that stands in a chat must be of no use to whoever reads it, whatever became of its command."""
    if (enrolled := _load(tx, name)) and (step := _step_of(enrolled.secret, otp, tx.now)):
        _ENROLLED.put(tx, name, value=replace(enrolled, used_step=max(step, enrolled.used_step)))


def invite(tx: Tx, ctx: Context, name: str, anchor: str, until: int) -> None:
    """An invitation that the operator made alone cannot replace an authenticator."""
    if handovers.has_chat(ctx, name) or not _load(tx, name):
        _INVITED.put(tx, name, value=anchor, expires_at=until)


def _whose(ctx: Context, actor: Actor, wanted: Enrol) -> str:
    if actor.role == "approver" and wanted.name not in (None, actor.name):
        raise refused("forbidden.authenticator", "An approver enrols only their own authenticator.")
    return actor.name if actor.role == "approver" else listed(ctx, wanted.name or "")


def listed(ctx: Context, name: str) -> str:
    if name not in ctx.settings.approvers:
        known = ", ".join(ctx.settings.approvers) or "-"
        raise refused(
            "not_found.approver", "No approver has that name. The config lists: {known}.", known=known
        )
    return name


def _require_consent(tx: Tx, ctx: Context, actor: Actor, name: str) -> None:
    if handovers.has_chat(ctx, name) or not _load(tx, name):
        return handovers.require_own_tap(tx, ctx, actor, "authenticator", name)
    if not (others := [other for other in ctx.settings.approvers if other != name and _load(tx, other)]):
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
        use_code(tx, ctx, actor, wanted.otp)
    secret = pyotp.random_base32()
    _UNCONFIRMED.put(tx, name, value=(actor.label, secret), expires_at=tx.now + _TIME_TO_SCAN)
    return Enrolment(secret, pyotp.TOTP(secret).provisioning_uri(name, issuer_name="nodgate"))


def confirm(tx: Tx, ctx: Context, actor: Actor, wanted: Enrol) -> Nothing:
    """Finish an enrolment with the new authenticator's first code. It replaces any earlier one."""
    name = _whose(ctx, actor, wanted)
    begun_by, secret = _UNCONFIRMED.get(tx, name) or ("", "")
    if begun_by != actor.label:
        raise refused("not_found.enrolment", "That enrolment has expired. Start again.")
    if (step := _step_of(secret, wanted.otp or "", tx.now)) is None:
        raise _wrong()
    forget(tx, name)
    _ENROLLED.put(tx, name, value=_Enrolled(secret, tokens.anchor(tx, "authenticator", name), step))
    tx.log("authenticator_enrolled", actor, name=name)
    access_news.announce(tx, ctx, "enrolled", name)
    return Nothing()


def forget(tx: Tx, name: str) -> None:
    tokens.revoke(tx, "authenticator", name)
    for record in (_ENROLLED, _UNCONFIRMED, _INVITED):
        record.delete(tx, name)


async def own(ctx: Context, actor: Actor, _: Nothing) -> Authenticator:
    """Whether you have an authenticator, and whether you are invited to enrol one."""
    invited = await _INVITED.read(ctx.db, actor.name)
    return Authenticator(
        actor.name in await tokens.holders(ctx, "authenticator"),
        bool(invited and invited == actor.token_hash),
    )
