"""Passwords that only their program's usage gives away. The table, with its syntax, is programs.toml."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from nodgate.disk.secrets import values
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span
from nodgate.text.secrets import logins
from nodgate.text.secrets.shell import Word

_MOST_WORDS = 32
_NAME = re.compile(r"[\w.-]++")
_WRAPPERS = r"(?:\w++=\S*+ |(?:sudo|doas|env|time|nohup|exec|npx|run:?|[$-]) (?:-[ug] \S++ |-\S++ )*+)*+"
_OPTIONS = r"(?:(?:-[cenpuvw]|--(?:env|user|name|namespace|workdir|container|network|volume)) \S++ |-\S*+ )*+"
_LAUNCHER = re.compile(
    rf"(?:ssh (?:-[bdeijloprw] \S++ |-\S++ )*+\S++ )?{_WRAPPERS}"
    rf"(?:(?:docker|podman|kubectl|oc)\S*+ (?>(?:\S++ )*?(?:exec|run) ){_OPTIONS}\S++ {_OPTIONS})?"
)
_OPTION_OR_PAIR = re.compile(
    r"-[A-Za-z][a-z-]*+\d*+|\+[a-z_]++|/[A-Za-z]{2,15}+(?::.*)?|[a-z][a-z_.]{2,}+=.++"
)


@cache
def _table(section: str) -> dict[str, list[str]]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    by_program: dict[str, list[str]] = {}
    for programs, entries in table[section].items():
        for program in programs.split():
            by_program.setdefault(program, []).extend(entries)
    return by_program


def is_mentioned(lowered: str) -> bool:
    names = {name.removesuffix(".exe") for name in _NAME.findall(lowered)}
    is_known = any(name in _table("options") or name in _table("usages") for name in names)
    return is_known or bool(logins.HINT.search(lowered))


@lru_cache(1024)
def password_options(program: str) -> tuple[str, ...]:
    return tuple(_table("options").get(program.removesuffix(".exe"), ()))


def _term(previous: str, term: str) -> str:
    """As a regular expression over words that each end in a space. A word with § in it is left out."""
    if term == "...":
        return r"(?:\S++ )*"
    is_value = "§" in term and previous.startswith(("-", "/"))  # It follows its option at once.
    options = "" if is_value or previous == "..." else r"(?:-\S*+ )*"
    if "§" in term:
        return options
    if term == "_":
        return options + r"[^-\s]\S*+ "
    choices = "|".join(re.escape(choice).replace(r"\*", r"\S*") for choice in term.split("|"))
    return f"{options}(?:{choices}) "


class _Usage:
    def __init__(self, text: str) -> None:
        terms = text.split()
        at = next(index for index, term in enumerate(terms) if "§" in term)
        self._before = re.compile("".join(map(_term, ["", *terms], terms[: at + 1])))
        word = re.escape(terms[at]).replace("_", r"\w[\w.\\$-]*+").replace(r"\*", "[^@]*+")
        self._word = re.compile(word.replace("§", "(.+)"), re.I)
        self._is_last = "$" in terms[at:]
        self._needed = {term[1:] for term in terms[at:] if term[0] == "+"}
        self._barred = {term[1:] for term in terms[at:] if term[0] == "!"}

    def match(self, lowered: list[str], at: int, text: str) -> re.Match[str] | None:
        if (self._is_last and at < len(lowered) - 1) or not self._needed.issubset(lowered):
            return None
        fits = self._barred.isdisjoint(lowered) and self._before.fullmatch(" ".join([*lowered[:at], ""]))
        return self._word.fullmatch(text) if fits else None


@cache
def _usages(program: str) -> list[_Usage]:
    return [_Usage(text) for text in _table("usages")[program]]


def spans(words: list[Word]) -> Iterator[Span]:
    """Only a word that is started counts as the program, so that naming one cannot hide another's target."""
    if not is_mentioned(" ".join(word.text[-200:] for word in words[:_MOST_WORDS]).lower()):
        return
    lowered = [re.sub(r"\s", "_", word.text[:40].lower()) or "_" for word in words[: 2 * _MOST_WORDS]]
    places = range(len(words[:_MOST_WORDS]))
    starts = [at for at in places if _LAUNCHER.fullmatch(" ".join([*lowered[:at], ""]))]
    for at in starts:
        if (program := words[at].program.lower().removesuffix(".exe")) in _table("usages"):
            yield from _passwords(program, words[at + 1 :][:_MOST_WORDS], lowered[at + 1 :])
            break
    yield from logins.spans(words[starts[-1] :][:_MOST_WORDS])


def _passwords(program: str, words: list[Word], lowered: list[str]) -> Iterator[Span]:
    for at, word in enumerate(words):
        found = next(filter(None, (usage.match(lowered, at, word.text) for usage in _usages(program))), None)
        if found and (found.start(1) or not _OPTION_OR_PAIR.fullmatch(word.text)):
            yield from word.locate(values.spans(found[1], found.start(1), Secrecy.PASSWORD))
