"""Reads a command's words as its program would."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from nodgate.disk.credentials import NPM_LIST
from nodgate.disk.names import fold, simple_glob
from nodgate.disk.search import CHOICE_OVERRIDES, FOLLOWS, HEEDS_IGNORES, SKIPS_HIDDEN
from nodgate.policy import sought
from nodgate.policy.files import Search, walk
from nodgate.policy.shell.programs import GIT, OTHER, PROGRAMS, TAR_LISTS, Program
from nodgate.policy.shell.words import UNKNOWN, Word

HERE = Word(".")

_RESERVED = {"{", "}", "!", "[[", "if", "then", "else", "elif", "fi", "do", "done", "while", "until", "for"}
SHELLS = {"bash", "zsh", "dash", "ksh", "ash", "fish"}
_SUFFIX = re.compile(
    r"\.exe$|(?<=^python)[\d.]+(?:\.exe)?$|(?<=^pip)[\d.]+$|(?<=^mkfs)\.\w+$|(?<=^nodgate)[.@=].*"
)
_GIT_VALUED = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"}
_GIT_HARMLESS = {"--no-pager", "-P", "--no-optional-locks", "-C", "--version"}
_CODE_OPTIONS = {("python", "-c"), ("node", "-e"), ("node", "-p"), ("bun", "-e"), ("ruby", "-e")}
_MAX_LETTERS = 32
_RG_MODE = re.compile(r"-[lc]|--(?:no-)?json|--count.*|--files-with.*")
_EMBEDDED_PATH = re.compile(r"-[A-Za-z]++([./].*)|.*[=@:](.+)", re.DOTALL)


class Operand(Struct, gc=False):
    at: int
    word: Word
    after_option: bool
    """It may be the value of an option that is not known here."""


class Usage(Struct, gc=False):
    name: str | None
    """The program without its folder, with `sh` for any shell. None if the line does not say."""
    program: Program = OTHER
    options: dict[str, list[Word]] = {}
    """Each option, with the values that it was given."""
    operands: Sequence[Operand] = ()
    values: set[int] = set()
    """The positions of the words that are an option's value."""
    files: Sequence[Word] = ()
    search: Search | None = None
    unsafe: int = -1
    """The position of the last word that only a rule which spells it out can allow."""
    skipped: int = 0
    """How many harmless words stand between `git` and its subcommand."""
    folders: tuple[Word, ...] = ()
    """Where `git -C` goes first."""


def program_name(word: Word) -> str | None:
    if not word.known or word.glob or word.text in _RESERVED:
        return None
    name = _SUFFIX.sub("", fold(word.text[-255:].replace("\\", "/").rpartition("/")[2]))
    return "sh" if name in SHELLS else name


def read(words: Sequence[Word]) -> Usage:
    name = program_name(words[0])
    usage = Usage(name, PROGRAMS.get(name or "", OTHER))
    if name == "tar" and len(words) > 1 and TAR_LISTS.fullmatch(words[1].text):
        usage.program = PROGRAMS["tar -t"]
    if name == "npm" and len(words) > 1:
        usage.program = PROGRAMS.get(f"{name} {words[1].text}", usage.program)
    start = _git(words, usage) if name == "git" else 1
    subcommand = usage.operands
    files = _split(words, start, usage)
    usage.unsafe = max([usage.unsafe, *_unsafe(words, start, usage)])
    usage.files = tuple(_find_files(usage, files))
    if len(words) > 2 and (name, words[1].text) in _CODE_OPTIONS and words[2].known and not words[2].glob:
        code = [words[2], *_embedded(words[2])]
        usage.files = tuple(word for word in usage.files if word not in code)
    usage.operands = (*subcommand, *usage.operands)
    if usage.program is PROGRAMS["git push"] and any(o.word.text[:1] == "+" for o in usage.operands):
        usage.options["--force"] = []
    return usage


def _git(words: Sequence[Word], usage: Usage) -> int:
    """Reads up to the subcommand, and returns the position after it."""
    at, usage.program = 1, GIT
    while at < len(words) and (option := words[at].text).startswith("-"):
        at += 2 if option in _GIT_VALUED else 1
        usage.options.setdefault(option.partition("=")[0], [])
        if option not in _GIT_HARMLESS or words[min(at, len(words)) - 1].glob or len(usage.folders) > 8:
            usage.unsafe = at - 1
        elif option == "-C":
            usage.folders += tuple(words[at - 1 : at])
    if at < len(words):
        usage.skipped = at - 1 if usage.unsafe < 0 else 0
        usage.program = PROGRAMS.get(f"git {words[at].text}", GIT)
        usage.operands = [Operand(at, words[at], False)]
        if words[at].glob:
            usage.unsafe = at
    return at + 1


