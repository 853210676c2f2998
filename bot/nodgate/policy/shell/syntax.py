"""Splits a line into commands.

tree-sitter finds the tokens. Its grammar differs from bash in corners, so each word, and the space between
any two tokens, is checked against bash's own rules. A line that fails the check counts as unreadable.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from nodgate.policy.shell.words import UNKNOWN, Word, read_word

MAX_NESTING = 8
MAX_PIPES = 500

_BASH = Language(tree_sitter_bash.language())
_ASCII = bytes(range(128)) + b"_" * 128
_CHUNK = 1024
_ROUNDS = 100
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_OPAQUE = {*_SUBSTITUTIONS, "arithmetic_expansion", "array"}
_WHOLE = {
    *_OPAQUE,
    *("command_name", "concatenation", "string", "translated_string", "simple_expansion", "expansion"),
    *("brace_expression", "variable_assignment", "number", "heredoc_body"),
}
_COMMANDS = {"command", "declaration_command", "unset_command", "variable_assignments"}
_REDIRECTS = {"file_redirect", "herestring_redirect", "heredoc_redirect"}
_ARROWS = {"<", ">", ">>", ">|", "&>", "&>>", "<&", ">&", "<&-", ">&-", "<<", "<<-", "<<<"}
_OPERATORS = {"&&", "||", "|", "|&", ";", "(", ")"}
_KEYWORDS = {"{", "}", "!", "if", "then", "elif", "else", "fi"}
_DESCRIPTOR = re.compile(r"\{.*\}|\d+", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+(?:\[|\+?=)")
# Of all that `[[` can do, only these tests are the same as in `[`. Its comparisons can run commands.
_TEST_WORD = rb"""(?:[\w./-]++|"[\w./ -]++"|'[\w./ -]++')"""
_FILE_TEST = rb"(?:! )?-[defhLrswx] " + _TEST_WORD
_FILE_TESTS = re.compile(rb"\[\[ (%b(?: (?:&&|\|\|) %b)*+) \]\](?![^ \t\n;&|)])" % (_FILE_TEST, _FILE_TEST))
_CAT_DOCUMENT = re.compile(r"""\$\(cat <<[ ]?(['"]?)(\w++)\1\n(.*\n)\2\n[ \t]*+\)""", re.DOTALL | re.ASCII)
_PAIRED = re.compile(r"""(?<!\\)\([^()'"`\\#\n]*+\)""")
_EXPANDS = re.compile(r"[$`\\]")
_UNESCAPED_SUBSTITUTION = re.compile(r"(?<!\\)(?:\\\\)*+(?:`|\$\()")


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    plain: bool = True
    """Has no assignment and no redirect that matters, and is in no loop, function or background job."""
    simple: bool = True
    """Plain, but for redirects, literal assignments and `&`."""
    files: tuple[Word, ...] = ()
    """The targets of its redirects."""
    outputs: tuple[tuple[Word, bool], ...] = ()
    """Those that it writes, each with whether it empties the file first."""
    assignments: tuple[tuple[str, str], ...] = ()
    has_document: bool = False
    stdin: str | None = None
    """The text of its here-document."""
    before: tuple[str, ...] = ()
    """The operators between the last command and this one."""
    rewired: bool = False
    """Has a redirect such as `2>&1`."""
    both: bool = False
    """Has `&>`. To dash that ends a background job, and any further word starts another command."""
    aliases: tuple[tuple[Word, ...], ...] = ()
    """Its words under PowerShell's other names for the program."""
    unread: bool = False
    """Stands for a whole line, which would take too long to parse."""


def parse(line: str) -> list[Command]:
    """Every command, those in substitutions too. What cannot be read adds one whose program is unknown."""
    source = line.encode(errors="replace")
    reader, root = _Reader(source, 0, 0), _tree(source)
    if root:
        reader.read(_children(root), len(source))
    if not root or root.has_error or "\0" in line or not reader.sure or not reader.commands:
        reader.commands.append(Command([UNKNOWN], before=(";",), unread=not root))
        reader.plain = False
    for command in reader.commands:
        command.simple &= reader.plain
        if command.has_document and command.words and not (command.files or command.assignments):
            command.plain = True
        command.plain &= command.simple and not reader.background
    return reader.commands


def _tree(source: bytes) -> Node | None:
    """None if it cannot be had safely and in linear time."""
    # The parser can crash on other characters than ASCII, none of which is syntax to bash.
    source = source.translate(_ASCII)
    if len(source) <= MAX_PIPES:
        return Parser(_BASH).parse(source).root_node
    reads = 64 + 32 * len(source) // _CHUNK
    # After an error at the end, tree-sitter holds the GIL for a time that grows with the square of the pipes
    # and redirects. Those signs may also be mere text, which takes it few rounds of work.
    signs = source.count(b"|") - 2 * source.count(b"||") + source.count(b"<") + source.count(b">")
    rounds = _ROUNDS if signs > MAX_PIPES else math.inf

    def chunk(offset: int, _: object) -> bytes:
        # Each call lets other threads run. The count ends a parse that keeps going back.
        nonlocal reads
        reads -= 1
        return source[offset : offset + _CHUNK] if reads > 0 else b""

    def give_up(offset: int, has_error: bool) -> bool:
        nonlocal rounds
        rounds -= 1
        return rounds < 0

    try:
        tree = Parser(_BASH).parse(chunk, progress_callback=give_up)
    except ValueError:
        return None
    return tree.root_node if reads > 0 else None


def _children(node: Node) -> Iterator[Node]:
    cursor = node.walk()
    more = cursor.goto_first_child()
    while more and (child := cursor.node):
        yield child
        more = cursor.goto_next_sibling()


def _tokens(nodes: Iterator[Node]) -> Iterator[tuple[Node, str]]:
    """Each token and where it stands: in a "command", in a "redirect", or in neither."""
    stack = [(nodes, "")]
    while stack:
        siblings, place = stack[-1]
        if (node := next(siblings, None)) is None:
            stack.pop()
        elif (kind := node.type) in _WHOLE or not node.child_count:
            yield node, place or ("command" if kind == "variable_assignment" else "")
        elif kind in _COMMANDS or (kind == "test_command" and next(_children(node)).type == "["):
            stack.append((_children(node), "command"))
        elif kind in _REDIRECTS:
            stack.append((_children(node), "redirect"))
        else:
            stack.append((_children(node), place if kind.endswith("_expression") else ""))


def _literal_text(substitution: str) -> str | None:
    """What `$(cat <<'EOF' … EOF)` stands for, if every shell agrees."""
    if not (found := _CAT_DOCUMENT.fullmatch(substitution)):
        return None
    quote, delimiter, text = found.groups()
    # Bash also ends it at `EOF)`. The bash of macOS ends the substitution at any stray bracket.
    ends_early = f"\n{delimiter}" in f"\n{text}" or (
        ")" in _PAIRED.sub("", text) and re.search('[$`"]', text)
    )
    return None if ends_early or (not quote and _EXPANDS.search(text)) else text.rstrip("\n")


class _Reader:
    def __init__(self, source: bytes, at: int, depth: int) -> None:
        self.source, self.at, self.depth = source, at, depth
        self.commands: list[Command] = []
        self.sure = self.plain = True
        self.background = False
        self._current: Command | None = None
        self._operators: list[str] = []
        self._pieces: list[str] = []
        self._arrow = ""
        self._document: tuple[Command, str, str] | None = None

    def read(self, nodes: Iterator[Node], end: int) -> None:
        for node, place in _tokens(nodes):
            kind, start = node.type, node.start_byte
            if kind == "heredoc_body":
                self._here_document(node)
                continue
            if node.end_byte <= self.at:
                continue
            while kind in ("word", "command_name") and self.source[start : start + 1] == b"\n":
                start += 1
            self._gap(start)
            self.at = node.end_byte
            if kind == "comment":
                self.sure &= not self._pieces
            elif kind == "[[" and (tests := _FILE_TESTS.match(self.source, start)):
                self.sure &= not (self._current or self._pieces)
                inside = (word.decode().strip("'\"") for word in re.findall(_TEST_WORD + rb"|\S+", tests[1]))
                self._command().words += map(Word, ("[", *inside, "]"))
                self.at = tests.end()
            elif kind == "file_descriptor":
                self.sure &= not self._pieces and self.source[start : self.at].isdigit()
                self.plain &= self.at - start == 1
            elif place == "redirect" and kind in _ARROWS:
                # To bash, `{name}>` sets a variable, and the digits in `2>` are no word.
                self.sure &= not _DESCRIPTOR.fullmatch("".join(self._pieces)) or bool(self._arrow)
                self._end_word()
                self._command()
                self._arrow = "" if kind in ("<&-", ">&-") else kind
            elif node.is_named or place == "command":
                text = self._without_substitutions(node, start)
                if place:
                    self._pieces.append(text)
                else:
                    self.plain = False
            else:
                self._operator(kind)
        self._gap(end)
        self._end_command()
        self.sure &= self._document is None

    def _text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")

    def _gap(self, end: int) -> None:
        self.sure &= end >= self.at
        gap = self.source[self.at : end]
        if gap == b" - " and self._pieces and self.source.startswith(b"<<", end):
            # The grammar drops the last word of `python - <<END`.
            self._end_word()
            self._command().words.append(Word("-"))
        elif blank := gap.replace(b"\\\n", b""):
            self.sure &= not blank.strip(b" \t\n")
            self._end_word()
            if b"\n" in blank and (self._current or self._operators[-1:] == [")"]):
                self._operator(";")
        elif gap and not self._pieces:
            self.sure = False

    def _operator(self, kind: str) -> None:
        if kind in _KEYWORDS:
            self.sure &= self.source[self.at : self.at + 1] in b" \t\n;&|)<>"
        if kind in _KEYWORDS or kind == "(":
            self.sure &= not (self._current or self._pieces) or not self.plain
        elif kind == "&":
            self.background = True
        elif kind not in _OPERATORS:
            self.plain = False
        self._end_command()
        self._operators.append(kind)

    def _command(self) -> Command:
        if not self._current:
            self._current = Command(before=tuple(self._operators))
            self._operators.clear()
            self.commands.append(self._current)
        return self._current

    def _end_command(self) -> None:
        self._end_word()
        self.sure &= not self._arrow
        command, self._current, self._arrow = self._current, None, ""
        if command and command.plain and not command.words:  # Such as the `2>&1` after a subshell.
            self._operators[:0] = self.commands.pop().before

    def _end_word(self) -> None:
        if not self._pieces:
            return
        source, command, arrow = "".join(self._pieces), self._command(), self._arrow
        self._pieces, self._arrow = [], ""
        if (word := read_word(source)) is None:
            word, self.sure = UNKNOWN, False
        if arrow in ("<<", "<<-"):
            self.sure &= self._document is None
            command.plain, self._document = False, (command, arrow, source)
        elif arrow == "<<<":
            command.plain, command.stdin = False, word.text if word.known else None
            command.simple &= word.known
        elif arrow:
            command.rewired |= arrow in (">&", "<&")
            command.both |= arrow in ("&>", "&>>")
            if word.text != "/dev/null" and not (arrow in (">&", "<&") and word.text in ("0", "1", "2", "-")):
                self.sure &= len(command.files) < 64
                command.plain, command.files = False, (*command.files[:64], word)
                if arrow not in ("<", "<&"):
                    command.outputs = (*command.outputs[:64], (word, not arrow.endswith(">>")))
        elif not command.words and _ASSIGNMENT.match(source):
            name, _, value = word.text.partition("=")
            command.plain, command.assignments = False, (*command.assignments[:64], (name, value))
            command.simple &= word.known and name.isidentifier() and len(command.assignments) < 64
        else:
            self.sure &= not command.both
            command.words.append(word)

    def _here_document(self, body: Node) -> None:
        """It must end where bash ends it: at the first line that is its delimiter and nothing else."""
        self._end_word()
        document, self._document = self._document, None
        delimiter = read_word(document[2]) if document else None
        if not document or not delimiter:
            self.sure = False
            return
        command, arrow, written = document
        indent = rb"\t*" if arrow == "<<-" else b""
        last_line = re.compile(b"^" + indent + re.escape(delimiter.text.encode()) + b"$", re.MULTILINE)
        found = last_line.search(self.source, self.at, body.end_byte + len(written.encode()) + 1)
        if not found or found.end() < body.end_byte or self.source[self.at : body.start_byte].strip():
            self.sure = False
            return
        command.stdin = self._text(self.at, found.start())
        command.has_document = True
        self._operator(";")
        if written == delimiter.text:
            command.simple &= not _EXPANDS.search(command.stdin)
            rest = command.stdin = self._without_substitutions(body, body.start_byte)
            self.sure &= not _UNESCAPED_SUBSTITUTION.search(rest) and "\\\n" + written not in rest
        self.at = found.end()

    def _without_substitutions(self, token: Node, start: int) -> str:
        """The token's text with a parameter in place of each substitution, whose commands are read."""
        text = self._text(start, token.end_byte)
        if "(" not in text and "`" not in text:
            return text
        pieces, stack = [], [token]
        while stack:
            node = stack.pop()
            kind = node.type
            if kind == "command_substitution" and (literal := self._quoted_document(node, token)) is not None:
                pieces += [self._text(start, node.start_byte), re.sub(r'([$`"\\])', r"\\\1", literal)]
                start, self._command().has_document = node.end_byte, True
                continue
            if kind in _OPAQUE and node.start_byte >= start:
                opening = self.source[node.start_byte : node.end_byte]
                pieces += [self._text(start, node.end_byte - len(opening.lstrip())), UNKNOWN.text]
                start = node.end_byte
            if kind in _SUBSTITUTIONS:
                self._substitution(node)
            elif node.child_count:
                stack += reversed(list(_children(node)))
        return "".join([*pieces, self._text(start, token.end_byte)])

    def _quoted_document(self, node: Node, token: Node) -> str | None:
        """The text of a substitution that fills a pair of double quotes with a literal here-document."""
        quotes = node.parent
        if not quotes or quotes.type != "string" or quotes.start_byte != node.start_byte - 1:
            return None
        is_word = token in (quotes, quotes.parent) and token.type in ("string", "concatenation")
        if not is_word or quotes.end_byte != node.end_byte + 1 or self._arrow or not self._current:
            return None
        return _literal_text(self._text(node.start_byte, node.end_byte))

    def _substitution(self, node: Node) -> None:
        opening, *inside = _children(node)
        # Between backticks, bash takes out a layer of backslashes before it parses.
        escaped = opening.type == "`" and b"\\" in self.source[node.start_byte : node.end_byte]
        if self.depth >= MAX_NESTING or escaped or not inside:
            self.sure = False
            return
        inner = _Reader(self.source, opening.end_byte, self.depth + 1)
        inner._operators.append("(")
        inner.read(iter(inside[:-1]), node.end_byte - 1)
        self.commands += inner.commands
        self.sure &= inner.sure
        self.plain = False
