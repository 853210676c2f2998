"""Unmasks a supposed secret that the same text goes on to run, or to use as a target."""

import re
import string
from collections.abc import Iterator

from nodgate.text.secrets import names, values
from nodgate.text.secrets.values import Span

_NAME_BEFORE = re.compile(r"""["']?\$? ?[=:] ?\]?["']?(\w++)""")
"""Matched on reversed text."""
_VARIABLE = re.compile(r"\$\{?(\w++)")
_SECRET_PLACE = re.compile(
    rf"""(?:(?:{names.KEYWORDS})\w*+["']?(?:[=:] ?| )|"""
    r"""bearer |basic |bot | -[pa] ?|\w:|echo (?:-n )?)["']?$""",
    re.I,
)
_EVALUATOR = re.compile(
    r"\beval\b|sh\b[^\n|;&]{0,20} -\w*c\b|"
    r"\|&? *+(?:sudo )?(?:[\w/]*/)?(?:(?:ba|z|da)?sh|python3?|node|perl|xargs)\b|"
    r"sh ++<|\b(?:ssh|su|watch|trap|let) |(?:source|\.) ++(?:<\(|/dev/)|\(\(|"
    r"@P\}|\b(?:exec\w*|system|popen)\(|shell=True"
)
# Such an eval can reach any word of the text. `eval "$(ssh-agent -s)"` reaches none.
_OPEN_EVAL = re.compile(
    r"""\beval ++(?!"?\$\((?!env|printenv|set|export|declare|echo|printf|cat)[\w /.-]++\))[^\n;]{0,80}[$`]"""
    r"""|sh -\w*c (?:"?[$`]|"[^"\n]{0,200}\$\()|(?:sh|source|\.) ++<(?:\(|<< ?"?\$)"""
)
_ANY_VARIABLE = re.compile(r"""\$\{!|[ "]\$\{?(?:[_1-9]\b|[@*])|\b(?:printenv|env|set) *+[|)]""")


def safe(text: str, spans: list[Span]) -> Iterator[Span]:
    """Of the spans, those that hide nothing even so."""
    used: set[str] = set()
    referred: set[str] = set()
    for variable in _VARIABLE.finditer(text):
        referred.add(variable[1])
        if not _SECRET_PLACE.search(text[max(0, variable.start() - 32) : variable.start()]):
            used.add(variable[1])
    evaluated = _evaluated(text)
    runs_any = evaluated is not None and bool(_OPEN_EVAL.search(text) or _ANY_VARIABLE.search(text))
    for start, end in spans:
        assigned = _NAME_BEFORE.match(text[max(0, start - 80) : start][::-1])
        name, value = assigned[1][::-1] if assigned else "", text[start:end]
        runs = runs_any or (evaluated is not None and (name in referred or name in evaluated))
        if runs and not values.INERT.fullmatch(value):
            continue
        if not (runs or name in used) or not (" " in value or values.is_name(value.rstrip(string.digits))):
            yield start, end


def _evaluated(text: str) -> set[str] | None:
    """The words that follow whatever runs text as code, other than as the name in an assignment."""
    words: set[str] | None = None
    position = 0
    while evaluator := _EVALUATOR.search(text, position):
        position = text.find("\n", evaluator.end()) + 1 or len(text)
        start = max(0, evaluator.start() - 80) if evaluator[0].startswith("|") else evaluator.end()
        words = words if words is not None else set()
        words.update(re.findall(r"""\b\w++(?!["']?\]? ?[=:])""", text[start:position]))
    return words
