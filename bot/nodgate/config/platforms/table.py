"""What every platform's table of the config has."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from nodgate.policy.values import Table

Tokens = Mapping[str, str]
"""A bot's secrets, by the key of the file that would hold each."""


class PlatformSettings(Table):
    TITLE: ClassVar[str]
    TOKEN_VARIABLES: ClassVar[dict[str, str]]
    """By the key of each secret's file, the variable that wins over that file."""
    GROUP_KEYS: ClassVar[tuple[str, ...]]
    """The key of the one chat that gets all cards and, if there are such, of a thread in it."""

    api_url: str

    @property
    def group(self) -> str | None:
        return str(chat) if (chat := getattr(self, self.GROUP_KEYS[0])) else None

    @property
    def thread(self) -> str | None:
        return next((str(thread) for key in self.GROUP_KEYS[1:] if (thread := getattr(self, key))), None)

    @property
    def token_files(self) -> dict[str, Path | None]:
        return {key: getattr(self, key) for key in self.TOKEN_VARIABLES}

    def tokens(self) -> Tokens:
        """Raises ValueError, which never quotes a token."""
        return {key: self._token(key) for key in self.TOKEN_VARIABLES}

    def stored_tokens(self) -> Tokens:
        """Those that can be read."""
        found = {}
        for key in self.TOKEN_VARIABLES:
            with contextlib.suppress(ValueError):
                found[key] = self._token(key)
        return found

    def _token(self, key: str) -> str:
        source, file = self.TOKEN_VARIABLES[key], self.token_files[key]
        token, noun = os.environ.get(source, ""), key.removesuffix("_file").replace("_", " ")
        if not token.strip() and file:
            source = str(file)
            try:
                token = file.read_text("utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise ValueError(f"the bot's {noun} cannot be read from {source}: {cause}") from None
        elif not token.strip():
            raise ValueError(f"the bot has no {noun}; set {source}, or {key}")
        self.check_token(key, token := token.strip().strip("\"'"), source)
        return token

    def is_group(self, chat: str) -> bool:
        """False for an ID that can only be a person's."""
        return True

    def check_token(self, key: str, token: str, source: str) -> None:
        """Raises ValueError for text that cannot be that secret."""
