"""One word of a command, as bash reads it."""

import os
import re

from msgspec import Struct

from nodgate.disk.names import choices


class Word(Struct, frozen=True, gc=False):
    text: str
    """After quote removal."""
    known: bool = True
    """False when an expansion decides what it is."""
    glob: bool = False
    home: bool = False
    """Began with `~` or `$HOME`. The text has the service's home folder, which may not be the agent's."""

    def alternatives(self) -> list["Word"]:
        """The words that `src/{a,b}.py` stands for. Any other is its own."""
        if not (self.glob and _FILES_IN_BRACES.fullmatch(self.text)):
            return [self]
        return [Word(text, glob="*" in text) for text in choices(self.text)]


UNKNOWN = Word("$_", known=False)

_ORDINARY = re.compile(r"[\w@%+=:,./^-]+")
# After a folder's name, braces can only make paths: no program, option or subcommand.
_FILES_IN_BRACES = re.compile(
    r"(?=.{,1024}\Z)(?!-)[\w.-]*+/[\w./*-]*+\{[\w./*-]*+(?:,[\w./*-]*+){1,32}\}[\w./*-]*+"
)
_PARAMETER = r"""\$(?:\w++|[@*#?$!=~^+-]|\{[^{}`'"\\(]*+\})"""
_LONE_DOLLAR = r"\$(?![{(\[\\])"
_PIECE = re.compile(
    rf"""(?P<bare>[^ \t\n'"\\$`|&;<>()]++)
    |'(?P<single>[^']*+)'
    |"(?P<double>(?:[^"\\$`]++|\\.|{_PARAMETER}|{_LONE_DOLLAR})*+)"
    |\\(?P<escaped>.)
    |(?P<expansion>{_PARAMETER}|\$'(?:[^'\\]++|\\.)*+'|\$(?="))
    |(?P<dollar>{_LONE_DOLLAR}(?!'))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
_EXPANSION = re.compile(_PARAMETER)
_HOME = re.compile(r'~(?=/|\Z)|("?)\$(?:HOME|\{HOME\})(?=/|"|\Z)')
_SEQUENCE_OR_TILDE = re.compile(r"\{[^{}.]*+\.\.|^~|^\w++\+?=(?:.*:)?~", re.DOTALL)


def read_word(source: str) -> Word | None:
    """None unless bash would read this as exactly one word. Substitutions must have been taken out."""
    if _ORDINARY.fullmatch(source):
        return Word(source)
    if _FILES_IN_BRACES.fullmatch(source) and not re.search(r"\{.*\.\..*\}", source):
        return Word(source, glob=True)
    home = _HOME.match(source)
    if home:
        source = (home[1] or "") + source[home.end() :]
    text, unquoted, known, at = [], [], True, 0
    while at < len(source):
        if not (piece := _PIECE.match(source, at)):
            return None
        kind, at = piece.lastgroup or "", piece.end()
        content = piece[kind]
        if kind == "escaped" and content == "\n":
            continue
        if kind == "double":
            known = known and not _EXPANSION.search(_ESCAPE.sub("_", content))
            content = _ESCAPE.sub(r"\1", content)
        known = known and kind != "expansion"
        text.append(content)
        unquoted.append(content if kind == "bare" else "_")
    bare = "".join(unquoted)
    braces = "}" in bare.partition("{")[2].partition(",")[2]
    return Word(
        (os.path.expanduser("~") if home else "") + "".join(text),
        known and not braces and not _SEQUENCE_OR_TILDE.search(bare),
        glob="*" in bare or "?" in bare or "]" in bare.partition("[")[2],
        home=bool(home),
    )
