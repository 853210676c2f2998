"""General signs that a call destroys or publishes. They only ever raise an effect."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import takewhile

from nodgate.policy.effects import sql
from nodgate.policy.effects.arguments import Arguments, Operand
from nodgate.policy.effects.described import Described, strongest
from nodgate.policy.effects.schema import labelled, read

SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]{0,79}")
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_WINDOWS_OPTION = re.compile(r"/[A-Za-z-]+")
_DOTTED_SUBCOMMAND = re.compile(r"(?:[a-z]++\.)++(rm|[a-z]{5,}+)")
"""Such as `vm.destroy`. A shorter ending is a file's."""
_DEVICE = re.compile(r"/dev/(?:[shv]d|xvd|nvme|mmcblk|r?disk|mapper/|md)")
_UNIX_REMOVER = re.compile(r"rm[^al][a-z]{3,}|[a-z]+[cdgkpqst]rm|[a-z]*[bcegkpqrstvy]del")
"""Such as `rmuser`, `ipcrm` and `qdel`, and unlike `terraform` and `model`."""
_DEEPEST_SUBCOMMAND = 6


@cache
def listed(name: str) -> frozenset[str]:
    return frozenset(read("signs")[name].split())


@cache
def _verbs() -> dict[str, Described]:
    return {verb: labelled(key) for key, verbs in read("signs")["verbs"].items() for verb in verbs.split()}


@cache
def _pairs() -> dict[str, list[tuple[frozenset[str], Described]]]:
    pairs: dict[str, list[tuple[frozenset[str], Described]]] = {}
    for pair in read("signs")["pairs"]:
        nouns = frozenset(pair.get("nouns", "").split()) or listed("stores") | listed("insisting")
        for verb in pair["verbs"].split():
            pairs.setdefault(verb, []).append((nouns, labelled(pair["label"])))
    return pairs


def _of_pair(verb: str, beside: Sequence[str]) -> Described | None:
    sign = next((sign for nouns, sign in _pairs().get(verb, ()) if not nouns.isdisjoint(beside)), None)
    return sign if sign and listed("passing").isdisjoint(beside) else None


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def of_name(name: str) -> Described | None:
    """The sign in a name such as `terminate-instances`, `db:drop`, `deleteBucket` or `lvremove`."""
    return _of_name(name[-200:])


@lru_cache(maxsize=4096)
def _of_name(name: str) -> Described | None:
    words = words_of(name)
    for word in words:
        if word in listed("harmless"):
            break
        if sign := _verbs().get(word) or _of_pair(word, words) or _of_compound(word):
            return sign
    return None


@lru_cache(maxsize=4096)
def _of_compound(word: str) -> Described | None:
    if word.startswith(("undelete", "pre")) or word.endswith(("ed", "er", "ers", "ing", "able")):
        return None
    for verb, sign in _verbs().items():
        if word.startswith(verb) or word.endswith(verb):
            rest = word.replace(verb, "", 1)
            has_noun = rest in listed("things") or rest in listed("stores")
            if verb in listed("joined") or (verb in listed("short") and has_noun):
                return sign
    return None


def names_a_change(name: str | None) -> bool:
    """As `db:migrate` and `scripts/seed.ts` do, unlike `test:migration`."""
    words = words_of(name[-200:].rpartition("/")[2]) if name and " " not in name else []
    return not listed("changing").isdisjoint(takewhile(lambda word: word not in listed("harmless"), words))


def of_program(name: str) -> Described | None:
    if name.startswith(("mkfs", "newfs")):
        return labelled("wipes")
    return labelled("deletes") if _UNIX_REMOVER.fullmatch(name) else of_name(name)


def of_subcommands(operands: Sequence[Operand], beside: Sequence[str] = ()) -> Described | None:
    """The first verb decides: what follows it are names and search patterns."""
    named = [
        (text, after)
        for text, _, after in operands[:_DEEPEST_SUBCOMMAND]
        if text and after not in listed("text_options") and SUBCOMMAND.fullmatch(text)
    ]
    path = [*beside]
    for number, (text, after) in enumerate(named):
        word, following = text.lower(), [later.lower() for later, _ in named[number + 1 : number + 2]]
        if word in listed("harmless") and not after and word not in listed("also_nouns"):
            break
        path += words_of(text)
        is_noun = word in _pairs() and not listed("looking").isdisjoint(following)  # As in `restore list`.
        if not is_noun and (sign := of_name(text) or _of_pair(word, path + following)):
            return sign
        if word in listed("abbreviations") and not after and _is_abbreviated(text, operands):
            return labelled("deletes")
    return None