def _names(text: str, program: Program) -> Iterator[tuple[str, str | None]]:
    """The options in one word, each with the value that is attached to it."""
    if text.startswith("--") or program.whole_options:
        name, equals, value = text.partition("=")
        yield name, value if equals else None
        return
    for at, letter in enumerate(text[1:], 2):
        if f"-{letter}" in program.valued:
            yield f"-{letter}", text[at:] or None
            return
        yield f"-{letter}", None


def _split(words: Sequence[Word], at: int, usage: Usage) -> list[Word]:
    """Sets the options and operands, and returns the files that hide among the options."""
    program, ended, after_option = usage.program, False, False
    operands: list[Operand] = []
    files: list[Word] = []
    while at < len(words):
        word = words[at]
        at += 1
        if ended or not word.text.startswith("-") or word.text == "-":
            operands.append(Operand(at - 1, word, after_option))
            after_option = False
            continue
        ended = word.text == "--" and not program.whole_options
        name = ""
        for name, attached in _names(word.text, program):
            values = usage.options.setdefault(program.same.get(name, name), [])
            if attached is not None:
                values.append(Word(attached, word.known, word.glob))
            elif name in program.valued and at < len(words):
                values.append(words[at])
                # To awk and to BSD's filters, whatever follows the first operand is a file.
                # Or an option that is not known here may have taken this one for its own value.
                swallowed = program.script is None and (after_option or word.text != name)
                is_filter = not program.recursive and program.here == "never"
                if words[at].glob or (is_filter and (operands or swallowed)):
                    files.append(words[at])
                usage.values.add(at)
                at += 1
        if name not in program.valued and "=" not in word.text:
            after_option = True
            files += _embedded(word) + (_attached(word) if not program.whole_options else [])
        else:
            after_option = False
    usage.operands = operands
    return files


def _unsafe(words: Sequence[Word], start: int, usage: Usage) -> Iterator[int]:
    """Reads every word whatever its place, so that a wrong guess about values hides no option."""
    program = usage.program
    versions = ("--version", "-v", "-V") if usage.name in ("node", "npm") else ("--version",)
    for at, word in enumerate(words):
        text = word.text
        unlisted = at and program.safe_words and (word.glob or not program.safe_words.fullmatch(text))
        if word.home or unlisted or (at > 1 and words[1].text in versions):
            yield at
        elif at < start or not (program.unsafe or program.abbreviations or program.flags):
            continue
        elif program.flags and text[:1] == "-" != text and at not in usage.values:
            yield from (at for name, _ in _names(text, program) if name not in program.flags)
        elif text in program.unsafe or (usage.name == "make" and "=" in text):
            yield at
        elif word.glob and text[0] != "-":
            if any(name[0] != "-" and fnmatchcase(name, simple_glob(text)) for name in program.unsafe):
                yield at
        elif text.startswith("-"):
            names = {name for name, _ in _names(text, program)}
            if program.whole_options:
                names.add(text.partition("=")[0][1:])
            hidden = word.glob and any(mark in text.partition("=")[0] for mark in "*?[")
            if hidden or names & program.unsafe or names & program.abbreviations:
                yield at
    # In some versions, one of these turns a listing back into a search.
    if usage.name == "rg" and "--files" in usage.options and any(map(_RG_MODE.fullmatch, usage.options)):
        yield len(words) - 1
    operands = usage.operands
    if program.operands is not None and program.listing.isdisjoint(usage.options):
        yield from (operand.at for operand in operands[program.operands :])
        yield from (operand.at for operand in operands if operand.word.glob)
        # BSD programs take whatever follows the first operand as another.
        if operands and program.operands:
            yield from range(operands[0].at + 1, len(words))
    if program.safe_script:
        scripts = [value for name in program.script or () for value in usage.options.get(name, ())]
        # The options of jq can move the script along. BSD sed takes the first operand before any -e.
        leading = operands[:1] if not scripts or (operands and operands[0].at == start) else []
        scripts += [operand.word for operand in (operands if usage.name == "jq" else leading)]
        moved = usage.name == "sed" or not {"--arg", "--argjson"}.isdisjoint(usage.options)
        if not all(program.safe_script.fullmatch(script.text) for script in scripts) or any(
            script.glob for script in (scripts if moved else scripts[:1])
        ):
            yield len(words) - 1


