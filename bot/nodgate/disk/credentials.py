"""Whether a settings file may hold a credential: a value where one could stand is not plainly harmless."""

import json
import os
import re
import tomllib

from nodgate.disk import Answer, Disk, git

NPM_LIST = "node_modules/.package-lock.json"

_MAX_CHARACTERS = 1 << 20
_MAX_LIST_CHARACTERS = 32 << 20
_PLACE = re.compile(r"(?i:\b(?:env|args)|headers?|token|secret|pass|pwd|key|auth|cred|cookie|salt)|^[A-Z_]+$")
_REFERENCE = re.compile(r"\$\{(?:env:|input:)?[\w.-]++(?::-)?\}|^\$[A-Z_]++$")
_HARMLESS = re.compile(
    r"(?i:|bearer|token|true|false|none|null|debug|info|warn|error|production|development|test|stdio)"
    r"|\W{1,3}|\d{1,5}|#[\da-f]{6}|\.{0,2}(?:/[a-z._-]*+)++|application/json"
    r"|[a-z]++://(?:[a-z]++:?@)?[a-z\d.-]*+(?::\d++)?(?:/[a-z._-]{0,16}+\d?)*+(?:\?[a-z]=\d)?"
)
_OPERAND = re.compile(r"-[a-zA-Z]|[a-z@/._-]*+(?:@[\d.]++)?")
_VARIABLE_NAME = re.compile(r"[A-Z]++(?:_[A-Z]++)++")
_SETTING = re.compile(r"""(?<![\w-])([\w-]++)(?:["']?\s*+(?:=>|[=:>])|["'],)\s*+(?=["']?([^\s"']{0,200}))""")
_RANDOM = re.compile(r"[A-Za-z\d]{40}|\d(?:[A-Za-z]++\d++){4}")
# In a command that the settings allow, as in `mysql -psecret` and `curl -u name:secret`.
_LOGIN = re.compile(
    r"sshpass|(?:mysql|mariadb|mongo|login|redis-cli)[^|&;]{0,200} -[pa]| (?:-u|--user) ?[^\s:]++:[^*]"
)
_URL = re.compile(r"""://([^\s"]++)""")
# Before the host, at most a user's name.
_PLAIN_URL = re.compile(r"(?:(?:[\w.-]{1,19}|[a-z._-]++):?@)?[^/:@]*+(?::[^@]*+|/.*+)?")
_PARAMETER = re.compile(r"[?&]([\w-]++)=[^&]")


def answer(disk: Disk, path: str, *repository: str) -> Answer:
    """The path, if it may. With a folder of its `repository`, every version that git has counts too."""
    disk.seconds_left()
    if logs := _lists_of_urls(path):
        return [path] if any(in_url(_read(file, _MAX_LIST_CHARACTERS)) for file in logs) else []
    texts = [_read(path, _MAX_CHARACTERS + 1), *(git.versions(disk, folder, path) for folder in repository)]
    harmless = all(len(text) <= _MAX_CHARACTERS and _is_harmless(_parsed(path, text)) for text in texts)
    return [] if harmless else [path]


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


def _parsed(path: str, text: str) -> object:
    """Text of any other format stays text. So do TOML's comments, which a search prints too."""
    try:
        return [tomllib.loads(text), re.findall("#.*", text)] if path.endswith(".toml") else json.loads(text)
    except ValueError:
        return text


def in_url(text: str) -> bool:
    urls = _URL.findall(text)
    names = (name for url in urls for name in _PARAMETER.findall(url))
    return not all(map(_PLAIN_URL.fullmatch, urls)) or any(n == "sig" or _PLACE.search(n) for n in names)


def _is_harmless(value: object, name: str = "", guarded: bool = False) -> bool:
    """`guarded`: whether it stands beneath a name such as `env`, `headers` or `token`."""
    guarded = guarded or name.lower().endswith("url") or bool(_PLACE.search(name))
    if isinstance(value, dict):
        return all(_is_harmless(item, key, guarded) for key, item in value.items())
    if isinstance(value, list) and name == "args":
        return all(map(_is_harmless_argument, ["", *map(str, value)], map(str, value)))
    if isinstance(value, list):
        return all(_is_harmless(item, name, guarded) for item in value)
    text = _REFERENCE.sub("", str(value)).strip()
    if guarded:
        return bool(_HARMLESS.fullmatch(text)) or text == name.capitalize()  # The latter is a label.
    settings = (found for found in _SETTING.findall(text) if _PLACE.search(found[0]))
    is_found = in_url(text) or _RANDOM.search(text) or _LOGIN.search(text)
    return not is_found and all(_is_harmless(v, n) for n, v in settings)


def _is_harmless_argument(before: str, word: str) -> bool:
    """An option's value could be anything. Any other word may be a package, a path or a subcommand."""
    is_value = before[:1] == "-" and before not in ("-y", "--yes", "-m", "--rm") and word[:1] != "-"
    if _VARIABLE_NAME.fullmatch(word) or (not is_value and _OPERAND.fullmatch(word)):
        return True
    return _is_harmless(re.sub(r"^[\w-]++(?:=|: )", "", word), guarded=True)
