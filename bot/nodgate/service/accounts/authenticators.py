"""The second factor: checking time-based one-time passwords."""

import hmac
import re
import unicodedata

import pyotp
from msgspec import Struct
from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError, refused
from nodgate.service.accounts import access_news, tokens
from nodgate.service.context import TOKEN_HOLDER, Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

STEP = 30_000
MOST_MISSES = 5
FIRST_LOCKOUT = 15 * 60_000
_MOST_DOUBLINGS = 10


class _Enrolled(Struct, frozen=True):
    secret: str
    anchor: str
    used_step: int
    misses: int = 0
    locked_until: int = 0


_ENROLLED = Record("authenticator", _Enrolled)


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


def is_enrolled(tx: Tx, name: str) -> bool:
    return _load(tx, name) is not None


def enrol(tx: Tx, name: str, secret: str, first_otp: str) -> None:
    """In place of any other, which no restore then revives."""
    if (step := _step_of(secret, first_otp, tx.now)) is None:
        raise _wrong()
    forget(tx, name)
    _ENROLLED.put(tx, name, value=_Enrolled(secret, tokens.anchor(tx, "authenticator", name), step))


def forget(tx: Tx, name: str) -> None:
    tokens.revoke(tx, "authenticator", name)
    _ENROLLED.delete(tx, name)