def _embedded(word: Word) -> list[Word]:
    """The path in `-f../x`, `if=x`, `@x` or `HEAD:x`. But `@/*` is JavaScript's usual import alias."""
    found = (
        None
        if "://" in word.text or (word.text == "@/*" and not word.glob)
        else _EMBEDDED_PATH.fullmatch(word.text)
    )
    return [Word(found[1] or found[2], word.known)] if found else []


def _attached(word: Word) -> list[Word]:
    """The names that `-wSsecrets.json` may hold, if any of its letters takes a value."""
    letters = len(re.split(r"[^A-Za-z0-9]", word.text[1:], maxsplit=1)[0])
    if letters > _MAX_LETTERS:
        return [UNKNOWN]
    return [Word(word.text[at:], word.known) for at in range(2, min(letters + 1, len(word.text) - 2))]


def _find_files(usage: Usage, files: list[Word]) -> list[Word]:
    program, options = usage.program, usage.options
    if program.reads == "nothing":
        return [operand.word for operand in usage.operands if operand.word.glob]
    operands = [operand.word for operand in usage.operands]
    if program.script is not None and program.script.isdisjoint(options) and operands:
        script = operands.pop(0)
        files += [script] if script.glob else []
    for name, values in options.items():
        files += [value for value in values if name not in program.text]
    files += [inner for word in (*files, *operands) for inner in _embedded(word)]
    files += operands

    recursive = program.recursive
    if searches := recursive is True or (recursive and not recursive.isdisjoint(options)):
        usage.search = (search := _search(usage)) and replace(search, sought=sought_by(usage))
    # Without operands a searcher reads the folder. For find, the operands after an option are tests.
    named = (
        any(not operand.after_option for operand in usage.operands[:1]) if usage.name == "find" else operands
    )
    if program.here == "always" or (not named and (program.here == "by default" or searches)):
        files.append(HERE)
    if program is PROGRAMS["npm ls"]:  # It prints where each package came from.
        files.append(Word(NPM_LIST))
    return files


def sought_by(usage: Usage, first: int = 0) -> tuple[str, ...] | None:
    """`first` is the pattern's place among the operands."""
    if usage.name in ("mv", "rm"):
        return None
    given = [word for name in ("-e", "--regexp") for word in usage.options.get(name, ())]
    patterns = given or [operand.word for operand in usage.operands[first : first + 1]]
    if usage.program.script is None or any(word.glob or not word.known for word in patterns):
        return ()
    options = usage.options.keys() - ({"-E"} if usage.name != "rg" else set())
    return sought.words([word.text for word in patterns], options)


def _search(usage: Usage) -> Search | None:
    def given(*names: str) -> tuple[str, ...]:
        return tuple(value.text for name in names for value in usage.options.get(name, ()))

    options = usage.options
    if usage.program is PROGRAMS["grep"]:
        only, skip = given("--include"), given("--exclude")
        # With both, grep's answer depends on their order.
        folders = tuple(f"{name}/" for name in given("--exclude-dir"))
        mixed = only and (skip or "--exclude-from" in options)
        follows = "-R" in options or "-S" in options
        return walk(
            () if mixed else only,
            (*(glob for glob in skip if not mixed and "/" not in glob), *folders),
            [FOLLOWS] * follows,
        )
    if usage.name != "rg":
        return walk(how=[FOLLOWS] * (usage.name == "diff"))
    if "--files" in options:
        return None
    globs, types = given("-g", "--glob", "--iglob"), given("-t", "--type")
    only = tuple(glob for glob in globs if not glob.startswith("!"))
    everything = any(name.startswith(("-u", "--unrestricted", "--no-ignore")) for name in options)
    how = {
        FOLLOWS: "-L" in options or "--follow" in options,
        HEEDS_IGNORES: not everything,
        SKIPS_HIDDEN: not (everything or types or "-." in options or "--hidden" in options),
        CHOICE_OVERRIDES: only,
    }
    skip = () if only else tuple(glob[1:] + end for glob in globs for end in ("", "/"))
    return walk(only, skip, [name for name, holds in how.items() if holds])
