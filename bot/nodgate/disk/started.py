"""Whether something runs or loads a file by itself, although the file's name does not tell."""

import os

from nodgate.disk import Answer, Disk, normal

_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_SETTINGS = {
    ".claude": ("settings.json", "settings.local.json"),
    ".codex": ("hooks.json", "config.toml"),
    ".gemini": ("settings.json",),
    ".cursor": ("hooks.json", "mcp.json"),
    ".vscode": ("mcp.json",),
    ".git": ("config",),
    ".": (".mcp.json",),
}
_MAX_BYTES = 1 << 20
# Python and pip try to import these and can do without, so an editable install could supply them.
_OPTIONAL_MODULES = frozenset(
    "nt msvcrt winreg _winapi _wmi _manylinux cpickle org attr socks brotli keyring openssl "  # noqa: SIM905
    "urllib3_secure_extra apport_python_hook".split()
)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


def answer(disk: Disk, path: str) -> Answer:
    """The path, if it is in a Python environment, or the settings of a folder above it name it to be run."""
    folder, below = os.path.split(normal(path))
    while True:
        disk.seconds_left()
        if _is_environment(folder, below) or _is_imported(folder, below) or _is_named(folder, below):
            return [path]
        folder, name = os.path.split(folder)
        if not name:
            return []
        below = f"{name}/{below}"


def _is_environment(folder: str, below: str) -> bool:
    """`python -m venv .` makes one of the project itself, so only its own folders count."""
    own = below.partition("/")[0].lower() in ("bin", "scripts", "lib", "lib64", "etc", "conda-meta")
    return own and any(os.path.exists(f"{folder}/{name}") for name in _ENVIRONMENTS)


def _is_imported(folder: str, below: str) -> bool:
    module = below.partition("/")[0].partition(".")[0].lower()
    if module not in _OPTIONAL_MODULES or not below.lower().endswith((".py", ".pyc", ".pyw")):
        return False
    return folder.endswith(("/src", "/lib")) or any(os.path.exists(f"{folder}/{n}") for n in _PROJECT_FILES)


def _is_named(folder: str, below: str) -> bool:
    for place, names in _SETTINGS.items():
        for name in names if os.path.isdir(f"{folder}/{place}") else ():
            if os.path.isfile(file := f"{folder}/{place}/{name}"):
                with open(file, encoding="utf-8", errors="replace") as opened:
                    text = opened.read(_MAX_BYTES).lower()
                if place == ".git":
                    found = _in_git_config(text, folder, below.lower())
                else:
                    found = below.lower() in text and _among_words(_commands(name, text), below.lower())
                if found:
                    return True
    return False


def _commands(name: str, text: str) -> str:
    """Without the lists of what an agent may do, which name scripts but start none."""
    if name.endswith(".json"):
        import json

        try:
            return " ".join(_strings(json.loads(text), False))
        except ValueError:
            return text
    return text


def _strings(value: object, runs: bool) -> list[str]:
    if isinstance(value, dict):
        starts = ("command", "args", "helper", "refresh", "export")
        return [text for key, item in value.items() for text in _strings(item, key.endswith(starts))]
    if isinstance(value, list):
        return [text for item in value for text in _strings(item, runs)]
    return [value] if runs and isinstance(value, str) else []


def _among_words(text: str, below: str) -> bool:
    """As a whole path, or as the end of one that starts with a variable or the root."""
    text = " " + text.translate(dict.fromkeys(map(ord, "\"'=,;&|()[]!\t\n"), " ")) + " "
    if f" {below} " in text:
        return True
    starts = (piece.rpartition(" ")[2] for piece in text.split(f"/{below} ")[:-1])
    return any(
        start in ("", ".") or start[0] == "/" or (start[0] in "$~" and "/" not in start) for start in starts
    )


def _in_git_config(text: str, folder: str, below: str) -> bool:
    for key, _, value in (line.strip().partition("=") for line in text.splitlines()):
        key, value = key.strip(), value.strip().strip('"')
        if key == "hookspath":
            hooks = normal(os.path.join(folder.lower(), value))
            if hooks == os.path.dirname(normal(os.path.join(folder.lower(), below))):
                return True
        elif key not in ("url", "remote", "merge", "template") and _among_words(value, below):
            return True
    return False
