"""Tokens. The database holds only their hashes."""

import hmac
import secrets
from hashlib import sha256
from typing import Literal

from nodgate.core.actor import Actor, Role
from nodgate.service.context import TOKEN_HOLDER, Context, unauthenticated
from nodgate.store.transaction import Tx

PREFIX = "nodgate_"

Anchor = Literal["chat_link", "approver_invitation", "auditor_invitation", "authenticator"]
"""A row for which no token exists. What rests on it is revoked as a token is, and no restore revives it."""


def new_token() -> str:
    return PREFIX + secrets.token_hex(24)


def derived(parent: str, salt: str) -> str:
    """A token that the holder of `parent` can be given again, though it is stored nowhere."""
    # The parent is the message: HMAC would replace a long key with its SHA-256, which the database holds.
    return PREFIX + hmac.digest(salt.encode(), parent.encode(errors="replace"), "sha256")[:24].hex()


def hashed(token: str) -> str:
    return sha256(token.encode(errors="replace")).hexdigest()


def revoke(tx: Tx, role: Role | Anchor, name: str) -> bool:
    """False if they held none."""
    revoked = tx.execute(
        "DELETE FROM tokens WHERE role = :role AND name = :name RETURNING hash", role=role, name=name
    )
    for (token_hash,) in revoked:
        tx.loaded.pop(token_hash, None)
        tx.revoked.append(token_hash)
    return bool(revoked)


def issue(tx: Tx, actor: Actor, role: Role, name: str, token: str) -> None:
    """Replaces any earlier token of the same holder."""
    revoke(tx, role, name)
    add(tx, actor, role, name, token)


def add(tx: Tx, actor: Actor, role: Role, name: str, token: str) -> None:
    """Beside any that other nodes have for the same holder."""
    sql = "INSERT INTO tokens VALUES (:hash, :role, :name) ON CONFLICT DO NOTHING RETURNING 1"
    if tx.execute(sql, hash=hashed(token), role=role, name=name):
        tx.log("token_issued", actor, role=role, name=name)


def anchor(tx: Tx, kind: Anchor, name: str) -> str:
    """The hash of that person's anchor, which is made if they have none."""
    sql = "SELECT hash FROM tokens WHERE role = :role AND name = :name"
    if not (found := tx.value(sql, role=kind, name=name)):
        found = secrets.token_hex(32)
        tx.execute("INSERT INTO tokens VALUES (:hash, :role, :name)", hash=found, role=kind, name=name)
    return str(found)


async def holders(ctx: Context, role: Role | Anchor) -> set[str]:
    return {name for (name,) in await ctx.db.read("SELECT name FROM tokens WHERE role = :role", role=role)}


async def authenticate(ctx: Context, token: str) -> Actor:
    token_hash = hashed(token)
    if token_hash not in ctx.known_tokens:
        if not (rows := await ctx.db.lookup(TOKEN_HOLDER, hash=token_hash)):
            raise unauthenticated()
        ctx.known_tokens[token_hash] = Actor(rows[0][0], rows[0][1], token_hash=token_hash)
    return ctx.known_tokens[token_hash]


async def require_valid(ctx: Context, actor: Actor) -> None:
    if actor.token_hash and not await ctx.db.lookup(TOKEN_HOLDER, hash=actor.token_hash):
        raise unauthenticated()
    ctx.require_listed(actor)