def _is_abbreviated(verb: str, operands: Sequence[Operand]) -> bool:
    """Whether a name follows it. A short word would be one more subcommand, as in `d c`."""
    texts = [text or "" for text, _, _ in operands[:_DEEPEST_SUBCOMMAND]] + [""]
    at = texts.index(verb)
    if len(name := texts[at + 1]) <= 2 or name in listed("harmless"):
        return False
    # In the first place, a letter is as often a group of subcommands, or decodes a file.
    return at > 0 or len(verb) > 2 or (len(operands) == 2 and bool(SUBCOMMAND.fullmatch(name)))


def of_tasks(arguments: Arguments) -> Described | None:
    """Any operand may be a task, as in `make lint deploy`."""
    tasks = (of_subcommands([operand]) for operand in arguments.operands)
    return strongest((of_command(arguments, None), *tasks))


def of_options(arguments: Arguments) -> Iterator[Described | None]:
    # Windows programs write an option as /delete.
    slashed = [text for text, _, _ in arguments.operands if text and _WINDOWS_OPTION.fullmatch(text)]
    for name in (*arguments.options, *slashed):
        values = arguments.options.get(name, [])
        words = words_of(name[:200])
        if len(name) > 3 and _has_option_verb(words) and values != ["false"]:
            yield labelled("deletes")
        if name.lstrip("-") in listed("verb_keys"):
            yield from (_verbs().get(value.lower()) for value in values if value)
        if name in listed("method_options"):
            yield from (of_method(value) for value in values if value)
    if "-XDELETE" in arguments.options:
        yield labelled("deletes")


def _has_option_verb(words: list[str]) -> bool:
    for word in words if listed("passing").isdisjoint(words) else ():
        if word in listed("option_qualifiers") or word in listed("harmless"):
            break
        if word in listed("option_verbs") or _of_compound(word) == labelled("deletes"):
            return True
    return False


def _of_operands(arguments: Arguments, program: list[str]) -> Iterator[Described | None]:
    texts = [text for text, _, _ in arguments.operands if text]
    for key, _, value in (text.lower().partition("=") for text in texts):
        yield _verbs().get(value) if key in listed("verb_keys") else None
    if texts and (dotted := _DOTTED_SUBCOMMAND.fullmatch(texts[0])):
        yield _verbs().get(dotted[1])
    if program and texts == ["clear"] and listed("passing").isdisjoint(program):
        yield labelled("deletes")
    for letters, stems in read("signs")["letters"].items():
        if texts and not arguments.written.isdisjoint(letters.split()):
            manages = any(stem in word for word in program for stem in stems.split())
            yield labelled("deletes") if manages and listed("harmless").isdisjoint(texts) else None
    if any(map(_DEVICE.match, texts)):
        said = [*program, *texts[:2], *(name.lstrip("-") for name in arguments.options)]
        yield None if listed("device_verbs").isdisjoint(said) else labelled("deletes")


def of_method(method: str) -> Described | None:
    return labelled("deletes") if method.upper() in ("DELETE", "PURGE") else None


def of_texts(arguments: Arguments, stdin: str | None) -> Iterator[Described | None]:
    """Destructive SQL in any argument but a message."""
    texts = [text for text, _, after in arguments.operands if after not in listed("text_options")]
    for text in (*texts, *arguments.values(arguments.options.keys() - listed("text_options")), stdin):
        if text:
            yield sql.sign(text)


def of_command(arguments: Arguments, stdin: str | None, program: str = "") -> Described | None:
    name = words_of(program[-200:])
    subcommands = of_subcommands(arguments.operands, [*name, *arguments.written])
    return strongest(
        (subcommands, *of_options(arguments), *_of_operands(arguments, name), *of_texts(arguments, stdin))
    )
