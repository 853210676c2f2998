"""Translates messages that reach the command line as English text.

They come from other processes, or from libraries, with no key. So each is known by its English wording.
"""

import re
from functools import cache

from nodgate.cards import catalogue
from nodgate.cards.text import plain
from nodgate.config import locate
from nodgate.errors import NodgateError

_FIELD = re.compile(r"\{(\w+)\}")


@cache
def _phrases(language: str) -> list[tuple[str, str, bool]]:
    """Each English text, then its translation or, for a refusal, its key. The longest come first."""
    own = locate.read_toml(locate.shipped("templates") / "cli" / f"messages.{language}.toml")
    found = [(english, text, False) for english, text in (own["ours"] | own["libraries"]).items()]
    refusals = catalogue.shipped("en", "refusals").words
    # One that is only a field would match any text.
    found += [(english, key, True) for key, english in refusals.items() if " " in english]
    return sorted(found, key=lambda phrase: -len(_FIELD.sub("", phrase[0])))


def _pattern(english: str) -> re.Pattern[str]:
    """A field at either end is one word, and one in the middle is any short text of that line."""
    parts = _FIELD.split(english)
    pattern = r"(?<![\w-])" if re.match(r"\w", english) else ""
    for index, part in enumerate(parts):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif parts[index - 1] and parts[index + 1]:
            pattern += f"(?P={part})" if part in parts[1:index:2] else f"(?P<{part}>.{{0,500}}?)"
        else:
            pattern += rf"(?P<{part}>\S{{1,500}})"
    if english.endswith("."):  # A full stop inside a name ends no sentence.
        pattern += r"(?: |$|(?=[^\x00-\x7f]))"
    elif english.endswith((":", ";", ",")):  # Chinese has no space after its signs.
        pattern += " ?"
    return re.compile(pattern, re.MULTILINE)


def _refusal(key: str, fields: dict[str, str], language: str) -> str:
    error = NodgateError(key.partition(".")[0], "")
    error.key = key
    error.fields = {name: tuple(v.split(" or ")) if name == "roles" else v for name, v in fields.items()}
    translation = catalogue.translated(error, language)
    return plain(translation) if translation else ""


def translate(message: str, language: str) -> str:
    """What is not known stays English."""
    for english, target, is_key in _phrases(language):
        if all(part in message for part in _FIELD.split(english)[::2]):
            for found in reversed(list(_pattern(english).finditer(message))):
                fields = found.groupdict()
                text = _refusal(target, fields, language) if is_key else target.format_map(fields)
                message = message[: found.start()] + text + message[found.end() :]
    return message
