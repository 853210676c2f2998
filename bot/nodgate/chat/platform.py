"""What the conversation needs of a chat platform. Every ID is a string.

An adapter owns the transport, the proof of who spoke, the markup and the sorting of errors, and nothing else.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from nodgate.cards.arguments import Block
from nodgate.cards.text import Text
from nodgate.delivery.errors import TryAgain
from nodgate.delivery.pacing import Rates
from nodgate.protocol.status import ChannelState

LANGUAGES = {"command": "bash", "diff": "diff"}
"""How a block of that style is highlighted."""


@dataclass(frozen=True)
class Limits:
    """A card needs 2,000 characters, and five rows of three buttons, or of five with text inputs."""

    message_length: int
    code_spans: int
    """How many spans of a message can be set as code."""
    button_rows: int
    buttons_per_row: int
    popup_length: int
    rates: Rates
    command_prefix: str = "/"
    """Or "!", where the app keeps "/" to itself."""
    input_length: int = 0
    """What a text input holds, if the platform has them."""
    markup_length: Callable[["Message"], int] = lambda message: 0
    """What markup adds to a message, where that counts toward its length."""


class Place(NamedTuple):
    chat: str
    """A person's own chat goes by their account's ID."""
    is_group: bool = False
    thread: str | None = None


class Button(NamedTuple):
    label: str
    data: str


class Message(NamedTuple):
    parts: Sequence[Text | Block]
    """Each starts a line. Blocks and a text's code spans must come out as they are: no link, no mention."""
    buttons: Sequence[Sequence[Button]] = ()
    reply_to: str | None = None
    silent: bool = False
    """Whether it arrives without a sound, where the platform can do that."""


class Form(NamedTuple):
    """One text input. It comes back as a press with its `data`, on the same message, and with the text."""

    title: str
    submit: str
    data: str
    text: str = ""
    """What it starts with."""


class Said(NamedTuple):
    """A person's own new words: no forward, no edit, no bot."""

    account: str
    place: Place
    message_id: str
    text: str
    sent_at: float
    name: str = ""
    username: str | None = None
    group_title: str = ""
    addressed: bool = False
    """Whether it names the bot."""
    reply_to: str | None = None
    """The bot's own message that it answers."""
    buttons_replied_to: Sequence[str] = ()
    unseen: bool = False
    """Whether nobody else saw it, as with a slash command. From an unknown group it counts as private."""


class Pressed(NamedTuple):
    account: str
    place: Place | None
    data: str
    message_id: str | None
    """None unless the platform vouches that this message of the bot's has a button with that data."""
    receipt: str
    """For `acknowledge` or `ask`. One of them follows, just after the press is handled."""
    text: str | None = None
    """Of a submitted form, exactly as it was typed."""


class Moved(NamedTuple):
    """A group goes on under another ID."""

    old: str
    new: str


class Skipped(NamedTuple):
    """Something came that could not be read."""

    cause: str


Event = Said | Pressed | Moved | Skipped
Handle = Callable[[Event], Awaitable[None]]
"""Commits before it returns. If it raises, the event must come again."""
Health = Callable[[ChannelState], Awaitable[None]]
"""Called at each failure, and with `up` each time that nothing is left unread."""


class Bookmark(Protocol):
    """Kept in the database, for a platform on which what was typed in an outage is read from the chats."""

    async def unread(self) -> tuple[list[Place], int]:
        """The chats, and the millisecond after which their messages are still to be handled."""

    async def own_chat(self, account: str) -> str | None:
        """For where it cannot be looked up: as `note_own_chat` was last told."""

    async def note_own_chat(self, account: str, chat: str) -> None: ...


class RateLimited(TryAgain):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"the chat asks for a pause of {seconds:g} s")
        self.seconds = seconds


class GroupMoved(TryAgain):
    def __init__(self, new: str) -> None:
        super().__init__("the group has moved")
        self.new = new


class Platform(Protocol):
    """Sending raises the errors of `delivery.errors`, or those above. None of them quotes a token."""

    limits: Limits
    bot_id: str

    async def listen(self, handle: Handle, health: Health) -> None:
        """Runs until it is cancelled, and then closes its connections."""

    async def caught_up(self) -> bool:
        """Handle all that was sent until now, within a few seconds. On False, silence approves nothing."""

    async def send(self, place: Place, message: Message) -> str:
        """Gives an ID that no other message has, of any bot or chat."""

    async def edit(self, place: Place, message_id: str, message: Message) -> None: ...
    async def upload(self, place: Place, name: str, content: bytes, caption: str) -> None: ...

    async def acknowledge(self, pressed: Pressed, text: str) -> None:
        """Show the person what came of a press. It may fail silently, since the card shows that too."""

    async def ask(self, pressed: Pressed, form: Form) -> None:
        """Answer a press with a form, which is never the answer to a form. It may fail silently."""

    async def command(self, place: Place, name: str, code: str) -> str:
        """How a person types that command there."""
