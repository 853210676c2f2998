"""The policy's built-in words are stored in the configured language. A browser may have chosen the other."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from nodgate.policy import engine, host_guards, presets
from nodgate.policy.effects import schema

LANGUAGES = ("en", "zh")
_SEPARATOR = " · "
_PLACEHOLDER = re.compile(r"\{\w*\}")


def _phrases(language: str) -> Iterator[str]:
    """In the same order for each language."""
    yield from (schema.label_text(key, language) for key in schema.read("labels"))
    for name in presets.NAMES:
        yield from filter(None, (rule["why"] for rule in presets.tables(name, language, ())["rules"]))
    for table in (engine.REASONS, host_guards.REASONS):
        yield from (table[language][key] for key in table["en"])


@cache
def _into(language: str) -> dict[str, str]:
    [other] = set(LANGUAGES) - {language}
    return dict(zip(_phrases(other), _phrases(language), strict=True))


def _phrase(text: str, known: Mapping[str, str]) -> str:
    if text in known:
        return known[text]
    for stored, wanted in known.items():
        start, *ends = _PLACEHOLDER.split(stored)
        if ends and text.startswith(start) and text.endswith(ends[0]):
            return text.removeprefix(start).removesuffix(ends[0]).join(_PLACEHOLDER.split(wanted))
    return text


def translated(text: str | None, language: str) -> str | None:
    """What a person wrote in the config stays as it is."""
    return text and _SEPARATOR.join(_phrase(part, _into(language)) for part in text.split(_SEPARATOR))


def effect_in_words(does: str | None, effect: str | None, language: str) -> str | None:
    """Only a call that asked has words of its own."""
    return translated(does, language) or (effect and schema.label_text(effect, language))
