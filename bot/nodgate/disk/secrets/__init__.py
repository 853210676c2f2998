"""Whether a file of any name holds a secret. The masks on cards use the same modules to find one.

Every read comes here, and importing `re` would double the hook's time. So this module sifts without it.
"""

import os
import stat
from itertools import islice

from nodgate.disk import Answer, Disk, Slow, ripgrep, stamp_of
from nodgate.disk.repository import top_of

KEYWORDS = (
    "pass|pwd|pw|psk|secret|token|key|credential|auth|cookie|salt|pepper|mnemonic|密码|密钥|口令|пароль"
)
"""One of these is in each name that is looked for in running text."""
PREFIXES = (
    "sk-ant-|sk-proj-|sk-|sk_live_|sk_test_|rk_live_|rk_test_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|"
    "xoxa-|xoxb-|xoxe-|xoxp-|xoxr-|xoxs-|xapp-|xai-|gsk_|hvs.|hvb.|shpat_|tskey-|AGE-SECRET-KEY-|AKIA|ASIA|"
    "AIza|ya29.|hf_|npm_|pypi-|whsec_|dop_v1_|GOCSPX-|sb_secret_|sbp_|pplx-|tvly-|nodgate_"
)
"""How issued tokens start."""

AROUND = "\n"
"""Among the words that a search looks for, says that it also prints the lines around them."""

MAX_BYTES = 2 << 20
MAX_SEARCHED_BYTES = 512 << 10
MAX_SETTINGS_BYTES = 256 << 10
_QUICKLY_READ = 64 << 10
_QUICKLY_PARSED = 4 << 10
_MOST_COMPARED = 200
_REMEMBERED = 20_000

_SETTINGS = frozenset(
    "json jsonc json5 yml yaml toml ini cfg cnf conf config properties xml plist hcl tf xcconfig pubxml "  # noqa: SIM905
    "service sh bash zsh bat cmd http".split()
)
_SETTINGS_IN_CODE = ("config", "settings", "secret", "credential", "database", "environment", "constants")
# Most of the settings of an app, by size. No password that a person chose counts there.
_TRANSLATIONS = ("/locale", "/locales", "/i18n", "/l10n", "/lang", "/languages", "/messages", "/translations")
_MEDIA = tuple(
    ".png .jpg .jpeg .gif .webp .ico .svg .pdf .mp3 .mp4 .wav .woff .woff2 .ttf .otf .zip .gz .jar "  # noqa: SIM905
    ".class .pyc .o .a .so .dll .exe .wasm".split()
)
_STARTS = tuple(f"{PREFIXES}|SG.".encode().split(b"|"))
_WORDS = KEYWORDS.encode().split(b"|")
_SIGNS = (b"private key", b"putty-user-key", b"hooks.slack.", b"/webhook", b"ls0tls1crudjti")
_LOGINS = (b"mysql ", b"mysqldump ", b"mariadb ", b"sshpass ", b"curl ")
_TOKEN_BYTES = bytes(b"a"[0] if c < 128 and (chr(c).isalnum() or c in b"_-.") else 32 for c in range(256))
_LONG_RUN = b"a" * 20
_NAMES = (b"pass", b"pwd", b"secret", b"token", b"_key")
_NOT_IN_WORDS = b"0123456789!@#$%^&*"

_clean: set[object] = set()


def answer(disk: Disk, path: str, *sought: str) -> Answer:
    """The path, if it does. With `sought`, only if a search for these words would print it."""
    words = list(sought) if sought and ripgrep.CONTEXT not in ripgrep.options() else []
    return [path] if _in_file(disk, path, words, MAX_BYTES) else []


def is_settings(path: str) -> bool:
    """By its name. There a value needs no quotes, and any word may be a password."""
    stem, _, ending = path.rpartition("/")[2].lower().rstrip("~").rpartition(".")
    if stem and ending in ("bak", "old", "orig", "local"):
        return is_settings(stem)
    return not stem or ending in _SETTINGS or any(word in stem for word in _SETTINGS_IN_CODE)


def worth_reading(disk: Disk, paths: "list[str]") -> "list[str]":
    """Of the many files of a search: all settings, and as many others as the call has room for."""
    chosen = []
    for path in paths:
        if not path.lower().endswith(_MEDIA):
            disk.read_room -= not (is_kept := is_settings(path))
            chosen += [path] * (is_kept or disk.read_room >= 0)
    return chosen


def among(disk: Disk, paths: "list[str]", sought: "list[str]") -> "list[str]":
    """The files from which a search would print one."""
    return [path for path in worth_reading(disk, paths) if _in_file(disk, path, sought, MAX_SEARCHED_BYTES)]


