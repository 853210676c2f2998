"""The people who may only read. Each is known by a token or an invitation, and is not in the config."""

from nodgate.config.load import APPROVER_NAME, RESERVED_NAMES
from nodgate.core.actor import Actor
from nodgate.errors import refused
from nodgate.protocol.accounts import Credential, Named
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import access_news, sign_in, tokens
from nodgate.service.context import Context
from nodgate.store.transaction import Tx


def _admit(tx: Tx, ctx: Context, name: str) -> None:
    if not APPROVER_NAME.fullmatch(name) or name.lower() in RESERVED_NAMES:
        raise refused(
            "invalid_request.auditor_name",
            "An auditor's name is one word of up to 32 letters, and not {names}.",
            names=RESERVED_NAMES,
        )
    access_news.announce(tx, ctx, "auditor_admitted", name)


def token(tx: Tx, ctx: Context, actor: Actor, named: Named) -> Credential:
    """Issue a token that reads, with secrets masked, and changes nothing. It replaces that auditor's last."""
    _admit(tx, ctx, named.name)
    tokens.issue(tx, actor, "auditor", named.name, issued := tokens.new_token())
    return Credential(named.name, named.name, issued)


def invite(tx: Tx, ctx: Context, actor: Actor, named: Named) -> SignInLink:
    """A link that signs one browser in as an auditor."""
    _admit(tx, ctx, named.name)
    return sign_in.invitation(tx, ctx, actor, "auditor", named.name)


def remove(tx: Tx, ctx: Context, actor: Actor, named: Named) -> Nothing:
    """End an auditor's token, link and sessions."""
    had_token = tokens.revoke(tx, "auditor", named.name)
    if not (tokens.revoke(tx, "auditor_invitation", named.name) or had_token):
        raise refused("not_found.auditor", "No auditor has that name. `nodgate audit auditors` lists them.")
    tx.log("token_revoked", actor, role="auditor", name=named.name)
    return Nothing()


async def everyone(ctx: Context, actor: Actor, _: Nothing) -> list[str]:
    """The names of the auditors."""
    return sorted(await tokens.holders(ctx, "auditor") | await tokens.holders(ctx, "auditor_invitation"))
