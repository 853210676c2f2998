"""What a name says of the value that it is given."""

import re
from enum import IntEnum
from functools import lru_cache


class Secrecy(IntEnum):
    NONE = 0
    IF_GENERATED = 1
    """As with `token_cache`: most values are no secret."""
    UNLESS_NAMED = 2
    """As with `cookie`: the value may be the name of one."""
    LIKELY = 3
    """As with a bare `secret` or `auth`: plain words are a passphrase, unless they name a resource."""
    SURE = 4
    PASSWORD = 5
    """Chosen by a person, so it may look like a host or a relative path."""


SOURCE_FILE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|rb|go|rs|java|kt|swift|php|pl|lua|cs|[ch](?:pp)?|ps1)$")
"""There a value with no quotes is code."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\da-zA-Z_]+")
_PASSWORD = re.compile(
    r".*(?:passw(?:or)?d|passphrase|密码|密钥|口令|пароль)|(?:store|key|ssh|db|require)?pass|pwd?|psk|passcode|mnemonic"
)
_ISSUED = re.compile(r".*(?:secret|token|apikey)|credentials?|(?:access|secret|private|auth)key")
_OTHER = re.compile(r"authorization|cookie|salt|pepper")
_OF_SECRET_KEY = re.compile(
    r"api|access|private|priv|secret|signing|auth|account|encryption|master|app|license|hmac|jwt|client|"
    r"subscription|shared|admin|service|session|deploy|crypto|aes"
)
_OF_SURE_SECRET = re.compile(r"client|jwt|api|access|auth|session|app|webhook|signing|shared|bot|refresh")
# Before the keyword: a switch, a reference, a cursor, a currency or a key that opens nothing.
_NOT_BEFORE = re.compile(
    r"no|ask|with|use|prompt|has|is|max|num|existing|pull|page|next|continuation|pagination|sync|eos|bos|pad|"
    r"unk|sep|cls|mask|public|pub|publishable|primary|foreign|sort|partition|cache|idempotency|object|gpg|proxy"
)
_NOT_AFTER = re.compile(
    r"file(?:name)?|path|dir|names?|ids?|ur[il]|arn|ref|type|len(?:gth)?|size|count|ttl|expir\w+|timeout|"
    r"stdin|fd|env|var|command|cmd|helper|header|field|prompt|label|policy|mode|method|provider|endpoint|host|"
    r"user(?:name)?|address|contract|mint|version|format|prefix|pattern|re|regex|hint|error|message|class|"
    r"enabled|required|sha|fingerprint|in|out"
)
_SAME_AFTER = re.compile(
    r"prod(?:uction)?|dev(?:elopment)?|stag(?:e|ing)|test|live|local|qa|old|new|current|previous|confirm\w*|"
    r"value|string|plain|text|base|b|hex|hash|data|v|\d+"
)


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def secrecy(name: str, bare: Secrecy = Secrecy.LIKELY) -> Secrecy:
    """`bare` is what the surroundings make of a bare `secret` or `token`."""
    found = Secrecy.NONE if name.startswith("alias.") else _secrecy(name[-64:])
    return bare if found == Secrecy.LIKELY else found


@lru_cache(4096)
def _secrecy(name: str) -> Secrecy:
    parts, most = words(name), Secrecy.PASSWORD
    # An environment variable holds the thing itself more often than an argument does.
    is_variable = name.isupper() or name.endswith(("secret_key", "secret_access_key"))
    while parts:
        word = parts.pop()
        before = parts[-1] if parts else ""
        if found := _keyword(word, before, is_variable):
            excused = _NOT_BEFORE.fullmatch(before) and (before != "proxy" or word == "pass")
            return Secrecy.NONE if excused or name == "PWD" else min(found, most)
        if _NOT_AFTER.fullmatch(word):
            break
        if not _SAME_AFTER.fullmatch(word):
            most = Secrecy.UNLESS_NAMED if is_variable else Secrecy.IF_GENERATED
    return Secrecy.NONE


def _keyword(word: str, before: str, is_variable: bool) -> Secrecy:
    if _PASSWORD.fullmatch(word):
        return Secrecy.PASSWORD if is_variable or "passw" in word else Secrecy.SURE
    if _ISSUED.fullmatch(word):
        is_sure = is_variable or word == "apikey" or bool(_OF_SURE_SECRET.fullmatch(before))
        if is_sure and not word.startswith("cred"):
            return Secrecy.SURE
        return Secrecy.UNLESS_NAMED if word.endswith("key") else Secrecy.LIKELY
    if word == "auth":
        return Secrecy.LIKELY
    if word == "key" and _OF_SECRET_KEY.fullmatch(before):
        if is_variable or before == "api":
            return Secrecy.SURE
        return Secrecy.LIKELY if before == "secret" else Secrecy.UNLESS_NAMED
    if word == "key":
        return Secrecy.UNLESS_NAMED if is_variable and before else Secrecy.NONE
    if word in ("pin", "cvv"):
        return Secrecy.NONE if before else Secrecy.SURE
    return Secrecy.UNLESS_NAMED if _OTHER.fullmatch(word) else Secrecy.NONE
