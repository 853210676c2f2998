"""One exchange with a hook. While people decide, the hook sends the same event again under the same key."""

import time
from collections.abc import Mapping
from typing import TypeVar

from msgspec import Struct, field

from nodgate.api.hooks import guards
from nodgate.api.hooks.events import Event, HookOptions
from nodgate.cards import catalogue
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.disk import Answer
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.service.requests import hook_calls

T = TypeVar("T")

HOLD_SECONDS = 10
# Counted from the end of the hold, so a request ends within a minute of its hook.
ABANDON_SECONDS = 60 - HOLD_SECONDS


class StillWaiting(Exception):
    """The hook is to ask again."""


class Exchange(Struct, frozen=True):
    ctx: Context
    actor: Actor
    options: HookOptions
    event: Event
    file_facts: dict[str, Answer]
    began: float = field(default_factory=time.monotonic)

    @property
    def forwarded(self) -> bool:
        return self.event.moment == "prompt"

    def words(self, key: str, **fields: str) -> str:
        return catalogue.shipped(self.ctx.settings.notification.language, "hooks").words[key].format(**fields)

    async def perform(self, operation: str, gives: type[T], fields: Mapping[str, object]) -> T:
        result: T = await operations.call(self.ctx, self.actor, operation, fields)
        return result

    async def open(self, operation: str, number: int = 0, **fields: object) -> Request:
        """Submit the event's call or one of its questions, or join it if an earlier exchange has."""
        prompt = hook_calls.SUBAGENT_PROMPT if self.event.by_subagent else hook_calls.PROMPT
        prompt += hook_calls.MIDWAY if guards.prompted_host(self.event) else ""
        fields |= {
            "retry_key": f"{prompt if self.forwarded else 'hook:'}{self.options.key}:{number}",
            "session_id": self.event.session_id,
            "forwarded": self.forwarded,
            "delay": self.options.delay if self.forwarded and not number else 0,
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
