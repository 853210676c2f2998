"""Reads a shell line into words, and remembers where each character stood and whether it is literal.

The policy's parser refuses what it cannot judge. This one must go on, and gives up only where bash might
see a quote begin or end somewhere else.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from nodgate.disk.secrets.values import EXPANSION, Span

SHELL = re.compile(r"(?:ba|z|da|k|a|fi)?sh|su|runuser|pwsh|powershell|flock|script")
"""Programs that read a script."""
_MOST_NESTED = 8
_BLANK = re.compile(r"(?:[ \t]|\\\n)*+")
_OPERATOR = re.compile(r"\d*+(?:<<<|<<-?|[<>]&|>[>|]?(?!\()|<>?(?!\())|&>>?|\|\||\|&?|&&?|[;()\n]")
_COMMENT = re.compile(r"(?<![^ \t\n;])#[^\n]*+")
_LITERAL = {
    "": re.compile(r"""[^ \t\n;|&<>()'"\\$`{]++|\{(?![^ \t\n]{0,200},)"""),
    '"': re.compile(r'[^"\\$`]++'),
    "<<": re.compile(r"[^\\$`]++"),
    "$'": re.compile(r"[^'\\]++"),
}
_PLAIN_WORD = re.compile(r"""[^ \t\n;|&<>()'"\\$`{]++(?![^ \t\n;|&)])""")
_ESCAPABLE = {'"': '"\\$`', "<<": "\\$`", "$'": "'\\"}
_VARIABLE = re.compile(
    r"""\$(?:[A-Za-z_]\w*+|[\d@*#?$!-]|\{[^{}'"`\\()]*+\}|\(\([^()'"`\\]*+\)\))|`(?:[^`\\]|\\.)*+`""",
    re.ASCII | re.DOTALL,
)
_OTHER_GRAMMAR = re.compile(r"=~$|\w++\[[^\]]*+$")


class _Unreadable(Exception):
    pass


class _Part(Struct, frozen=True, gc=False):
    text: str
    start: int
    end: int
    quote: str | None
    """None for what is not literal."""


def _program(text: str) -> str:
    return text[-40:].rpartition("/")[2]


class Word(Struct, frozen=True, gc=False):
    """A large script has half a million, so they are kept small."""

    text: str
    program: str
    """What it would start."""
    source: tuple[_Part, ...] | int
    """Its parts, or only where it starts if it is one unquoted literal."""

    @staticmethod
    def of(*parts: _Part) -> "Word":
        text = "".join([part.text for part in parts])
        return Word(text, _program(text), parts)

    @property
    def parts(self) -> tuple[_Part, ...]:
        if isinstance(self.source, int):
            return (_Part(self.text, self.source, self.source + len(self.text), ""),)
        return self.source

    def locate(self, spans: Iterable[Span]) -> Iterator[Span]:
        """Where spans of its text stand in the line, less expansions. The quotes that show still pair up."""
        offsets: list[int] = []
        for start, end in spans:
            offsets = offsets or [0, *accumulate(len(part.text) for part in self.parts)]
            run: list[_Part] = []
            for index in range(bisect_right(offsets, start) - 1, bisect_right(offsets, end - 1)):
                part, offset = self.parts[index], offsets[index]
                if part.quote is None:
                    yield from _covering(run)
                    run = []
                elif len(part.text) == part.end - part.start:
                    first, last = max(start - offset, 0), min(end - offset, len(part.text))
                    run.append(replace(part, start=part.start + first, end=part.start + last))
                else:
                    run.append(part)
            yield from _covering(run)


def _covering(run: list[_Part]) -> Iterator[Span]:
    """One span from each part to the last that is quoted like it."""
    last = {part.quote: index for index, part in enumerate(run)}
    index = 0
    while index < len(run):
        yield run[index].start, run[last[run[index].quote]].end
        index = last[run[index].quote] + 1


def vector(earlier: Iterable[str], text: str, later: Iterable[str]) -> list[Word]:
    """The words of an argument vector, of which only `text` is being read."""
    before, after = ([Word.of(_Part(word, 0, 0, None)) for word in words] for words in (earlier, later))
    return [*before, Word.of(_Part(text, 0, len(text), "'")), *after]


def joined(words: Iterable[Word]) -> Word:
    """As `eval`, `ssh` and `echo` put their arguments together."""
    return Word.of(*[part for word in words for part in (_Part(" ", 0, 0, None), *word.parts)][1:])


