"""What set-up says and asks, in the operator's language."""

import asyncio
import getpass
import sys
import unicodedata

import segno

from nodgate.cards.catalogue import shipped
from nodgate.cards.text import Text, plain
from nodgate.channels.keyboard import Keyboard
from nodgate.cli import wording
from nodgate.cli.common import YES
from nodgate.config import locate
from nodgate.config.platforms.table import PlatformSettings
from nodgate.errors import NodgateError

_NO = ("n", "no", "否", "不", "不要", "不用", "不是")


def _typed(line: str) -> str:
    """A Chinese keyboard types full-width digits and signs."""
    return unicodedata.normalize("NFKC", line).strip()


class Dialog:
    """Without a terminal, or with prompts off, every question gets the empty answer."""

    def __init__(
        self, platform: PlatformSettings | None, language: str = "en", *, prompts: bool = True
    ) -> None:
        self.platform = platform
        self.language = language
        self.prompts = prompts and sys.stdin.isatty()

    def words(self, key: str, /, **fields: object) -> str:
        """A platform's own wording wins. The fields are masked and escaped, unless they are `Text`."""
        title = self.platform.TITLE if self.platform else ""
        folder = f"setup/{title.lower()}"
        has_own = (locate.shipped("templates") / folder).is_dir()
        if not (has_own and key in shipped(self.language, folder).words):
            folder = "setup"
        if not isinstance(cause := fields.get("cause", Text()), Text):
            fields["cause"] = wording.translate(str(cause))
        names = {"platform": Text(title), "channel": Text(title.lower())}
        return plain(shipped(self.language, folder)(key, **names | fields))

    def say(self, key: str, /, **fields: object) -> None:
        print(self.words(key, **fields), flush=True)

    def show_qr(self, link: str) -> None:
        print()
        segno.make(link).terminal(compact=True, border=2)

    def error(self, key: str, /, **fields: object) -> NodgateError:
        return NodgateError("invalid_request", self.words(key, **fields))

    def ask(self, key: str, /, **fields: object) -> str:
        return input(self.words(key, **fields) + " ").strip() if self.prompts else ""

    def ask_secret(self, key: str) -> str:
        return _typed(getpass.getpass(self.words(key) + " ")) if self.prompts else ""

    def choose(self, key: str, choices: list[str], /, **fields: object) -> list[str]:
        """Any number of the choices, by number or by name."""
        known = {name.lower(): name for name in choices} | {str(n): name for n, name in enumerate(choices, 1)}
        while True:
            words = _typed(self.ask(key, **fields)).lower().replace(",", " ").replace("、", " ").split()
            if set(words) <= set(known):
                return list(dict.fromkeys(known[word] for word in words))
            self.say("dialog.numbers", most=len(choices))

    def choose_one(self, key: str, choices: dict[str, str], /, **fields: object) -> str | None:
        """One key of `choices`, which are listed by their values. None for the empty answer."""
        listed = "  ".join(f"{number} {title}" for number, title in enumerate(choices.values(), 1))
        while len(chosen := self.choose(key, list(choices), choices=Text(listed), **fields)) > 1:
            self.say("dialog.one")
        return next(iter(chosen), None)

    def agrees(self, key: str, /, **fields: object) -> bool:
        """Yes by default, but only where somebody is asked."""
        while (answer := _typed(self.ask(key, **fields)).lower()) not in ("", *YES, *_NO):
            self.say("dialog.yes_or_no")
        return self.prompts and answer not in _NO

    async def confirms(self, key: str, /, **fields: object) -> bool:
        """No by default. Keys pressed before the question do not answer it, and the loop runs meanwhile."""
        keyboard = Keyboard()
        keyboard.discard()
        print(self.words(key, **fields), end=" ", flush=True)
        while (line := keyboard.line()) is None:
            await asyncio.sleep(0.05)
        return _typed(line).lower() in YES
