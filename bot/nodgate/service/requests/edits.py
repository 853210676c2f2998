"""Approving with changes: the original is denied, and the changed call goes through the policy anew."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from nodgate.core import autonomy, lifecycle
from nodgate.core.actor import Actor
from nodgate.core.request import Request, highest
from nodgate.errors import NodgateError, refused
from nodgate.protocol.requests import Ask, Edit
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages
from nodgate.service.requests import creation, ledger, submission, voting
from nodgate.service.threads import judged_off_loop
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

_NOTE_ROOM = 60_000


class Draft(Struct):
    """A change that was typed in a chat, and is not confirmed yet."""

    id: str
    arguments: dict[str, object]
    by: str


DRAFT = Record("edit", Draft)


async def edit(ctx: Context, actor: Actor, change: Edit) -> Request:
    """Approve with other arguments. Gives the new request, or the original if its caller takes no edits."""
    original = await ledger.read_detail(ctx.db, await ledger.current(ctx.db, actor, change.id))
    if original.kind != "call":
        raise refused("wrong_kind.edit", "Only a call can be changed.")
    text = jsonvalue.dumps(change.arguments)
    if "⟦secret" in text and "⟦secret" not in jsonvalue.dumps(original.arguments):
        raise refused(
            "invalid_request.mask",
            "The change holds a mask in place of a secret. Leave that argument as it is.",
        )
    ask = Ask(
        tool=original.tool,
        arguments=change.arguments,
        reason=original.reason,
        session_id=original.session_id,
        cwd=original.cwd,
        context_summary=original.context_summary,
        context=original.context,
        on_behalf_of=original.on_behalf_of,
        accept_edits=True,
        has_rollback=original.has_rollback,
        lifts=original.lifts,
        project=original.project,
        origin=original.origin,
        hides_arguments=original.hides_arguments,
        will_report=original.will_report,
    )
    call = await judged_off_loop(
        ask,
        partial(
            submission.judge,
            ctx.policy,
            original.agent_id,
            original.agent,
            ask,
            original.caller_checks_files,
            ctx.db.now(),
        ),
    )
    if call.content.digest == original.digest:
        raise refused(
            "invalid_request.unchanged", "The arguments are unchanged. Approve the request instead."
        )
    return await ctx.write(_edit, actor, original.id, call)


def _edit(tx: Tx, ctx: Context, actor: Actor, request_id: str, call: submission.Judged) -> Request:
    original = voting.find_approvable(tx, ctx, actor, request_id)
    note = f"Not approved as it is. Call it with these arguments instead: {call.content.arguments}"
    if len(note) > _NOTE_ROOM and not original.accept_edits:
        raise refused("too_large.edit", "This caller gets a change only as a note, and this one is too long.")
    # An edit ends the original, so it takes the right to say both yes and no to it.
    if not any(vote.approve and vote.approver == actor.name for vote in original.votes):
        voting.cast(tx, ctx, actor, original, True, None)
    denied = voting.cast(tx, ctx, actor, original, False, note[:_NOTE_ROOM])
    if denied.status == "pending":
        raise refused(
            "not_eligible.no_veto", "This chain gives nobody a veto, so nobody can change its requests."
        )
    denied = replace(denied, cause="edited")
    if not original.accept_edits:
        return voting.settle(tx, ctx, actor, denied, None)

    successor = _successor(tx, ctx, actor, original, call)
    voting.settle(tx, ctx, actor, replace(denied, replaced_by=successor.id), None)
    # Confirming the change is a vote for it, unless it has made the call critical, or it takes a code.
    if successor.second_factor:
        return successor
    if successor.status != "pending" or (successor.needs_confirmation and not original.needs_confirmation):
        return successor
    try:
        voted = voting.cast(tx, ctx, actor, successor, True, None)
    except NodgateError:
        return successor
    return voting.settle(tx, ctx, actor, voted, None)


def _successor(tx: Tx, ctx: Context, actor: Actor, original: Request, call: submission.Judged) -> Request:
    """It always asks, with at least the original's risk, chains and second factor."""
    agent = agents.load_active(tx, original.agent_id)
    verdict = replace(
        call.verdict,
        action="deny" if call.verdict.action == "deny" else "ask",
        risk=highest(call.verdict.risk, original.risk_level),
        quorums=tuple(dict.fromkeys(original.quorums + call.verdict.quorums)),
        timeout=(original.deadline_at - original.created_at) / 1000,
        second_factor=original.second_factor or call.verdict.second_factor,
        approves_on_timeout=False,
        grantable=False,
    )
    call = replace(call, verdict=verdict)
    standing = submission.standing_of(tx, ctx, agent, call)
    ruling = autonomy.rule(verdict, standing)
    request = replace(
        submission.draft(tx, ctx, agent, call, ruling), replaces=original.id, keyed=original.keyed
    )
    if ruling.status == "denied":
        request = lifecycle.decide(request, "denied", ruling.cause or "", tx.now)
        ledger.insert(tx, actor, request, None, call.content.arguments, call.content.context)
        return request
    request = submission.with_terms(tx, request, call, standing, ruling)
    request = replace(request, unreported_since=request.unreported_since or original.unreported_since)
    abandon_after = original.abandon_at and max(60, (original.abandon_at - tx.now) / 1000)
    request = creation.ask_people(tx, ctx, actor, request, call.content, abandon_after=abandon_after)
    # Those who edited see what became of it, even if their own vote ends it before its card is sent.
    card_messages.open_everywhere(tx, request)
    return request