class Command(Struct):
    words: list[Word] = []
    inputs: list[Word] | tuple[()] = ()
    """Here-documents and here-strings. Few commands have any, so the list is made on need."""
    outputs: list[Word] | tuple[()] = ()
    piped_to: "Command | None" = None
    opens_group: bool = False
    """Then the commands after it share its input."""

    @property
    def programs(self) -> list[str]:
        return [word.program for word in self.words]

    @property
    def plain_texts(self) -> tuple[str, ...] | None:
        """Its words, if none is quoted or expands."""
        texts = [word.text for word in self.words if isinstance(word.source, int)]
        return tuple(texts) if len(texts) == len(self.words) else None


class Line:
    def __init__(self, text: str) -> None:
        self.commands: list[Command] = []
        self.unread: list[Span] = []
        """Comments, backquotes, and all from where the reading gave up."""
        self._text, self._at, self._end, self._sure = text, 0, len(text), 0
        self._plain: dict[str, Word] = {}
        """A script repeats its words, which then share their texts."""
        try:
            self._list(0)
        except _Unreadable:
            self.unread = [span for span in self.unread if span[1] <= self._sure]
            self.unread.append((self._sure, len(text)))

    def _list(self, depth: int) -> None:
        """Up to the bracket that ends a substitution, or to the end."""
        text, brackets, redirect = self._text, 0, ""
        documents: list[tuple[Command, _Part, bool]] = []
        groups: list[list[Command]] = []
        self.commands.append(command := Command())
        while (at := _BLANK.match(text, self._at, self._end).end()) < self._end:  # type: ignore[union-attr]
            self._at = at
            self._sure = self._sure if depth or documents else at
            if text[at] == "#" and (comment := _COMMENT.match(text, at, self._end)):
                self.unread.append((at + 1, comment.end()))
                self._at = comment.end()
            elif not (operator := _OPERATOR.match(text, at, self._end)):
                word = self._word(depth)
                is_other = text[at] not in "'\"" and _OTHER_GRAMMAR.match(word.text)
                if text[at] == "#" or is_other or (depth and word.text == "case"):
                    raise _Unreadable
                if redirect in ("<<", "<<-"):
                    documents.append((command, _Part(word.text, at, self._at, ""), redirect == "<<-"))
                elif redirect == "<<<":
                    command.inputs = _with(command.inputs, word)
                elif redirect in (">", ">>", ">|", "&>", "&>>"):
                    command.outputs = _with(command.outputs, word)
                elif not redirect:
                    if not command.words and text[at : self._at] in ("{", "}"):
                        _group(groups, word.text == "{", command)
                    command.words.append(word)
                redirect = ""
            else:
                self._at, sign = operator.end(), operator[0].lstrip("0123456789")
                if "<" in sign or ">" in sign:
                    redirect = sign
                    continue
                if sign == "(" and at and text[at - 1] in "(@!+*?":  # Arithmetic, or a pattern.
                    raise _Unreadable
                brackets += (sign == "(") - (sign == ")")
                if depth and brackets < 0:
                    break
                while sign == "\n" and documents:
                    self._document(*documents.pop(0), depth)
                if command.words or command.inputs or command.outputs:
                    before, command = command, Command()
                    before.piped_to = command if sign in ("|", "|&") else None
                    self.commands.append(command)
                    if groups and not (before.piped_to or before.outputs):
                        groups[-1].append(before)
                if sign in ("(", ")"):
                    _group(groups, sign == "(", command)
        else:
            self._at = at
        if documents and depth:
            raise _Unreadable

    def _document(self, command: Command, part: _Part, strips_tabs: bool, depth: int) -> None:
        """`part` is its delimiter."""
        text, start = self._text, self._at
        is_literal = len(part.text) != part.end - part.start  # It lost its quotes.
        if not re.fullmatch(r"[\w.-]++", part.text) or "\n" in text[part.start : part.end]:
            raise _Unreadable
        end = after = start
        while end < self._end:
            after = text.find("\n", end, self._end) + 1 or self._end
            line = text[end:after].removesuffix("\n").lstrip("\t" * strips_tabs)
            if line == part.text:
                break
            if (depth and line.startswith(part.text)) or (not is_literal and _may_join(line, part.text)):
                raise _Unreadable
            end = after
        body = [_Part(text[start:end], start, end, "'")] if is_literal else []
        if not is_literal:
            outer, self._end = self._end, end
            self._read(body, "<<", depth)
            self._end = outer
            if text.endswith("\\\n", start, end):
                raise _Unreadable
        command.inputs = _with(command.inputs, Word.of(*body))
        self._at = after

    def _word(self, depth: int) -> Word:
        if plain := _PLAIN_WORD.match(self._text, self._at, self._end):
            start, self._at = plain.span()
            if (same := self._plain.get(text := plain[0])) is None:
                same = self._plain[text] = Word(text, _program(text), start)
            return Word(same.text, same.program, start)
        parts: list[_Part] = []
        self._read(parts, "", depth)
        return Word.of(*parts)

    def _read(self, word: list[_Part], quote: str, depth: int) -> None:
        """To the end of the word, or of these quotes. One that is never closed runs to the end."""
        text = self._text
        while (at := self._at) < self._end:
            sign, two = text[at], text[at : min(at + 2, self._end)]
            if literal := _LITERAL[quote].match(text, at, self._end):
                self._add(word, literal[0], literal.end(), quote)
            elif sign == quote[-1:] != "<":
                self._at += 1
                return
            elif two == "\\\n" and quote != "$'":
                if text[at - 1] in "$<":  # Bash joins the lines before it reads on.
                    raise _Unreadable
                self._add(word, "", at + 2, None)
            elif sign == "\\" and (not quote or two[1:] in _ESCAPABLE[quote]):
                self._add(word, two[1:], at + len(two), quote)
            elif sign == "\\" and quote == "$'":
                self._add(word, "\n" if two == "\\n" else EXPANSION, at + len(two), None)
            elif not quote and sign == "'":
                end = text.find("'", at + 1, self._end)
                self._at += 1
                stop = end if end >= 0 else self._end
                self._add(word, text[at + 1 : stop], stop, "'")
                self._at += end >= 0
            elif not quote and (sign == '"' or two == "$'"):
                self._at += 1 + (sign == "$")
                self._read(word, two if sign == "$" else sign, depth)
            elif variable := _VARIABLE.match(text, at, self._end):
                self.unread += [(at + 1, variable.end() - 1)] if sign == "`" else []
                self._add(word, EXPANSION, variable.end(), None)
            elif two == "$(" or (not quote and two in ("<(", ">(")):
                if depth == _MOST_NESTED or text.startswith("(", at + 2):
                    raise _Unreadable
                self._at += 2
                self._list(depth + 1)
                word.append(_Part(EXPANSION, at, self._at, None))
            elif sign == "`" or two in ("${", "$["):
                raise _Unreadable
            elif sign == "{":  # Braces make several words of one, so nothing after them is a literal.
                self._at += 1
                self._read_braces(word, depth)
            elif sign in "$\\":
                self._add(word, sign, at + 1, quote)
            else:
                return

    def _read_braces(self, word: list[_Part], depth: int) -> None:
        if depth == _MOST_NESTED:
            raise _Unreadable
        start = self._at - 1
        self._read([], "", depth + 1)
        self.unread.append((start + 1, self._at))
        word.append(_Part(EXPANSION, start, self._at, None))

    def _add(self, word: list[_Part], text: str, end: int, quote: str | None) -> None:
        word.append(_Part(text, self._at, end, quote))
        self._at = end


def _with(words: list[Word] | tuple[()], word: Word) -> list[Word]:
    (longer := words or []).append(word)
    return longer


def _group(groups: list[list[Command]], opens: bool, command: Command) -> None:
    """What a group's commands print goes where the command at its closing bracket sends it."""
    if opens:
        groups.append([])
        command.opens_group = True
    elif groups:
        for member in groups.pop():
            member.piped_to = command


def quotes_at(text: str, sign: str) -> dict[int, str]:
    """Where the sign stands in the words of a line, and in which quote."""
    parts = (part for command in Line(text).commands for word in command.words for part in word.parts)
    return {
        at: part.quote
        for part in parts
        if part.quote is not None
        for at in range(part.start, part.end)
        if text[at] == sign
    }


def _may_join(line: str, delimiter: str) -> bool:
    """Whether a line that goes on in the next could make the delimiter."""
    return line.endswith("\\") and delimiter.startswith(line[:-1])
