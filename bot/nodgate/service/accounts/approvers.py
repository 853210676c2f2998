"""The people who may decide, and what the operator hands them."""

import msgspec

from nodgate.core.actor import Actor
from nodgate.protocol.accounts import ApproverInfo, Credential, Named
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import access_news, authenticators, enrolment, handovers, sign_in, tokens
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.store.transaction import Tx


def token(tx: Tx, ctx: Context, actor: Actor, named: Named) -> Credential:
    """Issue a token that decides in an approver's name, in place of their last. With a chat, they consent."""
    name = handovers.listed(ctx, named.name)
    handovers.require_own_tap(tx, ctx, actor, "token", name)
    tokens.issue(tx, actor, "approver", name, issued := tokens.new_token())
    access_news.announce(tx, ctx, "token_issued", name)
    return Credential(name, name, issued)


def invite(tx: Tx, ctx: Context, actor: Actor, named: Named) -> SignInLink:
    """A link that signs one browser in as an approver, and lets it enrol their authenticator."""
    name = handovers.listed(ctx, named.name)
    handovers.require_own_tap(tx, ctx, actor, "invitation", name)
    link = sign_in.invitation(tx, ctx, actor, "approver", name)
    anchor = tokens.anchor(tx, "approver_invitation", name)
    enrolment.invite(tx, ctx, name, anchor, link.expires_at + handovers.LIFE)
    access_news.announce(tx, ctx, "invited", name)
    return link


def revoke_credentials(tx: Tx, actor: Actor, name: str) -> None:
    if tokens.revoke(tx, "approver", name):
        tx.log("token_revoked", actor, role="approver", name=name)
    tokens.revoke(tx, "approver_invitation", name)
    tokens.revoke(tx, "chat_link", name)
    authenticators.forget(tx, name)
    enrolment.forget(tx, name)
    handovers.forget(tx, name)


async def everyone(ctx: Context, actor: Actor, _: Nothing) -> list[ApproverInfo]:
    """The people who may decide."""
    holders, enrolled = await tokens.holders(ctx, "approver"), await tokens.holders(ctx, "authenticator")
    return [
        msgspec.convert(
            person.model_dump()
            | {"name": name, "has_token": name in holders, "has_authenticator": name in enrolled}
            | {"delegated_to": await routing.DELEGATE.read(ctx.db, name)}
            | {"accounts": ctx.settings.accounts_of(name)},
            ApproverInfo,
        )
        for name, person in ctx.settings.approvers.items()
    ]
