"""Learning a person's or a group's ID in a chat, from a one-time code that they send to the running bot."""

import secrets

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Candidate, Pairing
from nodgate.protocol.wire import Nothing, Ref
from nodgate.service.context import Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

LIFE = 10 * 60_000
MOST_CANDIDATES = 20

PAIRING = Record("pairing", Pairing)


def begin(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> Pairing:
    """Make a code for `/start`. Sending it gives nobody any right: the operator then edits the config."""
    pairing = Pairing(secrets.token_hex(12), tx.now + LIFE)
    PAIRING.put(tx, pairing.code, value=pairing, expires_at=pairing.expires_at)
    return pairing


def apply(tx: Tx, code: str, candidate: Candidate) -> bool:
    if not (pairing := PAIRING.get(tx, code)):
        return False
    if candidate not in pairing.candidates and len(pairing.candidates) < MOST_CANDIDATES:
        pairing.candidates.append(candidate)
        PAIRING.put(tx, code, value=pairing, expires_at=pairing.expires_at)
    return True


async def read(ctx: Context, actor: Actor, which: Ref) -> Pairing:
    """Who has sent the code so far."""
    if not (pairing := await PAIRING.read(ctx.db, which.id)):
        raise NodgateError("not_found", "The pairing code has expired. Start again.")
    return pairing


def end(tx: Tx, ctx: Context, actor: Actor, which: Ref) -> Nothing:
    """Make the code useless."""
    PAIRING.delete(tx, which.id)
    return Nothing()
