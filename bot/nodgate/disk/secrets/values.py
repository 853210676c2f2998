"""What a value looks like, and so whether a mask may cover it."""

import re
from collections.abc import Iterable, Iterator
from string import digits

from nodgate.disk.secrets.names import Secrecy, words

Span = tuple[int, int]

EXPANSION = "\0"
"""Stands in a shell word's text for what the shell works out."""
INERT = re.compile(r"[\w+/=.@%^!#:~-]+")
"""Characters that are syntax in no shell."""

_PROGRAM = (
    r"(?:ba|z|da)?sh|rm|eval|exec|halt|reboot|poweroff|shutdown|kill(?:all)?|sudo|curl|wget|make|node|perl|"
    r"ruby|python3?|npm|npx|git|docker|kubectl|terraform|chmod|mkfs|drop|delete|truncate"
)
_COMMAND_WORD = (
    r"(?:[a-z]{3,}+|a[rstz]|b[cq]|c[cdp]|d[cdfu]|e[dx]|g[ho]|h[dg]|i[dp]|[jy]q|l[dnps]|mv|n[clm]|o[cdp]|"
    r"p[rsy]|r[gm]|s[ghsu]|t[cr]|uv|vi|wc|xz)"
)
"""Any two letters turn up in a long salt, so those count only if they name a program."""
# Generated passwords hold every symbol, so it takes a word in the place of a command to tell code from one.
_CODE = re.compile(
    rf"(?:^|[;|&(`])(?:{_PROGRAM})(?:$|[\s;|&<>)`])"
    r"|[;|&`](?:[a-z]{6,}+|\$[A-Z_]{2,}+)(?:$|[;|&<>`])"
    r"|[;|&(`<>](?:~|\.\.?)/[a-z.]|[;|&(`<>]/[a-z?*]{3,}+/|[;|&`<>][a-z_]{2,}+[./][a-z]{2}"
    rf"|(?:[;|&`]|[$<>\0]\() *+(?:{_COMMAND_WORD}|[a-z]{{2,}}+\d) "
    r"|^![a-z]{2,}+(?: |$)| [a-z]{3,}+=|(?: [;|&<>]++|;) [a-z]{2,}+\d?$"
    r"|\$\([a-z_]{2,}+\)|`[a-z_]{2,}+`|\$\{?IFS|\{[a-z]{2,}+,"
    # Arithmetic runs what an index holds, unless it has stopped at a character that it does not know.
    r"|(?:^|[ \]])[^ \]{};`]*?\w\[[^\]]{0,20}(?:\$\([^)]{1,40}+\)|`[^`]{1,40}+`)[^\]]{0,40}+\]"
    r"|(?:[a-z]{2}\.[a-z_]{2,30}|eval|exec|system|require|import_*+|open)\("
)
_QUOTING = str.maketrans("", "", "'\"\\")
_REFERENCE = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|[a-z]++(?:[A-Z][a-z]++)++|env:\w++)|\$?\{\{.*\}\}|[$#%]?\{[\w.!]++\}|"
    r".*\{[a-z_]{2,}+\.[a-z_.]++\}.*|#[0-9a-fA-F]{6}|[A-Za-z]{3,}+\[[A-Za-z.]{3,}+\]|"
    r"\$\{\w++:?[-?].*\}|\$\([\w.]++\)|%\w++%|%\(\w++\)s|</?[A-Za-z_|-]++>|\[[A-Z]++\]|arn:.*|"
    r"--?[a-z][a-z-]*+(?:=.*)?|[a-z][a-z0-9+]*+://.*|(?:[*?./]|\[[^\]]*+\])++|[xX]++|0x[0-9a-fA-F]{40}|"
    r"(?i:true|false|null|none|undefined|string|bytes|secretstr|write|read|inherit|required|optional)"
)
_HOST = re.compile(
    r"(?:[\w.-]++[@=])?(?:(?:[\w-]++\.)++(?:[a-z]{2}|com|net|org|edu|gov|dev|app|xyz|info|cloud|local|internal|"
    r"example|test|svc|lan|corp|json|ya?ml|toml|txt|pem|key|crt|p12|p8|pfx|jks|env|conf|log|sql|sock)|"
    r"(?:\d{1,3}\.){3}\d{1,3}|localhost|\d++(?=:)|[a-z][a-z\d.-]++(?=:\d\d))(?::\d*+)?"
)
_OPTION_OR_URL = re.compile(r"--?[a-zA-Z][a-z-]*+$|--[a-z]{3}|[a-z]++://")
_PATH_CHARACTERS = re.compile(r"[\w./~*@:+-]++")
_ROOTED = re.compile(
    r"(?:~|\.\.?)/|/(?:etc|usr|home|tmp|var|opt|dev|srv|run|root|s?bin|mnt|Users)\b|.*/\.\./"
)
_WINDOWS_PATH = re.compile(r"(?:[A-Za-z]:|\.\.?|\\)\\[\w .\\-]++")
_NAME = re.compile(
    r"[A-Za-z]++|(?:[A-Za-z]++\d{0,4}+[a-z]?|\d{1,4}+)(?:[-_./: ]++(?:[A-Za-z]++\d{0,4}+[a-z]?|\d{1,8}+))++"
)
_OF_RESOURCES = re.compile(
    r"prod(?:uction)?|staging|dev|test|db|database|api|app|keys?|password|tokens?|secrets?|cred(?:ential)?s|tls|"
    r"certs?|auth|config|service|id|postgres|mysql|redis|mongo|smtp|aws|gcp|azure|github|stripe|slack|deploy|bot"
)
_AUTH_METHOD = re.compile(
    r"basic|digest|bearer|oauth2?|oidc|saml|ldap|kerberos|gssapi|ntlm|negotiate|mtls|token|api.?key|jwt|session|"
    r"plain|login|trust|peer|cram.md5|scram.sha.\d++|anonymous|default|optional|(?:en|dis)abled?|"
    r"include|omit|same-origin",
    re.I,
)
_OF_PASSPHRASES = {"my", "your", "super", "very", "top", "change", "changeme", "this", "not"}
_SYMBOL = re.compile(r"[a-z]{0,3}+[A-Z]{2,6}+|[A-Z]++(?:_[A-Z]++\d{0,2}+)++")
_RUN = re.compile(r"[A-Za-z0-9]{14,}")
_CHANGE_OF_KIND = re.compile(r"[a-z][A-Z]|\d[A-Za-z]")
_PLAIN_WORDS = re.compile(r"[^\W_]{3,}+(?: [^\W_]{3,}+){2,}+(?=$| +#)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_CAMEL_CASE = re.compile(r"[A-Z]?[a-z]{2,}+(?:[A-Z][a-z]{2,}+)*+")


def moved(spans: Iterable[Span], by: int) -> Iterator[Span]:
    return ((start + by, end + by) for start, end in spans)


def is_wordy(value: str) -> bool:
    """Made of words and numbers. In generated text, letters and digits change kind every other character."""
    parts = words(value[:200])
    return sum(map(len, parts)) >= 3.2 * len(parts) and not _UUID.search(value[:200])


def looks_generated(value: str) -> bool:
    """Unlike a name made of words and numbers, such as that of a branch, a folder or a machine."""
    runs = [run for run in _RUN.findall(value[:200]) if not _CAMEL_CASE.fullmatch(run)]
    if any(len(run) >= 24 or not (run.isalpha() or run.isdigit()) for run in runs):
        return True
    return len(value) >= 16 and not is_wordy(value)


def is_token(value: str) -> bool:
    """Generated beyond doubt, so that it is masked with no name to go by."""
    changes = len(_CHANGE_OF_KIND.findall(value[:200]))
    return (looks_generated(value) or changes >= 3) and not is_wordy(value) and "=" not in value.rstrip("=")


def is_name(value: str) -> bool:
    """Such as `prod-db-password`. A passphrase has more words, and other ones."""
    if not _NAME.fullmatch(value.strip("_")):
        return value.startswith("id_") and len(value) < 16  # An SSH key's file.
    parts = words(value)
    if any(map(_OF_RESOURCES.fullmatch, parts)) and len(value) >= 3 * len(parts):
        return True
    return sum(map(str.isalpha, parts)) <= 3 and max(map(len, parts)) <= (15 if parts[1:] else 10)


def _names_resource(value: str) -> bool:
    """Such as `prod-db-password`, `STRIPE_LIVE` or `USDC`, and unlike `BlueTeapot` or `my-secret-key`."""
    if _SYMBOL.fullmatch(value) or _AUTH_METHOD.fullmatch(value):
        return True
    parts = re.split(r"[-_./]", value.lower()) if _NAME.fullmatch(value) and " " not in value else []
    is_resource = any(_OF_RESOURCES.fullmatch(part.rstrip(digits)) for part in parts)
    return len(parts) > 1 and is_resource and is_name(value) and _OF_PASSPHRASES.isdisjoint(parts)


def is_host(value: str) -> bool:
    return len(value) < 256 and bool(_HOST.fullmatch(value))


def _is_target(value: str, secrecy: Secrecy = Secrecy.SURE) -> bool:
    """A path or a host."""
    is_path = "/" in value and _PATH_CHARACTERS.fullmatch(value)
    if _WINDOWS_PATH.fullmatch(value) or (is_path and _ROOTED.match(value)):
        return True
    if secrecy == Secrecy.PASSWORD:
        return False
    if is_path and (value.islower() or (is_wordy(value) and "+" not in value and not _RUN.search(value))):
        return True
    return is_host(value.partition("/")[0] if is_path else value)


def could_be_command(value: str) -> bool:
    """Or the target of one, if a shell expands it. Unlike `Summer2024`."""
    return " " in value or _is_target(value) or is_name(value.rstrip(digits) if value.islower() else value)


def may_hide(value: str, secrecy: Secrecy = Secrecy.SURE) -> bool:
    """Whether what is said to be a secret is not really code, a path, a host, an option or a placeholder."""
    if not secrecy or len(value) < 4 or "⟦" in value or not value.replace(EXPANSION, "").isprintable():
        return False
    if secrecy == Secrecy.LIKELY and _names_resource(value):
        return False
    if secrecy < Secrecy.LIKELY and (is_name(value) or (" " in value and is_wordy(value))):
        return False
    if secrecy == Secrecy.IF_GENERATED and not looks_generated(value):
        return False
    if " " in value and any(_is_target(word) or _OPTION_OR_URL.match(word) for word in value.split()):
        return False
    return not (
        _REFERENCE.fullmatch(value) or _is_target(value, secrecy) or _CODE.search(value.translate(_QUOTING))
    )


def passphrase(text: str) -> str | None:
    """Plain words to the end of the line, such as an app password, unless a shell would run the rest."""
    found = _PLAIN_WORDS.match(text)
    return found[0] if found and may_hide(found[0].partition(" ")[2]) else None


def spans(value: str, start: int, secrecy: Secrecy = Secrecy.SURE) -> Iterator[Span]:
    """All of a value that stands at `start`, or else its first token, as in `hunter2;reboot`."""
    if may_hide(value, secrecy):
        yield start, start + len(value)
    elif " " not in value and (token := INERT.match(value)) and value[token.end() :][:1] in tuple(";|&$`<>"):
        yield from () if token[0].isalpha() else spans(token[0], start, secrecy)
