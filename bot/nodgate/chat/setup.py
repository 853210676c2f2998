"""What `init`, `doctor` and `approver add` need of a chat platform."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple, Protocol, Self

from msgspec import Struct

from nodgate.cards.text import Text
from nodgate.chat.platform import Place
from nodgate.config.edit import Draft
from nodgate.config.platforms.table import PlatformSettings, Tokens
from nodgate.config.settings import Settings
from nodgate.errors import ConfigError, NodgateError
from nodgate.protocol.status import ChannelState

Result = Literal["ok", "warning", "fault"]


class Finding(Struct):
    """One line of `nodgate doctor`."""

    check: str
    result: Result
    detail: str
    """With the remedy, unless all is well."""


class BadToken(NodgateError):
    def __init__(self, message: str, *keys: str) -> None:
        """`keys` name the tokens to ask for again."""
        super().__init__("unauthenticated", message)
        self.keys = keys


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


class Setup(ABC):
    """One bot of the platform. What cannot reach it raises NodgateError, with the remedy."""

    NAME: ClassVar[str]
    """Of the platform's table in the config, and of its own words."""

    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        self.tokens = tokens
        self.settings: PlatformSettings = settings.platforms[self.NAME]
        self.creator: str | None = None
        """The account of whoever made the bot, if `connect` learnt it."""
        self._dialog = dialog

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        """Asks for whatever is missing or wrong, until the platform answers."""
        table = draft.settings().platforms[cls.NAME]
        stored = table.stored_tokens()
        setup = cls._asked_for(draft, dialog, token, stored)
        while True:
            for key, variable in table.TOKEN_VARIABLES.items():
                if os.environ.get(variable, "").strip() and setup.tokens[key] != stored.get(key):
                    raise dialog.error("init.variable_wins", variable=variable)
            try:
                asyncio.run(setup._first_contact(draft))
                return setup
            except NodgateError as failure:
                if not dialog.prompts or isinstance(failure, ConfigError):
                    raise
                dialog.say("dialog.refused", cause=Text(failure.message))
                setup = setup._after(failure, draft)

    @classmethod
    @abstractmethod
    def _asked_for(cls, draft: Draft, dialog: Dialog, given: str | None, known: Tokens) -> Self:
        """With the tokens in the text that was given, or else those known, or else typed ones."""

    @classmethod
    def _ask_for_token(cls, dialog: Dialog, text: str | None, find: Callable[[str], str | None]) -> str:
        """Takes it from any text that holds one, such as a line of an .env file."""
        while not (found := find(text or "")):
            if not dialog.prompts:
                raise dialog.error(f"{cls.NAME}.{'not_a_token' if text else 'no_token'}")
            dialog.say(f"{cls.NAME}.{'not_a_token' if text else 'where_token'}")
            text = dialog.ask_secret(f"{cls.NAME}.token")
        return found

    async def _first_contact(self, draft: Draft) -> None:
        self._dialog.say("init.connected", bot=await self.bot_name())

    def _after(self, failure: NodgateError, draft: Draft) -> Self:
        """What to try next."""
        if not isinstance(failure, BadToken):
            self._dialog.ask(f"{self.NAME}.again")
            return self
        kept = {key: token for key, token in self.tokens.items() if key not in failure.keys}
        return self._asked_for(draft, self._dialog, None, kept)

    def _words(self, key: str, /, **fields: object) -> str:
        return self._dialog.words(f"{self.NAME}.{key}", **fields)

    def _unavailable(self, key: str, /, **fields: object) -> NodgateError:
        return NodgateError("unavailable", self._words(key, url=self.settings.api_url, **fields))

    def _listening(self, result: Result, key: str, /, **fields: object) -> Finding:
        return Finding("listening", result, self._words(key, **fields))

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        """Settings that this shell lends, and that a service would lack."""
        return {}

    @abstractmethod
    def is_same_bot(self, tokens: Tokens) -> bool: ...

    @abstractmethod
    async def bot_name(self) -> str: ...

    @abstractmethod
    async def invitation(self, code: str, *, group: bool) -> Invitation: ...

    @abstractmethod
    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        """Why no card would reach that approver or, with no name, that group. Sends no message."""

    @abstractmethod
    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """Whether answers reach us. `channel` is as a running service reports it."""
