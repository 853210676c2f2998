"""What the operations behind the web panel take and give."""

from typing import Any, Literal

from msgspec import Struct

from nodgate.core.request import Detail
from nodgate.core.request_fields import Quorum, Risk
from nodgate.protocol.wire import Input, Name, Path

Period = Literal["day", "week", "month"]


class SignInLink(Struct):
    code: str
    """Goes after `/sign-in#`."""
    expires_at: int
    public_url: str | None


class Recent(Input, frozen=True):
    period: Period = "week"


class Bar(Struct):
    start: int
    calls: dict[str, int]
    """By outcome: unasked, approved, denied, expired (or withdrawn), failed and waiting."""


class Statistics(Struct):
    bars: list[Bar]
    calls: int
    asked: int
    answer_time: int | None
    """The median, in milliseconds, to within a tenth."""
    asking_tools: list[tuple[str, int]]
    complete: bool
    """False while a long log is still being counted."""


class Excerpts(Struct):
    requests: list[Detail]
    """Of a long one, only the start of the arguments and no context. `get` gives all."""
    older: str | None
    """The `after` of the next page. A page may be short, or empty, and still have one."""


class TryCall(Input, frozen=True):
    agent: Name
    tool: Name
    arguments: dict[str, Any] = {}
    cwd: Path | None = None


class Tried(Struct):
    status: str
    """The status that the request would start with."""
    cause: str | None
    risk_level: Risk
    entry: str
    why: str | None
    tightened: str | None
    quorums: tuple[Quorum, ...]
