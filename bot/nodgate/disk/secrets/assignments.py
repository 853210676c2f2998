"""Values that are given to a secret's name, in text of any language: settings, code, headers and SQL."""

import re
from collections.abc import Iterator

from nodgate.disk.secrets import KEYWORDS, names, values
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span

STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\n]|'')*+')"""

_LEAD = re.compile(
    # A call that takes the secret after a user or a payload.
    r"(?P<call>(?:auth(?: ?= ?|(?<=basicauth)|(?<=digestauth)|(?<=db\.auth))\(|\.login\(|"
    r"""jwt\.(?:sign|verify)\(|getconnection\([^,()\n]{1,200}+,)[^,()\n]{1,80}+, ?(?=["']))|"""
    rf"(?P<name>(?:{KEYWORDS})[\w.-]{{0,40}}+)(?:"
    r"""(?P<pair>["']?,?\s{1,80}+["']?value["']?[ ]{0,40}+[:=][ ]{0,40}+|: [>|][+-]?\r?\n ++)"""
    r"""|(?P<tagged>(?:"|</key|</name)>\s{0,80}+<(?:value|string)>)|(?P<listed>\r?\n *+- )"""
    # What it falls back on, or is compared with.
    r"""|(?P<apart>["']?[)\]]?(?:\s{1,40}+(?:\|\||\?\?|or)\s{1,40}+| ?[!=]==? ?|,\s{0,40}+default ?= ?|"""
    r"""(?<=") \{[^{}]{0,200}?\sdefault ++= )(?=["']))"""
    r"| for \S{1,120}+ ?= ?(?:password\()?(?=')"
    r"|(?P<typed>: ?&?[a-z]{3,9} = )"
    r"""|(?:\\?["'])?\]?(?P<sign>=(?![> ])|[ \t]{0,40}+(?::=|=>|[?:]?=(?!=)|[:：])[ \t]{0,40}+)"""
    r"""|(?P<argument>["'],\s{0,40}+(?=["'])|\((?=["']))|"""
    r"""(?P<element>(?: \w{1,20}+="[^"<>]{0,40}+")?>)|(?P<spaced> ++))"""
    r"""|bearer ++|identified (?:with \w{1,40} )?by (?=["'])"""
)
_NAME_START = re.compile(r"[\w.-]*+")
_QUOTED = re.compile(rf"""[rbuENf@]?({STRING}|'(?:[^'\\\n]|\\.)*+')(?![\w"'])|\\("[^"\n]*?)\\(?=")""")
_ESCAPED = re.compile(r"""'((?:[^'\\\n]|\\.)*+)'(?=[\s,;)]|$)""")
_REST_OF_LINE = re.compile(r"\S++(?=[ \t\r]*+(?:\n|$|(?<=[ \t])#))")
_STARTS_LINE = re.compile(r"(?:^|\n)[ \t+#-]*+(?:export |ENV |ARG |set )?$")
_WORD = re.compile(r"""(?:[^\s;|&<>()"'`\\,$]|[$,](?=[^\s("'{]))++""")
_IN_QUERY = re.compile(r"""[^\s&;|<>()"'`\\]++""")
_IN_LIST = re.compile(r"""(?:[^\s;"\\]|\\[^\sn](?=[^\s;]*;)|\\(?![\s"n]))++""")
_IN_ELEMENT = re.compile(r"[^<\n]++(?=</)")
_IN_QUOTES = {quote: re.compile(rf"(?:[^\s\\{quote}]|\\[^\sn])++(?=\\?{quote})") for quote in "'\""}
_NEXT_FIELD = re.compile(r"[&;,](?:[A-Za-z][a-z_.]{3,30}+(?: ?[A-Z][a-z]++)?|id|to|db|[Uu]id)=")
_EXPRESSION = re.compile(
    r"[*&!(\[{]*+(?:[a-z_]{2,}+\d*+|[A-Z]*+(?:[a-z]{2,}+[A-Z]*+)++|[A-Z_]{2,}+|[a-z]++(?:[A-Z][a-z]++)++)"
    r"(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+(?P<rest>[(\[<](?:[\w.\"'=*,\[\]()<>-]*+)|[,;:)\]}]*+)"
)
_LINE = re.compile(r"[^\r\n]*+")
_SCHEME = re.compile(r"[A-Za-z][\w-]{1,23}+ ++(?=\S)")
_KNOWN_SCHEME = re.compile(r"(?:bearer|basic|token|bot) ++", re.I)
_PARAMETER = re.compile(r"""(?:^|[ ,;])[\w.-]++="?([^\s,;"]{16,}+)""")
_TAKES_DEFAULT = re.compile(r"(?:passw(?:or)?d|pwd|authorization)\d*+$", re.I)
_DEFAULT = re.compile(
    r"""(?:\b(?P<name>\w{1,64}+)(?:=|(?P<colon>: ))|^ *+: )["']?"""
    rf"\$\{{(?P<variable>[\w.]++)(?::?[-=]|(?P<spring>:)(?!\+))(?P<value>{values.INERT.pattern})\}}",
    re.MULTILINE,
)
_HEADER_VALUE = re.compile(r"""(?:[^\n"'|&]|(?<==)"[^"\s]*+")*+""")


