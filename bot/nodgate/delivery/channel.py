"""What delivery needs of a channel."""

from collections.abc import Sequence
from typing import Protocol

from nodgate.cards.card import Card, Line
from nodgate.cards.text import Text
from nodgate.delivery.pacing import Pacer


class Channel(Protocol):
    """Sending returns the channel's name for the message, by which it is edited."""

    list_length: int
    """How many requests one list holds."""
    text_length: int
    pacer: Pacer

    def knows(self, address: str) -> bool:
        """Whether the settings still name that address."""

    async def send_arguments(self, address: str, card: Card) -> bool:
        """Send the whole call ahead of a card that cannot hold it. Returns whether it had to."""

    async def draw_card(self, address: str, message: str | None, card: Card, view: str) -> str: ...
    async def draw_list(self, address: str, message: str | None, lines: Sequence[Line]) -> str: ...
    async def send_text(self, address: str, text: Text) -> None: ...
    async def send_reply(self, address: str, reply: object) -> None: ...
