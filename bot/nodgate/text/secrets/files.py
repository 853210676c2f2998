"""The values in a file of secrets. All are masked but those that are plainly harmless or that name code."""

import re
from collections.abc import Iterator

from nodgate.disk.secrets import assignments, names, urls, values
from nodgate.disk.secrets.assignments import STRING
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span

_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_PAIR = re.compile(
    r"(?:[#;] ?|- ++)?(?:export ++|set ++)?(?P<name>(?://[\w./-]++:)?[\w.@/-]++)"
    r"(?:=(?!=*+$)[ \t]*+|[ \t]++=[ \t]*+|:(?:[ \t]++|$)|=$)"
)
_KEY = re.compile(r"[A-Z_][A-Z0-9_]*+|_?[A-Za-z][a-z]++\d?(?:[_.-]\w++)*+|//.*")
_POSITIONAL = re.compile(
    r"[^\s:]++:(?:\d++|\*):[^\s:]++:[^\s:]++:(\S++)$"  # .pgpass
    r"|[\w.@-]++:((?:\$\w{1,6}\$|\{SHA\})\S++)$"  # .htpasswd
    rf"|(?:(?:machine|login|account)\s++\S++\s++|default\s++)*+"
    rf"password\s++({STRING}|\S++)(?=$|\s++(?:login|account) )"
)
_STRUCTURED = re.compile(
    rf"(?:[\[{{]\s*+)*+{STRING}\s*+(?:$|[,\]}}]++(?:$|\s|[\"'{{])|[:=]\s*+[\s\"'\[{{\dtfn]|:$|(?<=\s)#)"
    r"|\{ ?[\w-]++(?:: | = )|\[ ?[\w+/=.-]++(?:, .*)?\],?$|[\[\]{},\s]++$"
)
_MEMBER = re.compile(
    rf"(?:(?P<string>{STRING})|(?P<bare>[^\s,:\[\]{{}}]++(?::[^\s,\]}}]++)?))(?P<is_key>\s*+[:=])?"
)
_SHELL_WORD = re.compile(rf"(?:\\.|{STRING}|\S)*+")
_DSN = re.compile(r"[\w-]++[:/](.+)@(?:tcp\(.*|[a-z][a-z\d-]++(?:[.:/][a-z\d_-]{2,}+)++)")
_SECTION = re.compile(r"\[\[?[A-Za-z][\w .:\"/-]*+\]\]?|[|>][+-]?|---|[&*][a-z_]++")
_BEFORE_COMMENT = re.compile(r"(?:\S|\s++(?!#))*+")
_HARMLESS = re.compile(
    r"(?i:yes|no|on|off|prod(?:uction)?|dev(?:elopment)?|staging|test(?:ing)?|local|debug|info|warn(?:ing)?|"
    r"error|default|auto|always|never|(?:en|dis)abled?|utf-?8|json|https?)|"
    r"-?\d{1,5}(?:\.\d{1,3}){0,2}(?:ms|[smhd]|[KMG]i?B?)?|[\w.+-]++@[a-z.-]++\.[a-z]++"
)
_RUNS = re.compile(
    r"command|cmd|args|exec|process|helper|shell|script|editor|visual|pager|browser|askpass|opt(?:ion)?s|flags|"
    r"preload|entrypoint|program|provider|plugins?|module|cc|cxx|git|gyp"
)
_DESCRIBES = re.compile(
    r".*(?:env(?:ironment)?|host(?:name)?|user(?:name)?|database)|server|domain|login|name(?:space)?|db|schema|"
    r"target|account|proxy|origins?|url|base|region|"
    r"zone|bucket|project|cluster|context|profile|level|mode|type|kind|version|driver|connection|engine|locale|"
    r"lang(?:uage)?|tz|timezone|format|output|model|branch|dir|path|file|id|queue|prefix|title|image|tag|role"
)
_LABEL = re.compile(r"[a-z][a-z0-9_.-]{0,19}|\d{1,12}")
_PROSE_WORD = re.compile(r"""(?<![^\s"'])[\w+/=-]{8,}+(?![^\s"',])""", re.ASCII)
_SECRET_KIND = re.compile(r"""kind["']?: ?["']?Secret\b""")
_DATA = re.compile(
    r"^( *+)(?:data|stringData):[ \r]*+((?:\n\1 [^\n]*+|\n\r?(?=\n))++)"
    rf'|"(?:data|stringData)": ?(\{{(?:{STRING}|[\s:,])*+\}})',
    re.MULTILINE,
)


