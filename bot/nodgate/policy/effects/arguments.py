"""A command's words as options and operands, and the table's patterns over them."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

Word = str | None


class Operand(NamedTuple):
    text: Word
    at: int
    after: str
    """The option right before it, if the table does not say that it takes a value. It still might."""


class Arguments:
    def __init__(self, words: Sequence[Word], valued: Collection[str]) -> None:
        self.operands: list[Operand] = []
        self.options: dict[str, list[Word]] = {}
        """Each with its values. `-rf` is there as itself, as `-r` and as `-f`."""
        self.written: set[str] = set()
        """The options' names as they were written."""
        self.variable = False
        """Whether a word that is not literal could be an option."""
        self.ambiguous = False
        """Whether an option stands where a value belongs."""
        self.doubtful: set[str] = set()
        """Options right after one that might take a value, for all that the table says."""
        self.before_valued: set[str] = set()
        """Unlisted options right before one with a value, which is an operand if they take a value too."""
        waiting, after, ended = "", "", False
        for at, word in enumerate(words[1:], 1):
            if word and word[0] == "-" and len(word) > 1 and not ended and not (waiting and " " in word):
                self.ambiguous |= bool(waiting)
                if after:
                    self.doubtful.add(word.partition("=")[0])
                ended = word == "--"
                waiting = self._add_option(word, valued)
                if after and waiting:
                    self.before_valued.add(after)
                after = "" if waiting or ended or "=" in word else word
            elif waiting:
                self.options[waiting].append(word)
                waiting = ""
            else:
                self.operands.append(Operand(word, at, after))
                self.variable |= word is None and not ended
                after = ""

    def _add_option(self, word: str, valued: Collection[str]) -> str:
        """Returns the option's name if the next word is its value."""
        name, equals, value = word.partition("=")
        self.written.add(name)
        values = self.options.setdefault(name, [])
        if word[1] != "-" and name not in valued:
            for end, letter in enumerate(name[1:], 2):
                short = self.options.setdefault(f"-{letter}", [])
                if f"-{letter}" in valued:
                    if end == len(word):
                        return f"-{letter}"
                    short.append(word[end:])
                    return ""
        if equals:
            values.append(value)
        return name if name in valued and not equals else ""

    def values(self, names: Collection[str]) -> list[Word]:
        return [value for name in names for value in self.options.get(name, ())]


class Choices:
    """Alternatives such as `get|list-*`, which ignore case."""

    def __init__(self, text: str) -> None:
        choices = text.lower().split("|")
        self.plain = frozenset(choice for choice in choices if "*" not in choice)
        self.globs = [choice for choice in choices if "*" in choice]

    def __contains__(self, word: str) -> bool:
        word = word.lower()
        return word in self.plain or any(fnmatchcase(word, glob) for glob in self.globs)


class _Options:
    """Alternatives such as `-f|--force*|-X=delete`."""

    def __init__(self, text: str) -> None:
        choices = [choice.partition("=") for choice in text.split("|")]
        self.names = {name for name, _, _ in choices}
        self.plain = {name for name, equals, _ in choices if not equals and not name.endswith("*")}
        self.prefixes = tuple(name[:-1] for name, _, _ in choices if name.endswith("*"))
        self.valued = [(name, Choices(value)) for name, equals, value in choices if equals]

    def given(self, arguments: Arguments, guess: bool) -> bool:
        for name in arguments.options:
            if name in self.plain or name.startswith(self.prefixes):
                return True
        for name, choices in self.valued:
            for value in arguments.options.get(name, ()):
                if guess if value is None else value in choices:
                    return True
        return False


class Pattern:
    """The syntax is at the top of table/labels.toml."""

    def __init__(self, text: str) -> None:
        terms = text.split()
        self.needed = [_Options(term) for term in terms if term[0] == "-"]
        self.barred = [_Options(term[1:]) for term in terms if term[0] == "!"]
        self.leading = "^" in terms
        self.closed = "$" in terms
        self.skips = "..." in terms or "*" in terms
        self.words = [None if term == "..." else Choices(term) for term in terms if term[0] not in "-!^$"]

    def match(self, arguments: Arguments, operands: Sequence[Operand], guess: bool = False) -> int | None:
        """How many operands it takes up. With `guess`, a variable may be anything."""
        at, skipping = 0, False
        for choices in self.words:
            if choices is None:
                skipping = True
                continue
            while True:
                if at == len(operands):
                    return None
                text = operands[at].text
                at += 1
                if (guess or "*" in choices.globs) if text is None else text in choices:
                    break
                if not skipping:
                    return None
            skipping = False
        if self.closed and at < len(operands):
            return None
        if not (guess and arguments.variable and not self.leading):
            for options in self.needed:
                if not options.given(arguments, guess):
                    return None
        return None if any(options.given(arguments, False) for options in self.barred) else at