def given(value: str, name: str, start: int = 0, bare: Secrecy = Secrecy.LIKELY) -> Iterator[Span]:
    """For a value whose end is known, as that of a JSON string or of a shell word is."""
    if not (secrecy := names.secrecy(name, bare)):
        return
    header = name[-13:].lower()
    scheme = (_SCHEME if header == "authorization" else _KNOWN_SCHEME).match(value)
    if header.endswith("cookie") or (scheme and re.match(r'\w++=(?:"|[^\s,]++, )', value[scheme.end() :])):
        for parameter in _PARAMETER.finditer(value):
            yield from values.spans(parameter[1], start + parameter.start(1), Secrecy.UNLESS_NAMED)
        if "=" in value.rstrip("="):
            return
    if scheme:
        value, start, secrecy = value[scheme.end() :], start + scheme.end(), Secrecy.SURE
    elif not name.isupper() and (field := _NEXT_FIELD.search(value)):
        rest = value[field.start() :][:512].partition(" ")[0]
        yield from values.moved(spans(rest, in_source=False, nested=True), start + field.start())
        value = value[: field.start()]
    yield from values.spans(value, start, secrecy)


def defaults(text: str, *, in_shell: bool) -> Iterator[Span]:
    """As in `DB_PASSWORD=${DB_PASSWORD:-…}`, or with no dash in Spring."""
    for found in _DEFAULT.finditer(text) if "${" in text else ():
        is_other = in_shell and (found["colon"] or found["spring"])
        if not (is_other or values.could_be_command(found["value"])):
            yield from given(found["value"], found["name"] or found["variable"], found.start("value"))


def _bare(text: str, start: int, before: str, lead: re.Match[str]) -> re.Match[str] | None:
    """A value with no quotes. Symbols count as its own only if nothing else could follow it."""
    if lead["element"]:
        return _IN_ELEMENT.match(text, start) if before.endswith("<") else None
    if lead["tagged"]:
        return _IN_ELEMENT.match(text, start)
    if before.endswith(("?", "&")):
        return _IN_QUERY.match(text, start)
    if before.endswith(";"):
        return _IN_LIST.match(text, start)
    if before[-1:] in _IN_QUOTES and text[lead.end("name")] not in "\\'\"":
        return _IN_QUOTES[before[-1]].match(text, start, start + 512) or _WORD.match(text, start)
    alone = (lead["pair"] or _STARTS_LINE.search(before)) and _REST_OF_LINE.match(text, start)
    return alone or _WORD.match(text, start)


def _is_code(value: str, name: str, following: str, lead: re.Match[str], in_source: bool) -> bool:
    """Whether what has no quotes is a variable or a call."""
    if not (expression := _EXPRESSION.fullmatch(value)):
        return in_source and lead[0].endswith(" ")
    if in_source or expression["rest"] or following in tuple("(),"):
        return True
    is_variable = names.secrecy(value) and not value.isalpha() and lead[0].endswith(" ")
    return (
        bool(is_variable) or value.lower() == name.lower() or (" =" in lead[0] and value.count(".") in (1, 2))
    )


