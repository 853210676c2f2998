"""The values in a file of secrets. All are masked but those that are plainly harmless or that name code."""

import re
from collections.abc import Iterator

from nodgate.text.secrets import assignments, names, urls, values
from nodgate.text.secrets.assignments import STRING
from nodgate.text.secrets.values import Span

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
    r"|\{ ?[a-z_]++(?:: | = )|[\[\]{},\s]++$"
)
_MEMBER = re.compile(rf"(?P<string>{STRING})(?P<is_key>\s*+[:=])?|(?P<key>[\w-]++)(?:\s*+[:=])?")
_SECTION = re.compile(r"\[\[?[A-Za-z][\w .:\"/-]*+\]\]?|[|>][+-]?|---|[&*][a-z_]++")
_COMMENT = re.compile(r"[ \t]#")
_HARMLESS = re.compile(
    r"(?i:yes|no|on|off|prod(?:uction)?|dev(?:elopment)?|staging|test(?:ing)?|local|debug|info|warn(?:ing)?|"
    r"error|default|auto|always|never|(?:en|dis)abled?|utf-?8|json|https?)|"
    r"-?\d{1,5}(?:\.\d{1,3}){0,2}(?:ms|[smhd]|[KMG]i?B?)?|[\w.+-]++@[a-z.-]++\.[a-z]++"
)
_RUNS = re.compile(
    r"command|cmd|args|exec|process|helper|shell|script|editor|visual|pager|browser|askpass|opt(?:ion)?s|flags|"
    r"preload|entrypoint|program|provider|plugins?|module|cc|cxx"
)
_DESCRIBES = re.compile(
    r"env(?:ironment)?|host(?:name)?|server|domain|user(?:name)?|login|name(?:space)?|database|db|schema|region|"
    r"zone|bucket|project|cluster|context|profile|level|mode|type|kind|version|driver|connection|engine|locale|"
    r"lang(?:uage)?|tz|timezone|format|output|model|branch|dir|path|file|id|queue|prefix|title|image|tag|role"
)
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
    if names.secrecy(name) <= names.Secrecy.IF_GENERATED:
        if _HARMLESS.fullmatch(value):
            return
        if _RUNS.fullmatch(last) and not (values.INERT.fullmatch(value) and values.looks_generated(value)):
            return
        if _DESCRIBES.fullmatch(last) and (values.is_name(value) or _is_label(value)):
            return
    if re.match(r"(?:Bearer|Basic) ", value):
        yield from assignments.given(value, "authorization", start)
    else:
        yield from values.spans(value, start)


def _is_label(value: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9_.-]{0,19}", value)) and not values.looks_generated(value)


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
            # A comment or a directive, unless it is all that the file holds.
            if len(line) + 2 >= len(text) and line.islower() and line.count(" ") >= 3:
                yield from values.spans(line, at)
            continue
        else:
            skipped = 0
        value, at = line[skipped:], at + skipped
        if _STRUCTURED.match(value):
            for member in _MEMBER.finditer(value):
                if member["is_key"] or member[0].endswith((":", "=")):
                    name = member["key"] or member["string"][1:-1]
                elif member["string"]:
                    yield from value_spans(member["string"][1:-1], name, at + member.start() + 1)
        elif not _SECTION.fullmatch(value):
            yield from value_spans(_COMMENT.split(value, 1)[0].rstrip(), name, at)


def manifest_spans(text: str) -> Iterator[Span]:
    """The data of each Kubernetes Secret. An excerpt may end before the kind is said."""
    at = 0
    for document in text.split("\n---") if "Secret" in text or "apiVersion" in text else ():
        if _SECRET_KIND.search(document) or ("apiVersion" in document and "kind" not in document):
            for data in _DATA.finditer(document):
                start, end = data.span(data.lastindex or 0)
                yield from spans(text, at + start, at + end)
        at += len(document) + len("\n---")
