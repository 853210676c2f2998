"""What delivery needs of a channel."""

from collections.abc import Sequence
from typing import Protocol

from nodgate.cards.card import Card, Line
from nodgate.cards.text import Text


class TryAgain(Exception):
    """A passing failure."""


class Undeliverable(Exception):
    """Trying again will not help."""


class Vanished(Exception):
    """The message to edit is no longer there."""


class Channel(Protocol):
    """Sending returns the channel's name for the message, by which it is edited."""

    def knows(self, address: str) -> bool:
        """Whether the settings still name that address."""

    async def ready(self, address: str) -> None:
        """Wait until a message could go out at once."""

    async def send_arguments(self, address: str, card: Card) -> bool:
        """Send the whole call ahead of a card that cannot hold it. Returns whether it had to."""

    async def draw_card(self, address: str, message: str | None, card: Card, face: str) -> str: ...
    async def draw_list(self, address: str, message: str | None, lines: Sequence[Line]) -> str: ...
    async def send_text(self, address: str, text: Text) -> None: ...
