"""What would become of a call if an agent made it now."""

from functools import partial

from nodgate.core.actor import Actor
from nodgate.core.autonomy import Ruling
from nodgate.protocol.panel import Tried, TryCall
from nodgate.protocol.requests import Ask
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.requests import submission
from nodgate.service.threads import judged_off_loop
from nodgate.store.transaction import Tx


async def try_call(ctx: Context, actor: Actor, wanted: TryCall) -> Tried:
    """What would become of a call, given the agent's level, its grants and a pause. Nothing is asked."""
    agent_id, ask = await agents.id_of(ctx, wanted.agent), Ask(wanted.tool, wanted.arguments, cwd=wanted.cwd)
    work = partial(submission.judge, ctx.policy, agent_id, await agents.name_of(ctx, agent_id), ask)
    call = await judged_off_loop(ctx.policy, ask, work)
    verdict, ruling = call.verdict, await ctx.write(_rule, actor, agent_id, call)
    return Tried(
        ruling.status,
        ruling.cause,
        ruling.risk,
        verdict.entry,
        verdict.why,
        ruling.tightened,
        verdict.quorums,
    )


def _rule(tx: Tx, ctx: Context, actor: Actor, agent_id: str, call: submission.Judged) -> Ruling:
    return submission.rule(tx, ctx, agents.load(tx, agent_id), call)[1]
