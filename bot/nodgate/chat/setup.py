"""What `init`, `doctor` and `approver add` need of a chat platform."""

from typing import Literal, NamedTuple, Protocol, Self

from msgspec import Struct

from nodgate.chat.platform import Place
from nodgate.config.edit import Draft
from nodgate.config.platforms.table import PlatformSettings, Tokens
from nodgate.config.settings import Settings
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState


class Finding(Struct):
    """One line of `nodgate doctor`."""

    check: str
    result: Literal["ok", "warning", "fault"]
    detail: str
    """With the remedy, unless all is well."""


class BadToken(NodgateError):
    pass


class Invitation(NamedTuple):
    """How a person sends a pairing code: by a link, or by typing."""

    link: str
    command: str


class Dialog(Protocol):
    """Speaks to the operator, by the keys of templates/setup and of the platform's folder in it."""

    prompts: bool

    def words(self, key: str, /, **fields: object) -> str: ...
    def say(self, key: str, /, **fields: object) -> None: ...
    def error(self, key: str, /, **fields: object) -> NodgateError: ...
    def ask(self, key: str, /, **fields: object) -> str: ...
    def show_qr(self, link: str) -> None: ...
    def ask_secret(self, key: str) -> str: ...
    def choose(self, key: str, choices: list[str], /, **fields: object) -> list[str]: ...


class Setup(Protocol):
    """One bot of the platform. What cannot reach it raises NodgateError, with the remedy."""

    tokens: Tokens
    settings: PlatformSettings
    creator: str | None
    """The account of whoever made the bot, if `connect` learnt it."""

    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None: ...

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        """Asks for whatever is missing or wrong, until the platform answers."""

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        """Settings that this shell lends, and that a service would lack."""

    def is_same_bot(self, tokens: Tokens) -> bool: ...
    async def bot_name(self) -> str: ...
    async def invitation(self, code: str, *, group: bool) -> Invitation: ...

    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        """Why no card would reach that approver or, with no name, that group. Sends no message."""

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """Whether answers reach us. `channel` is as a running service reports it."""