def value_spans(value: str, name: str, start: int) -> Iterator[Span]:
    last = "".join(names.words(name[-64:])[-1:])
    if "://" in value:
        yield from values.moved(urls.spans(value, every_token=True), start)
    if (secrecy := names.secrecy(name)) <= Secrecy.IF_GENERATED:
        if dsn := "://" not in value and _DSN.fullmatch(value):
            value, start = dsn[1], start + dsn.start(1)
        if _HARMLESS.fullmatch(value):
            return
        if _RUNS.fullmatch(last) and not (values.INERT.fullmatch(value) and values.looks_generated(value)):
            return
        is_label = _LABEL.fullmatch(value) and not values.looks_generated(value)
        if _DESCRIBES.fullmatch(last) and (is_label or values.is_name(value)) and not dsn:
            return
    if re.match(r"(?:Bearer|Basic) ", value):
        yield from assignments.given(value, "authorization", start)
    else:
        yield from values.spans(value, start, max(secrecy, Secrecy.SURE))


def _tokens(text: str, start: int, end: int) -> Iterator[Span]:
    """In a comment or a directive."""
    for word in _PROSE_WORD.finditer(text, start, end):
        yield from values.spans(word[0], word.start()) if values.is_token(word[0]) else ()


def _is_key(name: str) -> bool:
    """Unlike the start of a bare token that has = in it."""
    return len(name) < 4 or bool(_KEY.fullmatch(name)) or (values.is_wordy(name) and len(name) > 5)


def spans(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """One reading serves dotenv, JSON, YAML, TOML and INI, since an edit gives only a piece of its file."""
    name = ""
    for found in _LINE.finditer(text, start, len(text) if end is None else end):
        line, at = found[0], found.start()
        if positional := _POSITIONAL.match(line):
            secret = positional[positional.lastindex or 0]
            is_quoted = bool(re.fullmatch(STRING, secret))
            at += positional.end() - len(secret) + is_quoted
            yield from values.spans(secret[1:-1] if is_quoted else secret, at)
            continue
        pair = _PAIR.match(line)
        if pair and _is_key(pair["name"]) and not (pair[0] == line and values.looks_generated(line)):
            name, skipped = pair["name"], pair.end()
        elif line.startswith("- "):
            skipped = 2
        elif " " in line and not _STRUCTURED.match(line):
            if len(line) + 2 >= len(text) and line.islower() and line.count(" ") >= 3:
                yield from values.spans(line, at)  # A passphrase that is all that the file holds.
            elif line.startswith(("#", ";")):
                yield from _tokens(text, at, found.end())
            continue
        else:
            skipped = 0
        value, at = line[skipped:], at + skipped
        if re.search(r"\S=$", line[:skipped]):  # A shell would run the words after the first.
            phrase = names.secrecy(name) >= Secrecy.SURE and values.passphrase(value)
            value = phrase or _SHELL_WORD.match(value)[0]  # type: ignore[index]
        elif not _STRUCTURED.match(value):
            value = _BEFORE_COMMENT.match(value)[0]  # type: ignore[index]
        yield from _tokens(text, at + len(value), found.end())
        if _STRUCTURED.match(value) and (skipped or not _SECTION.fullmatch(value)):
            for member in _MEMBER.finditer(value):
                item = member["bare"] or member["string"][1:-1]
                if member["is_key"]:
                    name = item
                else:
                    yield from value_spans(item, name, at + member.start() + bool(member["string"]))
        elif not _SECTION.fullmatch(value):
            yield from value_spans(value, name, at)


def manifest_spans(text: str) -> Iterator[Span]:
    """The data of each Kubernetes Secret. An excerpt may end before the kind is said."""
    at = 0
    for document in text.split("\n---") if "Secret" in text or "apiVersion" in text else ():
        if _SECRET_KIND.search(document) or ("apiVersion" in document and "kind" not in document):
            for data in _DATA.finditer(document):
                start, end = data.span(data.lastindex or 0)
                yield from spans(text, at + start, at + end)
        at += len(document) + len("\n---")