def _is_meant(name: str, value: str, is_quoted: bool, before: str, lead: re.Match[str]) -> bool:
    """Whether the value is given to that name, and does not just follow it."""
    if lead["apart"]:
        return names.secrecy(name.rpartition(".")[2]) >= Secrecy.SURE
    if lead["listed"] or (lead["argument"] and name.startswith("--")):
        return name.startswith("--") and not value.startswith("-")
    if lead["argument"]:
        is_call = lead["argument"] == "(" or before.endswith(("('", '("', "( '", '( "'))
        return is_call and (name.isupper() or bool(_TAKES_DEFAULT.search(name)))
    if lead["spaced"]:
        if name.startswith("--") or before.endswith("ENV "):
            return is_quoted or not (value.isascii() and value.isalpha()) or len(value) >= 16
        if name.lower() == "password" and (is_quoted or re.search(r"\blogin \S+\s+$", before)):
            return True
        if name in ("requirepass", "masterauth") and _STARTS_LINE.search(before):
            return True
        is_word = values.INERT.fullmatch(value) and not before.endswith("/")
        return bool(is_word) and names.secrecy(name) > Secrecy.IF_GENERATED and values.is_token(value)
    if lead["sign"] == ":" and not is_quoted and name.lower() != "authorization":
        # As often a refspec, an image's tag, a task or part of an ARN.
        return not before.endswith((":", "/")) and (
            values.looks_generated(value) or ("pass" in name.lower() and not value.isalpha())
        )
    return True


def spans(text: str, *, in_source: bool, nested: bool = False) -> Iterator[Span]:
    # Searching is several times faster than with IGNORECASE. Only this letter would not keep its place.
    lowered, position = text.replace("İ", "I").lower(), 0
    while lead := _LEAD.search(lowered, position):
        position = start = lead.end()
        before = text[max(0, lead.start() - 80) : lead.start()]
        name = "PASSWORD"
        if lead["name"]:
            length = _NAME_START.match(before[::-1]).end()  # type: ignore[union-attr]
            before, name = before[: len(before) - length], text[lead.start() - length : lead.end("name")]
            if not names.secrecy(name):
                continue
        header = name.lower().endswith(("authorization", "cookie")) and lead["sign"]
        if quoted := _QUOTED.match(text, start) or _ESCAPED.match(text, start):
            start, end = _inside(quoted)
        elif header and not _STARTS_LINE.search(before) and not before.endswith(("?", "&")):
            end = _header_end(text, start, name, before)
        elif header and (line := _LINE.match(text, start)):
            end = line.end()
        elif found := _bare(text, start, before, lead) if lead["name"] else _WORD.match(text, start):
            end = found.end()
        else:
            continue
        value = text[start:end]
        # A word that merely follows may itself introduce a secret.
        if not (lead["spaced"] or lead["listed"]):
            position = end if " " not in value or header else start
        if lead["call"]:
            is_meant = True
        elif not lead["name"]:
            is_sql = quoted and re.search(r"(?i)\b(?:user|grant|role)\b|@", before)
            is_meant = (
                bool(is_sql) if lead[0][0] == "i" else not value.rstrip(".").isalpha() or len(value) >= 16
            )
        else:
            is_meant = _is_meant(name, value, bool(quoted), before, lead)
        is_literal = quoted or lead["pair"] or lead["tagged"] or before.endswith(("?", "&", ";"))
        if not is_literal and _is_code(value, name, text[end : end + 1], lead, in_source):
            position = start if len(value) < 200 else position  # It may name a secret with a fallback.
        elif is_meant:
            # Among other words, what follows `token:` is as often prose.
            is_setting = (is_literal or _STARTS_LINE.search(before)) and not name.startswith("-")
            bare = Secrecy.LIKELY if is_setting else Secrecy.UNLESS_NAMED
            hidden = list(given(value, name.upper() if nested else name, start, bare))
            yield from hidden
            # What is no secret as a whole may hold one, as `auth = "user=me&password=…"` does.
            position = end if hidden else position


def _inside(quoted: re.Match[str]) -> Span:
    if quoted.re is _ESCAPED:
        return quoted.span(1)
    return (quoted.start(1) + 1, quoted.end(1) - 1) if quoted[1] else (quoted.start(2) + 1, quoted.end(2))


def _header_end(text: str, start: int, name: str, before: str) -> int:
    """Of a header that stands among other text."""
    scheme = _SCHEME.match(text, start)
    if name.lower().endswith("cookie"):
        found = _HEADER_VALUE.match(text, start)
    else:
        start = scheme.end() if scheme else start
        closed = before[-1:] in _IN_QUOTES and _IN_QUOTES[before[-1]].match(text, start, start + 4096)
        found = closed or _WORD.match(text, start)
    return found.end() if found else start
