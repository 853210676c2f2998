"""What the operations behind the web panel take and give."""

from typing import Any, Literal

from msgspec import Struct

from nodgate.core.history.results import Result
from nodgate.core.request import Detail
from nodgate.core.request_fields import Kind, Quorum, Risk
from nodgate.protocol.requests import History, Page
from nodgate.protocol.wire import Count, Input, Name, Path

Period = Literal["day", "week", "month"]


class SignInLink(Struct):
    code: str
    """Goes after `/sign-in#`."""
    expires_at: int
    public_url: str | None
    approves: bool = True
    """Whether the panel is among the channels on which one may approve."""


class Recent(Input, frozen=True):
    period: Period = "week"


class Bar(Struct):
    start: int
    calls: dict[str, int]
    """By result. An edited call counts once."""


class Statistics(Struct):
    bars: list[Bar]
    calls: int
    asked: int
    answer_time: int | None
    """The median, in milliseconds, to within a tenth."""
    asking_tools: list[tuple[str, int]]
    complete: bool
    """False while a long log is still being counted."""


class Waiting(Page, frozen=True):
    kind: Kind | None = None
    yours: bool | None = None
    """Only those that still take your yes, or only the others."""


class Search(History, frozen=True):
    until: Count | None = None
    result: Result | None = None
    partly: bool = False
    """Whether `agent`, `tool` and `session_id` may be parts of names, in any case."""
    replaced: bool = True
    """Whether a request is listed as well as the edited one that replaced it."""


class Browse(Search, frozen=True):
    count: bool = False


class Excerpts(Struct):
    requests: list[Detail]
    """Of a long one, only the start of the arguments and no context. `get` gives all."""
    older: str | None
    """The `after` of the next page. A page may be short, or empty, and still have one."""
    count: int | None = None
    """Of all pages, if it was asked for. Counting stops at 10,001."""


class TryCall(Input, frozen=True):
    agent: Name
    tool: Name
    arguments: dict[str, Any] = {}
    cwd: Path | None = None
    project: Path | None = None
    session_id: Name | None = None


class Tried(Struct):
    status: str
    """The status that the request would start with."""
    cause: str | None
    risk_level: Risk
    entry: str
    why: str | None
    tightened: str | None
    quorums: tuple[Quorum, ...]
    effect: str
    does: str | None
