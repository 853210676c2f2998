"""A call has run: its outcome is recorded, and its card closed if it was answered at the terminal."""

from nodgate.api.hooks import outcomes, questions, turns
from nodgate.api.hooks.dialects import changed_by
from nodgate.api.hooks.exchange import Exchange
from nodgate.cards.escape import masked_start
from nodgate.core.request import Detail
from nodgate.protocol.requests import Report
from nodgate.service.requests import hook_calls


async def follow_up(exchange: Exchange) -> str | None:
    """Gives a note for the model, if there is one."""
    ctx, actor, event = exchange.ctx, exchange.actor, exchange.event
    if not event.session_id:
        return None
    await turns.working(exchange)
    note = exchange.words("answered_locally")
    if questions.is_interactive(event):
        await hook_calls.close_waiting(ctx, actor, event.session_id, note, hook_calls.PROMPT, tool="question")
    spellings = [event.arguments]
    if event.tool == "apply_patch":  # Codex trims a patch for its prompt, and not afterwards.
        spellings.append(event.arguments | {"command": str(event.arguments.get("command")).strip()})
    (outcome, why), edit_note = outcomes.read(event), None
    for call in await hook_calls.matching(ctx, actor, event.session_id, event.tool, spellings):
        await ctx.write(hook_calls.ran, actor, Report(call.id, outcome, masked_start(why, 300) or None), note)
        if call.replaces:
            edit_note = changed_by(None, (await exchange.perform("get", Detail, {"id": call.id})).arguments)
    return edit_note
