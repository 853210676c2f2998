"""General signs that a call destroys or publishes. They only ever raise an effect."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from nodgate.policy.effects import sql
from nodgate.policy.effects.arguments import Arguments, Operand
from nodgate.policy.effects.described import Described, strongest
from nodgate.policy.effects.schema import labelled, read

SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]{0,79}")
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_DEEPEST_SUBCOMMAND = 6


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(read("signs")[name].split())


@cache
def _verbs() -> dict[str, Described]:
    return {verb: labelled(key) for key, verbs in read("signs")["verbs"].items() for verb in verbs.split()}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def of_name(name: str) -> Described | None:
    """The sign in a name such as `terminate-instances`, `db:drop`, `deleteBucket` or `lvremove`."""
    return _of_name(name[-200:])


@lru_cache(maxsize=4096)
def _of_name(name: str) -> Described | None:
    words, verbs, joined = words_of(name), _verbs(), tuple(listed("joined"))
    for at, word in enumerate(words):
        if word in listed("harmless"):
            break
        if word in verbs:
            return verbs[word]
        if word in listed("weak") and not listed("stores").isdisjoint(words[:at] + words[at + 1 :]):
            return labelled("deletes")
        if (word.startswith(joined) or word.endswith(joined)) and not word.startswith("un"):
            return None if word.endswith(("ed", "er")) else labelled("deletes")
    return None


def of_subcommands(operands: Sequence[Operand]) -> Described | None:
    """The first verb decides: what follows it are names and search patterns."""
    path: list[str] = []
    for text, _, after in operands[:_DEEPEST_SUBCOMMAND]:
        if text is None or after in listed("text_options") or not SUBCOMMAND.fullmatch(text):
            continue
        if text.lower() in listed("harmless") and not after and text.lower() not in listed("also_nouns"):
            break
        if sign := of_name(text):
            return sign
        if text.lower() in listed("weak") and not listed("stores").isdisjoint(path):
            return labelled("deletes")
        path += words_of(text)
    return None


def of_options(arguments: Arguments) -> Iterator[Described | None]:
    for name, values in arguments.options.items():
        words = words_of(name)
        if len(name) > 3 and words and words[0] in listed("option_verbs") and values != ["false"]:
            yield labelled("deletes")
        if name in listed("method_options"):
            yield from (of_method(value) for value in values if value)
    if "-XDELETE" in arguments.options:
        yield labelled("deletes")


def of_method(method: str) -> Described | None:
    return labelled("deletes") if method.upper() in ("DELETE", "PURGE") else None


def of_texts(arguments: Arguments, stdin: str | None) -> Iterator[Described | None]:
    """Destructive SQL in any argument but a message."""
    texts = [text for text, _, after in arguments.operands if after not in listed("text_options")]
    for text in (*texts, *arguments.values(arguments.options.keys() - listed("text_options")), stdin):
        if text:
            yield sql.sign(text)


def of_command(arguments: Arguments, stdin: str | None) -> Described | None:
    return strongest(
        (of_subcommands(arguments.operands), *of_options(arguments), *of_texts(arguments, stdin))
    )
