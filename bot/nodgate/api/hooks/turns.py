"""Follows a coding agent's turn, so that its cards close, and we know what it does and who is at its desk."""

import hashlib
from typing import Any

from msgspec.structs import replace

from nodgate.api.hooks import prose
from nodgate.api.hooks.exchange import Exchange
from nodgate.cards.escape import masked_start
from nodgate.protocol.sessions import Activity
from nodgate.service.requests import hook_calls
from nodgate.service.requests.hook_calls import CALL, PROMPT, STOP, SUBAGENT_CALL, SUBAGENT_PROMPT
from nodgate.service.sessions import presence, registry


async def record(exchange: Exchange, activity: Activity, **changes: Any) -> None:
    actor, origin = exchange.actor, exchange.origin
    origin.pop("subagent", None)
    session = exchange.session or registry.Entry(actor.name)
    session = replace(session, origin=origin, activity=activity, notice="", instruction="")
    await exchange.ctx.write(
        registry.record, actor, exchange.event.session_id, replace(session, **changes), exchange.options.delay
    )


async def tell(exchange: Exchange, activity: Activity, key: str, words: str) -> None:
    """Records the activity, with a notice that quotes the agent's or the host's words."""
    project = exchange.origin.get("project", "?")
    heading = exchange.words(key, host=exchange.event.host.title, project=project)
    await record(exchange, activity, notice=f"{heading}\n{words}".strip())


def digest(prompt: str) -> str:
    return hashlib.sha256(prompt.strip().encode(errors="replace")).hexdigest()[:16]


async def close_cards(exchange: Exchange, why: str, *marks: str) -> None:
    if session := exchange.event.session_id:
        await hook_calls.close_waiting(exchange.ctx, exchange.actor, session, exchange.words(why), *marks)


async def end(exchange: Exchange, why: str = "answered_locally", *marks: str) -> None:
    await close_cards(exchange, why, PROMPT, *marks)
    if session := exchange.event.session_id:
        await exchange.ctx.write(hook_calls.end_turn, exchange.actor, session)


async def working(exchange: Exchange) -> None:
    """The agent makes a call. Most often that is known, and nothing is written."""
    session, event = exchange.session, exchange.event
    if event.session_id and (not session or (session.activity != "working" and not event.subagent)):
        await record(exchange, "working")


async def _at_the_desk(exchange: Exchange) -> None:
    event = exchange.event
    if not (event.by_machine or event.scripted) and await exchange.is_away():
        await exchange.ctx.write(presence.at_the_desk, exchange.actor)


async def typed(exchange: Exchange) -> None:
    event, origin, session = exchange.event, exchange.origin, exchange.session
    from_the_chat = session and session.instruction == digest(event.prompt)
    if from_the_chat or event.by_machine:
        return await record(exchange, "working")
    if exchange.ctx.settings.notification.show_task and (task := prose.task(event.prompt)):
        origin["task"] = task
    if not event.scripted:
        # No event reports a prompt that was refused at the terminal, but by now none is open.
        await close_cards(exchange, "answered_locally", PROMPT, STOP)
    await _at_the_desk(exchange)
    return await record(exchange, "working", origin=origin, scripted=event.scripted, answered=0)


async def blocked(exchange: Exchange) -> None:
    await tell(exchange, "blocked", "blocked", "")


async def failed(exchange: Exchange) -> None:
    await end(exchange)
    await tell(exchange, "failed", "failed", masked_start(str(exchange.event.error), 300))


async def interrupted(exchange: Exchange) -> None:
    await end(exchange, "interrupted", CALL, STOP)
    await _at_the_desk(exchange)
    await record(exchange, "stopped")


async def ended(exchange: Exchange) -> None:
    await close_cards(exchange, "session_ended", PROMPT, CALL, STOP, SUBAGENT_PROMPT, SUBAGENT_CALL)
    await exchange.ctx.write(registry.forget, exchange.actor, exchange.event.session_id)
