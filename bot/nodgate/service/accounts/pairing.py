"""Learning a person's or a group's ID in a chat, from a one-time code that they send to the running bot."""

import secrets

import msgspec

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Candidate, Pairing
from nodgate.protocol.wire import Nothing, Ref
from nodgate.service import facts
from nodgate.service.context import Context
from nodgate.store.transaction import Tx

LIFE = 10 * 60_000
MOST_CANDIDATES = 20


def begin(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> Pairing:
    """Make a code for `/start`. Sending it gives nobody any right: the operator then edits the config."""
    pairing = Pairing(secrets.token_hex(12), tx.now + LIFE)
    facts.put(tx, f"pairing:{pairing.code}", pairing, pairing.expires_at)
    return pairing


def apply(tx: Tx, code: str, candidate: Candidate) -> bool:
    stored = facts.get(tx, f"pairing:{code}")
    if not stored:
        return False
    pairing = msgspec.convert(stored, Pairing)
    if candidate not in pairing.candidates and len(pairing.candidates) < MOST_CANDIDATES:
        pairing.candidates.append(candidate)
        facts.put(tx, f"pairing:{code}", pairing, pairing.expires_at)
    return True


async def look(ctx: Context, actor: Actor, which: Ref) -> Pairing:
    """Who has sent the code so far."""
    stored = await facts.read(ctx.db, f"pairing:{which.id}")
    if not stored:
        raise NodgateError("not_found", "The pairing code has expired. Start again.")
    return msgspec.convert(stored, Pairing)


def end(tx: Tx, ctx: Context, actor: Actor, which: Ref) -> Nothing:
    """Make the code useless."""
    facts.forget(tx, f"pairing:{which.id}")
    return Nothing()
