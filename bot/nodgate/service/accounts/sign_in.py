"""Signing in to the web panel. A session acts as whoever made its link, for as long as their token holds."""

import secrets
from typing import NamedTuple

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.errors import NodgateError, refused
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import tokens
from nodgate.service.context import Context
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

LINK_LIFE = 5 * 60_000
SESSION_LIFE = 7 * 24 * 3600_000

# Each by the hash of its secret. A session also holds the hash of its key.
_LINK = Record("link", Actor)
_SESSION = Record("session", tuple[Actor, str])


class Session(NamedTuple):
    cookie: str
    key: str
    """Needed besides the cookie for every change, since an address may be pasted or logged."""


def _signed_out() -> NodgateError:
    return refused("unauthenticated.session", "Sign in with a new link from `nodgate web`.")


def new_link(tx: Tx, ctx: Context, actor: Actor, _: Nothing) -> SignInLink:
    """A code that signs one browser in to the web panel as you, within five minutes."""
    code = secrets.token_urlsafe(32)
    holder = replace(actor, channel="web", address=None)
    _LINK.put(tx, tokens.hashed(code), value=holder, expires_at=tx.now + LINK_LIFE)
    return SignInLink(code, tx.now + LINK_LIFE, ctx.settings.server.public_url)


async def redeem(ctx: Context, code: str) -> Session:
    # Read first, so that a stranger's guesses never reach the writer.
    if not (holder := await _LINK.read(ctx.db, tokens.hashed(code))):
        raise _signed_out()
    return await ctx.write(_redeem, holder, code)


def _redeem(tx: Tx, ctx: Context, actor: Actor, code: str) -> Session:
    if not _LINK.get(tx, tokens.hashed(code)):
        raise _signed_out()
    _LINK.delete(tx, tokens.hashed(code))
    session = Session(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
    stored = actor, tokens.hashed(session.key)
    _SESSION.put(tx, tokens.hashed(session.cookie), value=stored, expires_at=tx.now + SESSION_LIFE)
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
