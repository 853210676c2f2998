"""One value that holds all that a person sees of a request. Channels only draw it."""

from dataclasses import dataclass
from typing import NamedTuple

from nodgate.cards.arguments import Block
from nodgate.cards.text import Text
from nodgate.core.grants import Scope
from nodgate.core.request import Request

RISK_ICONS = {"low": "⚪", "medium": "🟡", "high": "🔴", "critical": "🚨"}
STAGE_ICONS = {
    "pending": "⏳",
    "approved": "✅",
    "answered": "💬",
    "started": "▶",
    "succeeded": "✅",
    "finished": "⏹",
    "failed": "💥",
    "rolled_back": "↩",
    "rollback_failed": "🔥",
    "ran_locally": "🖥",
    "never_ran": "💤",
    "denied": "⛔",
    "expired": "⌛",
    "cancelled": "🚫",
}


class Offer(NamedTuple):
    """A grant that can be given from the card."""

    scope: Scope
    seconds: int | None
    label: str


@dataclass(frozen=True)
class Card:
    request: Request
    """For its state. Its text is not safe to show; the fields below are."""
    headline: Text
    """The risk, the project, the call and the code, on two lines."""
    in_headline: list[Block]
    """Those of its blocks that the headline tells in full."""
    title: Text
    blocks: list[Block]
    """The whole call: its arguments and working directory."""
    body: Text
    warnings: Text
    status: Text
    """The tally while it waits, and then what became of it."""
    details: Text
    choices: list[str]
    offers: list[Offer]
    offer_terms: Text
    one_tap: Offer | None
    """The grant that is offered on the card itself."""
    one_tap_terms: Text
    """Empty if its label says it all."""

    @property
    def pending(self) -> bool:
        return self.request.status == "pending"


class Line(NamedTuple):
    """A request in a list."""

    request: Request
    text: Text
    whole: bool
    """Whether the line shows all that its card would ask a person to weigh."""