def _in_file(disk: Disk, path: str, sought: "list[str]", most: int) -> bool:
    """Of a large file, the two ends count."""
    disk.seconds_left()
    try:
        status = os.stat(path)
        key = (path, stamp_of(status), min(status.st_size, most))
        # Those in /proc claim to be empty, and may block.
        if not (stat.S_ISREG(status.st_mode) and status.st_size) or key in _clean:
            return False
        if disk.quick and status.st_size > _QUICKLY_READ:
            raise Slow
        with open(path, "rb", buffering=0) as file:
            data = file.read(min(status.st_size, most // 2))
            if status.st_size > len(data):
                file.seek(max(len(data), status.st_size - len(data)))
                data += file.read(len(data))
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # The call could not read it either.
        return False
    return in_bytes(disk, path, data, sought, key)


def in_bytes(disk: Disk, path: str, data: bytes, sought: "list[str]", key: object = None) -> bool:
    """With a `key`, which differs whenever the path or the data does, a clean file is remembered."""
    disk.seconds_left()
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        data = data.decode("utf-16", "replace").encode()
    lowered, words = data.lower(), [word.encode() for word in sought if word != AROUND]
    if key in _clean or (words and not any(word in lowered for word in words)):
        return False
    is_translation = path.lower().rpartition("/")[0].endswith(_TRANSLATIONS)
    is_small_settings = is_settings(path) and len(data) <= MAX_SETTINGS_BYTES and not is_translation
    if is_small_settings and any(word in lowered for word in _WORDS):
        text = data
    else:
        text = _around(data, _shapes(data, lowered) + ([] if is_translation else _named(data, lowered)))
    found = []
    if text:
        if disk.quick and len(text) > _QUICKLY_PARSED:
            raise Slow
        from nodgate.disk.secrets import content

        top = top_of(os.path.dirname(path)) or os.path.dirname(os.path.dirname(path))
        found = list(
            islice(content.secrets(disk, path[len(top) :], text.decode(errors="replace")), _MOST_COMPARED)
        )
    if key and not found:
        if len(_clean) > _REMEMBERED:
            _clean.clear()
        _clean.add(key)
    if found and words and AROUND not in sought:
        shown = b"\n".join(line for line in data.split(b"\n") if any(word in line.lower() for word in words))
        return len(found) == _MOST_COMPARED or any(secret.encode() in shown for secret in found)
    return bool(found)


def _places(data: bytes, sign: bytes) -> "list[int]":
    places, at = [], data.find(sign)
    while at >= 0:
        places.append(at)
        at = data.find(sign, at + len(sign))
    return places


def _shapes(data: bytes, lowered: bytes) -> "list[int]":
    """Where there may be a key, a token, or a URL or a command with a password."""
    places = [at for sign in _SIGNS for at in _places(lowered, sign)]
    logins = (at for program in _LOGINS for at in _places(data, program))
    places += (
        at for at in logins if b" -p" in (line := data[at : at + 220].partition(b"\n")[0]) or b" -u " in line
    )
    for at in _places(data, b"://"):
        authority = b"".join(data[at + 3 : at + 300].split(None, 1)[:1])
        places += [at] * (b":" in authority.rpartition(b"@")[0])
    runs, end = data.translate(_TOKEN_BYTES) + b" ", 0
    while (at := runs.find(_LONG_RUN, end)) >= 0:
        run = data[at : (end := runs.find(b" ", at))]
        if run.startswith(_STARTS) or (data[at - 1 : at] == b":" and data[at - 6 : at - 1].isdigit()):
            places.append(at)
        elif len(run.translate(None, b"0123456789")) < len(run):
            before = lowered[max(0, at - 60) : at].rpartition(b"\n")[2]
            places += [at] * any(word in before for word in _WORDS)
    return places


def _named(data: bytes, lowered: bytes) -> "list[int]":
    """Where a literal may be given to a secret's name."""
    places = [at for name in _NAMES for at in _places(lowered, name)]
    return [at for at in places if _has_literal(lowered[at : at + 200].partition(b"\n")[0])]


def _has_literal(line: bytes) -> bool:
    """After the name that starts it, in quotes or as the rest of the line. Only a password may be a word."""
    if line.startswith(b"passw"):
        value = line[6:30].lstrip(b"ord").lstrip(b"'\"]")
        if value.strip()[:1] in b"=:," and value.lstrip(b" =:>,")[:1] in (b"'", b'"'):
            return True
    values = line.replace(b"'", b'"').split(b'"', 3)[1:3]
    if not values and b"(" not in line:
        values = [line.replace(b": ", b"=", 1).partition(b"=")[2].strip()]
    return any(len(v) >= 6 and b" " not in v and v.translate(None, _NOT_IN_WORDS) != v for v in values)


def _around(data: bytes, places: "list[int]") -> bytes:
    """The parts of a file that are worth parsing."""
    parts, end = [], 0
    for at in sorted(places):
        if at + 300 > end:
            start = max(data.rfind(b"\n", max(0, at - 400), max(0, at - 200)), at - 400, 0)
            parts.append(data[start : (end := at + 1000)])
    return b"\n".join(parts)
