"""The events that decide nothing: a call has run, the agent has stopped, the user has typed."""

from nodgate.api.hooks import questions
from nodgate.api.hooks.dialects import changed_by
from nodgate.api.hooks.exchange import Exchange
from nodgate.cards import escape
from nodgate.core import secrets
from nodgate.desk import hook_calls, stop_notices

_MASKED_LENGTH = 20_000


def _excerpt(text: str, length: int) -> str:
    """Masked before it is cut, since half a secret is not recognised."""
    return escape.shorten(secrets.mask(text[:_MASKED_LENGTH].encode(errors="replace").decode()), length)


async def follow_up(exchange: Exchange) -> str | None:
    """Gives what the model should be told."""
    ctx, actor, event = exchange.ctx, exchange.actor, exchange.event
    note = exchange.say("answered_locally")
    if event.session_id and not event.by_subagent:
        await stop_notices.drop(ctx, actor, event.session_id)
    if event.session_id and event.moment != "after":
        # No event tells of a prompt that was refused at the terminal, but by now none is open.
        await hook_calls.close_prompts(ctx, actor, event.session_id, note)
    if event.moment == "stopped":
        text = exchange.say("stopped", host=event.host.title, cwd=_excerpt(event.cwd or "?", 200))
        text = f"{text}\n{_excerpt(event.last_words, 1000)}".strip()
        await ctx.write(stop_notices.hold, actor, event.session_id, text, exchange.terms.delay)
    if not event.session_id or event.moment != "after":
        return None
    if questions.is_interactive(event):
        await hook_calls.close_prompts(ctx, actor, event.session_id, note, tool="question")
    call = await hook_calls.latest(ctx, actor, event.session_id, event.tool, event.arguments)
    if call is None:
        return None
    if call.consumed_at is None:
        await ctx.write(hook_calls.close_prompt, actor, call.id, note)
        return None
    outcome = "succeeded" if event.failure is None else "failed"
    await exchange.perform("report", id=call.id, outcome=outcome, note=_excerpt(event.failure or "", 300))
    if call.replaces:
        return changed_by(None, (await exchange.perform("get", id=call.id)).arguments)
    return None
