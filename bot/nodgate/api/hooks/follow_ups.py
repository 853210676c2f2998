"""The events that decide nothing: a call has run, the agent has stopped, the user has typed."""

from nodgate.api.hooks import outcomes, questions
from nodgate.api.hooks.dialects import changed_by
from nodgate.api.hooks.exchange import Exchange
from nodgate.cards import escape
from nodgate.core.request import Detail
from nodgate.protocol.requests import Report
from nodgate.service.outbox import stop_notices
from nodgate.service.requests import hook_calls
from nodgate.text import secrets

_MASKED_LENGTH = 20_000


def _excerpt(text: str, length: int) -> str:
    """Masked before it is cut, since half a secret is not recognised."""
    return escape.shorten(secrets.mask(text[:_MASKED_LENGTH].encode(errors="replace").decode()), length)


async def follow_up(exchange: Exchange) -> str | None:
    """Gives a note for the model, if there is one."""
    ctx, actor, event = exchange.ctx, exchange.actor, exchange.event
    note = exchange.words("answered_locally")
    if event.session_id and not event.by_subagent:
        await stop_notices.drop(ctx, actor, event.session_id)
        if event.moment != "after" and not event.by_machine:
            # No event reports a prompt that was refused at the terminal, but by now none is open.
            await hook_calls.close_prompts(ctx, actor, event.session_id, note)
        if event.moment == "stopped":  # Typing ends no turn: the user may type while a call runs.
            await ctx.write(hook_calls.end_turn, actor, event.session_id)
    if event.moment == "stopped":
        text = exchange.words("stopped", host=event.host.title, cwd=_excerpt(event.cwd or "?", 200))
        text = f"{text}\n{_excerpt(event.last_words, 1000)}".strip()
        await ctx.write(stop_notices.hold, actor, event.session_id, text, exchange.options.delay)
    if not event.session_id or event.moment != "after":
        return None
    if questions.is_interactive(event):
        await hook_calls.close_prompts(ctx, actor, event.session_id, note, tool="question")
    spellings = [event.arguments]
    if event.tool == "apply_patch":  # Codex trims a patch for its prompt, and not afterwards.
        spellings.append(event.arguments | {"command": str(event.arguments.get("command")).strip()})
    (outcome, why), edit_note = outcomes.read(event), None
    for call in await hook_calls.matching(ctx, actor, event.session_id, event.tool, spellings):
        await ctx.write(hook_calls.ran, actor, Report(call.id, outcome, _excerpt(why, 300) or None), note)
        if call.replaces:
            edit_note = changed_by(None, (await exchange.perform("get", Detail, {"id": call.id})).arguments)
    return edit_note
