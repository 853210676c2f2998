"""Signing in to the web panel. A session acts as whoever made its link, for as long as their token holds."""

import secrets
from typing import Literal, NamedTuple

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError, refused
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import tokens
from nodgate.service.context import TOKEN_HOLDER, Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

LINK_LIFE = 5 * 60_000
SESSION_LIFE = 7 * 24 * 3600_000
INVITATION_LIFE = 24 * 3600_000
# Whoever was invited may have no way to fetch another link.
INVITED_SESSION_LIFE = 90 * 24 * 3600_000

_INVITATIONS: dict[str, tokens.Anchor] = {"approver": "approver_invitation", "auditor": "auditor_invitation"}

# Each by the hash of its secret. A session also holds the hash of its key.
_LINK = Record("link", Actor)
_SESSION = Record("session", tuple[Actor, str])


class Session(NamedTuple):
    cookie: str
    key: str
    """Needed besides the cookie for every change, since an address may be pasted or logged."""
    life: int = SESSION_LIFE


def _signed_out() -> NodgateError:
    return refused("unauthenticated.session", "Sign in with a new link from `nodgate web`.")


def new_link(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> SignInLink:
    """A code that signs one browser in to the web panel as you, within five minutes."""
    if actor.address is not None:
        actor = replace(actor, token_hash=tokens.anchor(tx, "chat_link", actor.name), from_chat=True)
    return _link(tx, ctx, actor, LINK_LIFE)


def invitation(
    tx: Tx, ctx: Context, actor: Actor, role: Literal["approver", "auditor"], name: str
) -> SignInLink:
    """It ends that person's earlier invitation, with its session."""
    tokens.revoke(tx, _INVITATIONS[role], name)
    tx.log("invited", actor, role=role, name=name)
    guest = Actor(role, name, token_hash=tokens.anchor(tx, _INVITATIONS[role], name))
    return _link(tx, ctx, guest, INVITATION_LIFE)


def _link(tx: Tx, ctx: Context, actor: Actor, life: int) -> SignInLink:
    code = secrets.token_hex(24)  # No chat takes any of it for markup.
    holder = replace(actor, channel="web", address=None, typed_at=None)
    _LINK.put(tx, tokens.hashed(code), value=holder, expires_at=tx.now + life)
    return SignInLink(code, tx.now + life, ctx.settings.server.public_url, ctx.may_approve(holder))


def end_chat_links(tx: Tx, ctx: Context, actor: Actor) -> None:
    """Signs out every browser that came in through this person's chat."""
    tokens.revoke(tx, "chat_link", actor.name)
    tx.log("signed_out", actor)


async def redeem(ctx: Context, code: str) -> Session:
    # Read first, so that a stranger's guesses never reach the writer.
    if not (holder := await _LINK.read(ctx.db, tokens.hashed(code))):
        raise _signed_out()
    return await ctx.write(_redeem, holder, code)


def _redeem(tx: Tx, ctx: Context, actor: Actor, code: str) -> Session:
    if not _LINK.take(tx, tokens.hashed(code)):
        raise _signed_out()
    invited = tx.value(TOKEN_HOLDER, hash=actor.token_hash or "") in _INVITATIONS.values()
    life = INVITED_SESSION_LIFE if invited else SESSION_LIFE
    session = Session(secrets.token_urlsafe(32), secrets.token_urlsafe(32), life)
    stored = actor, tokens.hashed(session.key)
    _SESSION.put(tx, tokens.hashed(session.cookie), value=stored, expires_at=tx.now + life)
    tx.log("signed_in", actor)
    return session


async def holder(ctx: Context, cookie: str, key: str | None = None) -> Actor:
    """Whose session it is. A key that is given must be the session's."""
    if not (session := await _SESSION.read(ctx.db, tokens.hashed(cookie))):
        raise _signed_out()
    actor, key_hash = session
    await tokens.require_valid(ctx, actor)
    if key is not None and not secrets.compare_digest(tokens.hashed(key), key_hash):
        raise refused(
            "forbidden.page_key", "This page lacks its key. Sign in with a new link from `nodgate web`."
        )
    return actor


def sign_everyone_out(tx: Tx) -> None:
    _LINK.delete_all(tx)
    _SESSION.delete_all(tx)


def sign_out(tx: Tx, ctx: Context, actor: Actor, cookie: str) -> None:
    _SESSION.delete(tx, tokens.hashed(cookie))
    tx.log("signed_out", actor)
