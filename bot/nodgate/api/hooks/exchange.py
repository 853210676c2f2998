"""One exchange with a hook. While people decide, the hook sends the same event again under the same key."""

import time
from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct, field

from nodgate.api.hooks import guards
from nodgate.api.hooks.events import Event, HookOptions
from nodgate.cards import catalogue
from nodgate.cards.escape import masked_start
from nodgate.cards.headline import folder_name
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.core.request_fields import Origin
from nodgate.disk import Answer
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.service.requests import hook_calls
from nodgate.service.sessions import presence, registry
from nodgate.text import secrets

T = TypeVar("T")

HOLD_SECONDS = 10
# Counted from the end of the hold, so a request ends within a minute of its hook.
ABANDON_SECONDS = 60 - HOLD_SECONDS


class StillWaiting(Exception):
    """The hook is to ask again."""


def _mark(event: Event) -> str:
    """Starts the retry key of the event's request, so that a later event can find those of one kind."""
    if event.moment == "stopped":
        return hook_calls.STOP
    if event.moment != "prompt":
        return hook_calls.SUBAGENT_CALL if event.subagent else hook_calls.CALL
    mark = hook_calls.SUBAGENT_PROMPT if event.subagent else hook_calls.PROMPT
    return mark + hook_calls.MIDWAY if guards.prompted_host(event) else mark


class Exchange(Struct, frozen=True):
    ctx: Context
    actor: Actor
    options: HookOptions
    event: Event
    file_facts: dict[str, Answer]
    session: registry.Entry | None
    began: float = field(default_factory=time.monotonic)

    @property
    def forwarded(self) -> bool:
        return self.event.moment == "prompt"

    async def is_away(self) -> bool:
        return (await presence.read(self.ctx.db)).is_away(self.actor.name)

    def words(self, key: str, **fields: object) -> str:
        return catalogue.shipped(self.ctx.settings.notification.language, "hooks").words[key].format(**fields)

    async def perform(self, operation: str, gives: type[T], fields: Mapping[str, object]) -> T:
        result: T = await operations.call(self.ctx, self.actor, operation, fields)
        return result

    @property
    def origin(self) -> Origin:
        event, options = self.event, self.options
        origin = Origin(host=event.host.title)
        if project := options.repository or (event.project and folder_name(event.project)):
            origin["project"] = masked_start(project, 60)
        if options.branch:
            # Each part alone, since a mask spares what looks like a path.
            origin["branch"] = masked_start("/".join(map(secrets.mask, options.branch.split("/"))), 100)
        if event.subagent:
            origin["subagent"] = masked_start(event.subagent, 60)
        if self.session and "task" in self.session.origin and self.ctx.settings.notification.show_task:
            origin["task"] = self.session.origin["task"]
        return origin

    def _retry_key(self, number: int) -> str:
        return f"{_mark(self.event)}{self.options.key}:{number}"

    async def opened(self, number: int = 0) -> Request | None:
        """What an earlier exchange has submitted."""
        return await hook_calls.opened(self.ctx, self.actor, self._retry_key(number))

    async def open(self, operation: str, number: int = 0, **fields: object) -> Request:
        """Submit the event's call or one of its questions, or join it if an earlier exchange has."""
        # Only the first question has a delay. A background subagent's dialog shows only after our answer.
        delayed = self.forwarded and not (number or self.event.subagent)
        fields |= {
            "retry_key": self._retry_key(number),
            "session_id": self.event.session_id,
            "forwarded": self.forwarded,
            "origin": self.origin,
            "delay": self.options.delay if delayed else 0,
            "lease": ABANDON_SECONDS + HOLD_SECONDS,
        }
        return await self.perform(operation, Request, fields)

    async def ended(self, request_id: str) -> Request:
        """Raises StillWaiting, unless it ends during this exchange or the hook's time runs out."""
        elapsed = time.monotonic() - self.began
        longest = HOLD_SECONDS if self.options.hold else 0
        seconds = max(0, min(self.options.left, longest) - elapsed)
        request = await self.perform(
            "wait", Request, {"id": request_id, "seconds": seconds, "lease": ABANDON_SECONDS}
        )
        if request.status == "pending":
            if self.options.left > longest:
                raise StillWaiting
            request = await self.ctx.write(hook_calls.give_up, self.actor, request.id)
        return request
