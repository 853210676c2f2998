"""What the operations behind the web panel take and give."""

from typing import Literal

from msgspec import Struct

from nodgate.core.wire import Input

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
