"""The start and end of a coding agent's turn. While the person is away, a stop is held for their reply."""

import hashlib
import re
from typing import Any

from msgspec.structs import replace

from nodgate.api.hooks.exchange import HOLD_SECONDS, Exchange, StillWaiting
from nodgate.cards.escape import masked_start
from nodgate.protocol.hosts import GEMINI
from nodgate.protocol.sessions import Activity
from nodgate.service.requests import hook_calls
from nodgate.service.sessions import presence, registry
from nodgate.text import secrets

_TASK_LENGTH = 100
_LAST_WORDS_LENGTH = 1200
_QUESTION_AT_THE_END = re.compile(r"[?？][^?？]{0,300}\Z")


async def _record(exchange: Exchange, activity: Activity, **changes: Any) -> None:
    ctx, actor, origin = exchange.ctx, exchange.actor, exchange.origin
    origin.pop("subagent", None)
    fresh: dict[str, Any] = {"origin": origin, "activity": activity, "notice": "", "instruction": ""}
    entry = replace(exchange.session or registry.Entry(actor.name), **fresh | changes)
    await ctx.write(registry.record, actor, exchange.event.session_id, entry, exchange.options.delay)


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.strip().encode(errors="replace")).hexdigest()[:16]


async def _close(exchange: Exchange, *marks: str, why: str = "answered_locally") -> None:
    if session := exchange.event.session_id:
        await hook_calls.close_waiting(exchange.ctx, exchange.actor, session, exchange.words(why), *marks)


async def working(exchange: Exchange) -> None:
    """The agent makes a call. Most often that is known, and nothing is written."""
    session, event = exchange.session, exchange.event
    if event.session_id and (not session or (session.activity != "working" and not event.subagent)):
        await _record(exchange, "working")


async def _at_the_desk(exchange: Exchange) -> None:
    if (await presence.read(exchange.ctx.db)).is_away(exchange.actor.name):
        await exchange.ctx.write(presence.at_the_desk, exchange.actor)


async def _typed(exchange: Exchange) -> None:
    event, origin, session = exchange.event, exchange.origin, exchange.session
    is_ours = session and session.instruction == _digest(event.prompt)
    if is_ours or (event.by_machine and not event.scripted):
        return await _record(exchange, "working")
    if exchange.ctx.settings.notification.show_task:
        origin["task"] = " ".join(masked_start(event.prompt.strip(), _TASK_LENGTH).split())
    if not event.scripted:
        # No event reports a prompt that was refused at the terminal, but by now none is open.
        await _close(exchange, hook_calls.PROMPT, hook_calls.STOP)
        await _at_the_desk(exchange)
    return await _record(exchange, "working", origin=origin, scripted=event.scripted, answered=0)


async def _end_turn(exchange: Exchange, *marks: str, why: str = "answered_locally") -> None:
    await _close(exchange, hook_calls.PROMPT, *marks, why=why)
    if session := exchange.event.session_id:
        await exchange.ctx.write(hook_calls.end_turn, exchange.actor, session)


def _last_words(exchange: Exchange) -> str:
    """The end, where an agent puts its question."""
    start = exchange.session.answered if exchange.session and exchange.event.host is GEMINI else 0
    words = secrets.mask(
        exchange.event.last_words[start:][-50_000:].encode(errors="replace").decode()
    ).strip()
    words = words.replace(
        secrets.MASK, "[secret]"
    )  # In an agent's text, a card takes our mask for a forgery.
    return words if len(words) <= _LAST_WORDS_LENGTH else "…" + words[-_LAST_WORDS_LENGTH:]


def _notice(exchange: Exchange, key: str, **fields: object) -> str:
    project = exchange.origin.get("project", "?")
    return exchange.words(key, host=exchange.event.host.title, project=project, **fields)


async def _may_hold(exchange: Exchange) -> bool:
    ctx, session = exchange.ctx, exchange.session
    return (
        exchange.options.wait > HOLD_SECONDS
        and ctx.settings.approval.enabled
        and not (session and session.scripted)
        and (await presence.read(ctx.db)).is_away(exchange.actor.name)
    )


async def _stopped(exchange: Exchange) -> str | None:
    event, words, go_on = exchange.event, _last_words(exchange), exchange.words("go_on")
    activity: Activity = "background" if event.background_tasks else "stopped"
    if not (request := await exchange.opened()):
        await _end_turn(exchange)
        # A task that ends will wake the agent. But a dev server never ends, so a question is passed on.
        if event.background_tasks and not _QUESTION_AT_THE_END.search(words[-400:]):
            await _record(exchange, activity)
            return None
        if not await _may_hold(exchange):
            notice = _notice(exchange, "asks" if event.background_tasks else "stopped")
            await _record(exchange, activity, notice=f"{notice}\n{words}".strip())
            return None
        await _record(exchange, activity)
        text, timeout = words or exchange.words("no_words"), exchange.options.wait
        await exchange.open("question", text=text, choices=[go_on], timeout=timeout, stopped=True)
        raise StillWaiting  # At once, since only a hook that knows it is held waits through a restart.
    if (answer := (await exchange.ended(request.id)).answer) is None:
        return None
    instruction = f"The user is away from the terminal, and replies from their phone:\n{answer}".strip()
    await _record(exchange, "working", instruction=_digest(instruction), answered=len(event.last_words))
    return instruction


async def follow(exchange: Exchange) -> str | None:
    """Gives the agent's next instruction, if a person has sent one. Raises StillWaiting."""
    event, own = exchange.event, (hook_calls.CALL, hook_calls.STOP)
    match event.moment:
        case _ if event.subagent:
            pass
        case "typed":
            await _typed(exchange)
        case "stopped":
            return await _stopped(exchange)
        case "failed":
            await _end_turn(exchange)
            notice = _notice(exchange, "failed", error=masked_start(str(event.error), 300))
            await _record(exchange, "failed", notice=notice)
        case "interrupted":
            await _end_turn(exchange, *own, why="interrupted")
            if not event.by_machine:
                await _at_the_desk(exchange)
            await _record(exchange, "stopped")
        case "ended":
            subagents = (hook_calls.SUBAGENT_PROMPT, hook_calls.SUBAGENT_CALL)
            await _close(exchange, hook_calls.PROMPT, *own, *subagents, why="session_ended")
            await exchange.ctx.write(registry.forget, exchange.actor, event.session_id)
    return None
