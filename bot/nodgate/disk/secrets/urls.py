"""Credentials in a URL: its password, its signature, and the path of a webhook. The host always shows."""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from nodgate.disk.secrets import values
from nodgate.disk.secrets.values import Span

_URL = re.compile(r"://((?:[^\s:]|:(?!//))++)")
_OPENING_QUOTE = re.compile(r"""(["'])[\w+:-]*$""")
_QUOTED = {
    quote: re.compile(rf"(?:[^\\{quote}]|\\[^{quote}]|\\{quote}(?=[^{quote}]*@))*+") for quote in "'\""
}
_USER = re.compile(r"([^:/?#\\\"']{0,128}+):")
_PORT = re.compile(r"\d{2,5}[/?#,]")
_HOST = re.compile(
    r"(?:(?:[\w-]++\.)++[a-z]{2,}+\.?|[\w-]++(?:\.\d++){3}|\d++(?:\.\d++)++|[a-z][a-z-]{4,}+\d*+|prod|\d{8,}+|"
    r"0x[0-9a-f]{8}|\[[0-9a-f:]{3,}+\])(?::\d*+)?(?:$|[/?#\\,\"'])"
)
_LAST_AT = re.compile(r".*@(?=[\w\[/${\0])")
_TOKEN_AS_USER = re.compile(r"([\w-]{20,}+)(?::[\w-]*+)?@", re.ASCII)
_SIGNATURE = re.compile(
    r"[?&](?:key|sig|code|signature|X-(?:Amz|Goog)-Signature)=([\w%+=-]{20,}+)(?![/.])", re.I
)
_WEBHOOK = re.compile(r"(?:\b|web|incoming)hooks?(?:b2)?[./]|hc-ping\.com/|/trigger/", re.I)
_AUTHORITY = re.compile(r"[^/?]*+")
_SEGMENT = re.compile(r"(?<=[/=@])[\w%+-]{16,}+=*+(?![\w.])", re.ASCII)


def _is_host(rest: str) -> bool:
    """Also in the spellings that a client would turn into one."""
    rest = unicodedata.normalize("NFKC", unquote(rest[:300])).replace("。", ".")
    authority = re.split(r"[/?#\\,]", rest.lower(), maxsplit=1)[0]
    return bool(_HOST.match(rest)) or ("@" not in authority and values.is_host(authority))


def _password(url: str) -> Span | None:
    """People leave @, / and # unencoded, so it ends only where a host begins."""
    if "@" not in url or not (user := _USER.match(url)):
        return None
    start = user.end()
    if _PORT.match(url, start) or ("@" not in user[1] and "." in user[1] and _is_host(url)):
        return None
    if not (last := _LAST_AT.match(url, start, start + 512)):
        return None
    signs = (at for at in range(start, last.end()) if url[at] == "@")
    end = next((at for at in signs if _is_host(url[at + 1 : at + 300])), last.end() - 1)
    return None if url.startswith("@sha256:", end) else (start, end)


def spans(text: str, *, every_token: bool = False) -> Iterator[Span]:
    for found in _URL.finditer(text):
        url, at = found[1], found.start(1)
        if quote := _OPENING_QUOTE.search(text[max(0, at - 35) : at - 3]):
            url = _QUOTED[quote[1]].match(url[:4096])[0]  # type: ignore[index]
        host = 0
        if password := _password(url):
            start, host = password
            if url[start:host].isalnum() or values.may_hide(url[start:host]):
                yield at + start, at + host
        if (user := _TOKEN_AS_USER.match(url)) and values.looks_generated(user[1]):
            yield at, at + user.end(1)
        tokens = [(signature[1], signature.start(1)) for signature in _SIGNATURE.finditer(url, host)]
        if every_token or _WEBHOOK.search(url, host):
            path = _AUTHORITY.match(url, host).end()  # type: ignore[union-attr]
            tokens += [(segment[0], segment.start()) for segment in _SEGMENT.finditer(url, path)]
        for token, start in tokens:
            if values.looks_generated(token) and not token.isdigit():
                yield at + start, at + start + len(token)
