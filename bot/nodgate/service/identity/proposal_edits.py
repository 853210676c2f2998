"""Approving a proposal with changes. As with a call, a new request replaces it, since none ever changes."""

import asyncio

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.core.identity import unified_diff
from nodgate.core.request import Request
from nodgate.errors import refused
from nodgate.protocol.identity import EditProposal
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.identity import documents, snapshots
from nodgate.service.outbox import card_messages
from nodgate.service.requests import creation, ledger, voting
from nodgate.store.transaction import Tx


async def edit(ctx: Context, actor: Actor, change: EditProposal) -> Request:
    """Apply a proposal with another text. Gives the request that replaces it."""
    proposal = await ledger.read_detail(ctx.db, await ledger.current(ctx.db, actor, change.id))
    if proposal.kind != "identity" or proposal.pruned:
        raise refused("wrong_kind.proposal", "This is not a proposal for a document.")
    proposed = proposal.arguments
    old = (await snapshots.read(ctx.db, proposal.agent_id, proposed["base"]))[proposed["document"]]
    if change.text in (old, proposed["text"]):
        raise refused(
            "invalid_request.same_text",
            "That is the proposed text, or the present one. Approve or reject the proposal instead.",
        )

    def prepare() -> creation.Content:
        arguments = proposed | {"diff": unified_diff(old, change.text), "text": change.text}
        return creation.content(proposal.agent_id, proposal.tool, arguments, reason=proposal.reason)

    return await ctx.write(_replace, actor, proposal.id, await asyncio.to_thread(prepare))


def _replace(tx: Tx, ctx: Context, actor: Actor, proposal_id: str, content: creation.Content) -> Request:
    proposal = voting.find_approvable(tx, ctx, actor, proposal_id)
    denied = voting.cast(tx, ctx, actor, proposal, False, None)
    edited = creation.draft(
        tx,
        agents.load_active(tx, proposal.agent_id),
        content,
        "identity",
        proposal.risk_level,
        documents.PROPOSAL_TIMEOUT,
        session_id=proposal.session_id,
        replaces=proposal.id,
    )
    edited = creation.ask_people(tx, ctx, actor, edited, content)
    card_messages.open_everywhere(tx, edited)
    voting.settle(tx, ctx, actor, replace(denied, cause="edited", replaced_by=edited.id), None)
    return voting.settle(tx, ctx, actor, voting.cast(tx, ctx, actor, edited, True, None), None)
