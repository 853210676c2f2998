"""What would become of a call if an agent made it now."""

import os
from functools import partial

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.core.verdict import Verdict
from nodgate.protocol.panel import Tried, TryCall
from nodgate.protocol.requests import Ask
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import submission
from nodgate.service.threads import judged_off_loop
from nodgate.store.transaction import Tx


async def rehearse(ctx: Context, actor: Actor, agent_id: str, ask: Ask) -> tuple[Verdict, Request]:
    """The policy's verdict, and the request as it would begin. Nothing is stored."""
    work = partial(
        submission.judge, ctx.policy, agent_id, await agents.name_of(ctx, agent_id), ask, now=ctx.db.now()
    )
    call = await judged_off_loop(ask, work)
    return call.verdict, await ctx.write(_draft, actor, agent_id, call)


def _draft(tx: Tx, ctx: Context, actor: Actor, agent_id: str, call: submission.Judged) -> Request:
    agent = agents.load(tx, agent_id)
    _, ruling = submission.rule(tx, ctx, agent, call)
    return replace(submission.draft(tx, ctx, agent, call, ruling), status=ruling.status, cause=ruling.cause)


def _as_agents_write(folder: str | None) -> str | None:
    """Grants and rules know a folder by its full path."""
    return folder and os.path.normpath(os.path.expanduser(folder))


async def try_call(ctx: Context, actor: Actor, wanted: TryCall) -> Tried:
    """What would become of a call, given the agent's level, its grants and a pause. Nothing is asked."""
    agent_id = await agents.id_of(ctx, wanted.agent)
    cwd, project = _as_agents_write(wanted.cwd), _as_agents_write(wanted.project)
    ask = Ask(wanted.tool, wanted.arguments, session_id=wanted.session_id, cwd=cwd, project=project)
    verdict, draft = await rehearse(ctx, actor, agent_id, ask)
    return Tried(
        draft.status,
        draft.cause,
        draft.risk_level,
        draft.entry,
        draft.why,
        draft.tightened,
        verdict.quorums,
        verdict.effect,
        verdict.does,
    )
