"""What the service's operations work with."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from nodgate.config.settings import Settings
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.errors import NodgateError, refused
from nodgate.policy.engine import Policy
from nodgate.protocol.status import ChannelState
from nodgate.service.uptime import Uptime
from nodgate.service.waiters import Waiters
from nodgate.store.database import Database
from nodgate.store.transaction import Tx

P = ParamSpec("P")
T = TypeVar("T")

TOKEN_HOLDER = "SELECT role, name FROM tokens WHERE hash = :hash"


class Listener(Protocol):
    """A channel on which people answer."""

    @property
    def state(self) -> ChannelState: ...

    async def attended(self, request: Request) -> bool | None:
        """True if the card was shown for its whole time, and any answer would have been heard.

        False if it was shown, and an answer may have been lost. None if silence here proves nothing.
        """


def signature(operation: Callable[..., Any]) -> tuple[Any, Any]:
    """The types of an operation's input, which is its last parameter, and of its result."""
    *_, takes, gives = operation.__annotations__.values()
    return takes, gives


def unauthenticated() -> NodgateError:
    return refused(
        "unauthenticated.token",
        "The token is missing, wrong or revoked. `nodgate agent add NAME` issues one.",
    )


@dataclass
class Membership:
    """This process among those that share a PostgreSQL database."""

    name: str
    fault: str | None = None
    """Why its lease could not be renewed the last time."""


@dataclass
class Context:
    db: Database
    waiters: Waiters
    settings: Settings
    policy: Policy
    reload: Callable[[Actor], Awaitable[list[str]]]
    node: Membership | None = None
    url: str | None = None
    """Where this process listens."""
    uptime: Uptime = field(default_factory=Uptime)
    listeners: dict[str, Listener] = field(default_factory=dict)
    known_tokens: dict[str, Actor] = field(default_factory=dict)
    """Whose each token is, which never changes. Whether it still holds is read at every use."""
    agent_names: dict[str, str] = field(default_factory=dict)
    """For judging before the queue. The transaction checks the name that was used."""

    def write(
        self,
        write: Callable[Concatenate[Tx, "Context", Actor, P], T],
        actor: Actor,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> asyncio.Future[T]:
        return self.db.write(partial(Context._checked, self, write, actor, args, kwargs))

    def _checked(self, write: Callable[..., T], actor: Actor, args: Any, kwargs: Any, tx: Tx) -> T:
        if actor.token_hash and actor.token_hash not in tx.loaded:
            if not tx.rows(TOKEN_HOLDER, hash=actor.token_hash):
                raise unauthenticated()
            tx.loaded[actor.token_hash] = True
        self.require_listed(actor)
        return write(tx, self, actor, *args, **kwargs)

    def require_listed(self, actor: Actor) -> None:
        if actor.role == "approver" and actor.name not in self.settings.approvers:
            raise refused(
                "forbidden.unlisted",
                "{name} is not an approver. Add [approvers.{name}] to the config.",
                name=actor.name,
            )

    def may_approve(self, actor: Actor) -> bool:
        return actor.channel in self.settings.notification.channels

    def require_approving_channel(self, actor: Actor) -> None:
        channels = self.settings.notification.channels
        if not self.may_approve(actor):
            raise refused(
                "channel_not_listed",
                'Approve through {channels}, or add "{channel}" to '
                "security.approval.notification.channels. Rejecting works everywhere.",
                channels=tuple(channels),
                channel=actor.channel,
            )
