"""The end of a coding agent's turn. While the person is away, it is held for their reply."""

import re

from nodgate.api.hooks import prose, turns
from nodgate.api.hooks.exchange import HOLD_SECONDS, Exchange, StillWaiting
from nodgate.protocol.hosts import GEMINI
from nodgate.protocol.sessions import Activity
from nodgate.service.requests import hook_calls
from nodgate.service.sessions import replies

_QUESTION_AT_THE_END = re.compile(r"[?？][^?？]{0,300}\Z")


async def stopped(exchange: Exchange) -> str | None:
    """Gives the agent's next instruction, if a person has sent one. Raises StillWaiting."""
    if not (held := await exchange.opened()):
        if await _begin(exchange):
            raise StillWaiting  # At once, since only a hook that knows it is held waits through a restart.
        return None
    if (answer := (await exchange.ended(held.id)).answer) is None:
        return None
    instruction = f"The user is away from the terminal, and replies from their phone:\n{answer}".strip()
    answered = len(exchange.event.last_words)
    await turns.record(exchange, "working", instruction=turns.digest(instruction), answered=answered)
    await exchange.ctx.write(replies.delivered, exchange.actor, held.id)
    return instruction


async def _begin(exchange: Exchange) -> bool:
    """Whether the stop is held."""
    words, is_busy = _last_words(exchange), exchange.event.background_tasks > 0
    activity: Activity = "background" if is_busy else "stopped"
    await turns.end(exchange)
    # A task that ends will wake the agent. But a dev server never ends, so a question is passed on.
    if is_busy and not _QUESTION_AT_THE_END.search(words[-400:]):
        await turns.record(exchange, activity)
        return False
    if why := await _why_not_held(exchange):
        await turns.tell(exchange, activity, "asks" if is_busy else why, words)
        return False
    await turns.record(exchange, activity)
    text, choices = words or exchange.words("no_words"), [exchange.words("go_on")]
    await exchange.open("question", text=text, choices=choices, timeout=exchange.options.wait, stopped=True)
    if not await exchange.is_away():  # They have come back meanwhile.
        await turns.close_cards(exchange, "back", hook_calls.STOP)
    return True


async def _why_not_held(exchange: Exchange) -> str | None:
    """As the key of the notice to send instead."""
    if exchange.event.scripted or (exchange.session and exchange.session.scripted):
        return "finished"
    if not exchange.ctx.settings.approval.enabled:
        return "stopped"
    if exchange.options.wait <= HOLD_SECONDS:
        return "stopped_brief_hook"
    return None if await exchange.is_away() else "stopped_at_the_desk"


def _last_words(exchange: Exchange) -> str:
    words, session = exchange.event.last_words, exchange.session
    return prose.last_words(words[session.answered :] if session and exchange.event.host is GEMINI else words)
