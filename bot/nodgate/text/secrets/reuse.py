"""Unmasks a supposed secret where the text around it may run it, or use it as a target."""

import re
from collections.abc import Iterable, Iterator

from nodgate.disk.secrets import KEYWORDS, values
from nodgate.disk.secrets.values import Span

_QUOTED = r"""\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'"""
_DELIMITED = re.compile(r"""(?:^|["'>]|[:-] ++|\s= ++|\n *+)$""")
_ASSIGNED = re.compile(r"""(?P<sigil>\$?)\b(?P<name>\w++)["']?\]?(?P<sign> ?[=:] ?)\$?["']?$""")
_VARIABLE = re.compile(r"\$\{?(\w++)")
_INDIRECT = re.compile(r"\$\{!\w++\}|[(`](?:printenv|env|set)\b")
_PASSED_ON = re.compile(
    rf"(?:(?:{KEYWORDS})\w*+[\"']?(?:=|: | )|bearer |basic |bot |(?<!command)(?<!time) -[pa] ?|\w:|"
    r"""(?P<printed>echo (?:-n )?))(?P<quote>["'])?$""",
    re.I,
)
_SCRIPT = re.compile(
    r"(?:\b(?:eval|ssh|su|watch|trap)\b[ (]|sh\b[^\n|;&]{0,20} -\w*c\b|(?:sh|source|\.) ++(?=<|/dev/)|"
    r"\$\{(?=\w++@P)|\b(?:exec\w*+|system|popen|run)\(|"
    r"\b(?:echo|printf|printenv) (?=[^\n|]{0,200}+\|&? *+"
    r"(?:sudo )?[\w/]{0,20}(?:sh|python3?|node|perl|xargs)\b))"
    rf"((?:<<-? ?\w.*?(?:\n[A-Z]++\n|\Z)|{_QUOTED}|[^\n;&|])*+)",
    re.DOTALL,
)
_COMPUTED = re.compile(
    r"""(?:\beval|sh(?: -\w*c| <<<)?|source|\.) """
    r""""?(?:\$\{?[\w@*]|[$<]\((?:echo|printf|cat))"""
)
_ASSIGNMENT = re.compile(rf"\b(\w++)\+?=((?:{_QUOTED}|[^\s;])*+)")
_MENTION = re.compile(r"""\b\w++(?!["']?\]? ?[=:](?!-))""")


def delimited(text: str, spans: Iterable[Span], in_settings: bool) -> Iterator[Span]:
    """After `A=b c` a shell runs `c`, so a mask covers a space only in the value's own quotes.

    But a file of secret settings holds passphrases without them.
    """
    for start, end in spans:
        before, space = text[max(0, start - 40) : start], text.find(" ", start, end)
        if in_settings and space > 0 and values.passphrase(text[start:end]):
            yield start, end
        elif not (re.search(r"\w= ++$", before) and values.could_be_command(text[start:end])):
            yield start, end if space < 0 or _DELIMITED.search(before) else space


def _evaluated(text: str) -> Iterator[str]:
    """The names in whatever is run as code. In single quotes, a variable is expanded but not read again."""
    for script in _SCRIPT.findall(text):
        for piece in re.split(f"({_QUOTED})", script):
            yield from (
                _evaluated(piece[1:-1]) if re.match(r"'[^$]*+\$.*'$", piece) else _MENTION.findall(piece)
            )


def safe(text: str, spans: list[Span]) -> Iterator[Span]:
    evaluated = set(_evaluated(text))
    for name, value in reversed(_ASSIGNMENT.findall(text) if evaluated else []):
        evaluated.update(_MENTION.findall(value) if name in evaluated else ())
    used, split = set(), set()  # As something other than a secret; other than as one quoted argument.
    for variable in _VARIABLE.finditer(text):
        passed = _PASSED_ON.search(text[max(0, variable.start() - 32) : variable.start()])
        used.add("" if passed else variable[1])
        split.add("" if passed and passed["quote"] and not passed["printed"] else variable[1])
    is_computed, is_indirect = _COMPUTED.search(text), _INDIRECT.search(text)
    for start, end in spans:
        value, assigned = text[start:end], _ASSIGNED.search(text, max(0, start - 80), start)
        name = assigned["name"] if assigned else None
        # A computed script may hold any text of the line, but reaches a quoted variable only by its name.
        in_script = is_computed and (is_indirect or not text.endswith(("='", '="'), 0, start))
        if (in_script or name in evaluated) and not values.INERT.fullmatch(value):
            continue
        in_shell = assigned and assigned["sign"] == "=" and not assigned["sigil"]
        is_used = in_shell and (is_indirect or name in (split if " " in value else used))
        if not ((is_used or name in evaluated) and values.could_be_command(value)):
            yield start, end
