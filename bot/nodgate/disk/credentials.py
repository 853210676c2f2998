"""Whether a settings file holds a credential itself, and not just the name of a variable that does."""

import os
import re

from nodgate.disk import Answer, Disk

NPM_LIST = "node_modules/.package-lock.json"

_MAX_BYTES = 1 << 20
_MAX_LIST_BYTES = 32 << 20
# A user with a password, or a user that is a token.
_BEFORE_THE_HOST = re.compile(
    r"""://(?:[^\s/:@"']{0,256}+:(?![$<{])[^\s@/"']{1,4096}+|[\w%+=~-]{20,4096}+)@"""
)
_IN_THE_QUERY = re.compile(r"""[?&][\w-]{0,32}(?i:token|key|secret|password|sig)=(?![$<{])[^\s&"']{6}""")
_BY_ITS_START = re.compile(
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|[sr]k[-_]|AKIA|AIza|ya29\.|npm_|hf_|eyJ)[\w-]{16}"
    r"|PRIVATE KEY-----|(?i:\b(?:bearer|basic) (?=[a-z._+/-]{0,64}+[\d=]|\w{20})[\w.+/=-]{6})"
)
_SETTING = re.compile(
    r"""(?<![\w-])(?P<name>(?P<option>--)?+[\w-]{1,64}+)
    (?:["']?\ *+(?:=>|[:=])\ *+["']?|(?(option)",\s*+"|',\s*+')|"\ value="|>)
    (?=(?P<value>[^\s"'<,]{1,64}+)(?!\ ++[^\s\#"'&;]))  # One word, which may hold the next setting.
    """,
    re.VERBOSE,
)
_SECRET_NAME = re.compile(
    r"(?:token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth|authorization|authident|cookie|_pat|_salt"
    r"|(?:api|access|private|secret|license|account|auth)[_-]?key|(?-i:_KEY))(?:_[A-Z]++)?$",
    re.IGNORECASE,
)
_NO_SECRET = re.compile(
    r"[$%{<!\[(]|[.~]{0,2}/|https?:|(?:true|false|null|none|\d{1,6}|x++|\W++|#[\da-f]{3,8}|0x[\da-f]{40})$"
    r"|your[_-]|env\b|process\.env|os\.",
    re.IGNORECASE,
)
_NAMES_ITS_PLACE = re.compile(
    r"_(?:file|path|url|var|env|name|type|mode|method|limit|id|helper)$", re.IGNORECASE
)


def answer(disk: Disk, path: str, *repository: str) -> Answer:
    """The path, if it does. With a folder of its `repository`, every version that git has counts too."""
    disk.seconds_left()
    if logs := _lists_of_urls(path):
        return [path] if any(in_url(_read(file, _MAX_LIST_BYTES)) for file in logs) else []
    texts = [_read(path, _MAX_BYTES + 1)]
    for folder in repository:
        from nodgate.disk import git

        texts.append(git.versions(disk, folder, path))
    return (
        [path] if any(len(text) > _MAX_BYTES or in_url(text) or _in_settings(text) for text in texts) else []
    )


def _lists_of_urls(path: str) -> list[str]:
    """Git's logs remember the URL of a pull. npm lists those of the nearest project above."""
    if "/.git/logs/" in f"{path}/":
        return [path, f"{path}/HEAD"]
    names = path.removesuffix(f"/{NPM_LIST}").split("/") if path.endswith(f"/{NPM_LIST}") else []
    folders = ("/".join(names[:length]) for length in range(1, len(names) + 1))
    return [f"{folder}/{name}" for folder in folders for name in (NPM_LIST, "package.json")]


def _read(file: str, most: int) -> str:
    if not os.path.isfile(file):
        return ""
    with open(file, encoding="utf-8", errors="replace") as opened:
        return opened.read(most)


def in_url(text: str) -> bool:
    return bool(_BEFORE_THE_HOST.search(text) or _IN_THE_QUERY.search(text))


def _in_settings(text: str) -> bool:
    return bool(_BY_ITS_START.search(text)) or any(
        _is_secret(found["name"], found["value"]) for found in _SETTING.finditer(text)
    )


def _is_secret(name: str, value: str) -> bool:
    if not _SECRET_NAME.search(name) or _NAMES_ITS_PLACE.search(name) or _NO_SECRET.match(value):
        return False
    # Beside a variable or an option, any text is its value. Elsewhere a word may be a label or a default.
    return name.isupper() or name.startswith("--") or len(value) >= 20 or any(map(str.isdigit, value))
