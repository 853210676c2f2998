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
_WINDOWS_OPTION = re.compile(r"/[A-Za-z-]+")
_DEEPEST_SUBCOMMAND = 6


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(read("signs")[name].split())


@cache
def _verbs() -> dict[str, Described]:
    return {verb: labelled(key) for key, verbs in read("signs")["verbs"].items() for verb in verbs.split()}


@cache
def _pairs() -> dict[str, tuple[frozenset[str], Described]]:
    return {
        verb: (frozenset(pair["nouns"].split()), labelled(pair["label"]))
        for pair in read("signs")["pairs"]
        for verb in pair["verbs"].split()
    }


def _of_pair(verb: str, beside: Sequence[str]) -> Described | None:
    pair = _pairs().get(verb)
    return pair[1] if pair and not pair[0].isdisjoint(beside) else None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def of_name(name: str) -> Described | None:
    """The sign in a name such as `terminate-instances`, `db:drop`, `deleteBucket` or `lvremove`."""
    return _of_name(name[-200:])


@lru_cache(maxsize=4096)
def _of_name(name: str) -> Described | None:
    words, verbs, joined = words_of(name), _verbs(), tuple(listed("joined"))
    for word in words:
        if word in listed("harmless"):
            break
        if word in verbs:
            return verbs[word]
        if sign := _of_pair(word, words):
            return sign
        if (word.startswith(joined) or word.endswith(joined)) and "undelete" not in word:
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
        if sign := of_name(text) or _of_pair(text.lower(), path):
            return sign
        path += words_of(text)
    return None


def of_tasks(arguments: Arguments) -> Described | None:
    """Any operand may be a task, as in `make lint deploy`."""
    tasks = (of_subcommands([operand]) for operand in arguments.operands)
    return strongest((of_command(arguments, None), *tasks))


def of_options(arguments: Arguments) -> Iterator[Described | None]:
    # Windows programs write an option as /delete.
    slashed = [text for text, _, _ in arguments.operands if text and _WINDOWS_OPTION.fullmatch(text)]
    for name in (*arguments.options, *slashed):
        values = arguments.options.get(name, [])
        words = words_of(name)
        if len(name) > 3 and words and _is_option_verb(words[0]) and values != ["false"]:
            yield labelled("deletes")
        if name in listed("method_options"):
            yield from (of_method(value) for value in values if value)
    if "-XDELETE" in arguments.options:
        yield labelled("deletes")


def _is_option_verb(word: str) -> bool:
    joined = word.startswith(tuple(listed("joined"))) and not word.endswith(("ed", "er"))
    return joined or word in listed("option_verbs")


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
