"""Undoes what a phone's keyboard does to a typed command or to JSON: long dashes and curly quotes."""

import re

_STRAIGHT = {**dict.fromkeys("“”„‟«»＂", '"'), **dict.fromkeys("‘’‚‛＇", "'")}
_SHELL_TOKEN = re.compile(
    r"""<<-? ?["'“‘]?(?P<end>\w++)["'”’]?[^\n]*+(?P<document>\n.*?(?:\n\t*(?P=end)$|\Z))"""
    rf"|\\.|…|[\"'{''.join(_STRAIGHT)}]|(?<![^\s\"'“‘])[—–](?=\w|\s|$)",
    re.DOTALL | re.MULTILINE,
)
_BEFORE_CODE = re.compile(r"(?: -[a-z]?[ce]|\beval|\bssh \S++) $")
_JSON_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*+"?|[“”„](?:[^“”"]|[“”"](?!\s*+(?:[:,\]}：，｝］]|$)))*+[“”"]?|[：，｛｝［］]',
    re.DOTALL,
)
_WIDE = str.maketrans("：，｛｝［］", ":,{}[]")


class _Mender:
    """Follows the quotes of one command."""

    def __init__(self, typed: str, original: str) -> None:
        known = set(original.split())
        words = (word for word in re.finditer(r"\S+", typed) if word[0] in known)
        self._kept = {at for word in words for at in range(*word.span())}
        self._opened = ""
        self._was_curly = self._holds_code = False
        self._quotations = 0

    def __call__(self, found: re.Match[str]) -> str:
        sign, at, typed = found[0], found.start(), found.string
        if found["document"]:
            return "<<" + mend_command(sign[2 : found.start("document") - at], "") + found["document"]
        if len(sign) > 1:  # Escaped, except that in single quotes a backslash is only itself.
            self._opened = "" if self._opened == "'" == sign[1] else self._opened
            return sign
        is_text = at in self._kept or (bool(self._opened) and not self._holds_code)
        if sign == "…":
            return sign if is_text else "..."
        if sign in "—–":
            # A phone makes either dash of two hyphens, and a word processor makes the short one of one.
            is_short = sign == "–" and re.match(r"\w\w?\b", typed[at + 1 : at + 4])
            return sign if is_text else "-" if is_short else "--"
        quote = _STRAIGHT.get(sign, sign)
        is_curly = sign != quote
        before, after = typed[at - 1 : at] or " ", typed[at + 1 : at + 2] or " "
        if sign == "’" and before.isalpha() and (after.isalpha() or not self._opened):  # An apostrophe.
            return sign
        if not self._opened:
            if is_curly and is_text:
                return sign
            self._opened, self._was_curly = quote, is_curly
            self._holds_code = bool(_BEFORE_CODE.search(typed[max(0, at - 80) : at]))
            return quote
        if quote != self._opened:
            return sign if is_text else quote
        if is_curly and self._is_quotation(sign, before, after, typed[at : at + 2000]):
            return sign
        self._opened = ""
        return quote

    def _is_quotation(self, sign: str, before: str, after: str, rest: str) -> bool:
        """Whether it belongs to the quoted text, and does not end it."""
        if not self._was_curly and self._opened in rest:
            return True
        if sign in "“‘" and before == " " != after:
            self._quotations += 1
            return True
        is_open, self._quotations = self._quotations > 0, max(0, self._quotations - 1)
        return is_open


def mend_command(typed: str, original: str) -> str:
    """Only where they stand as syntax: not in quoted prose, and not in a word that the original has."""
    return _SHELL_TOKEN.sub(_Mender(typed, original), typed)


def mend_json(typed: str) -> str:
    """The quotes and punctuation around strings, and nothing inside one."""

    def mend(found: re.Match[str]) -> str:
        token = found[0]
        if len(token) == 1:
            return token.translate(_WIDE)
        return token if token[0] == '"' else f'"{token[1:-1]}"'

    return _JSON_TOKEN.sub(mend, typed)
