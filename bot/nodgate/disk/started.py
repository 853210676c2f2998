"""Whether something runs or loads a file by itself, although the file's name does not show it."""

import json
import os
import re
import stat
from collections.abc import Iterator
from functools import lru_cache

from nodgate.disk import Answer, Disk, Slow, links, normal, programs, stamp_of

_ENVIRONMENT_FOLDERS = ("bin", "scripts", "lib", "lib64", "etc", "conda-meta")
# Each with the files in it that name commands, and its folder of hooks.
_SETTINGS = {
    ".claude": ("/settings.json", "/settings.local.json", "/hooks"),
    ".codex": ("/hooks.json", "/config.toml"),
    ".gemini": ("/settings.json",),
    ".cursor": ("/hooks.json", "/mcp.json"),
    ".vscode": ("/mcp.json",),
    ".git": ("/config", "/hooks"),
    ".gitconfig": ("",),
    ".mcp.json": ("",),
}
_RECIPES = {"make": "makefile", "just": "justfile", **dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")}
_MAX_BYTES = 1 << 20
_QUICKLY_READ = 32 * 1024


def answer(disk: Disk, path: str) -> Answer:
    """The path, if it is in a Python environment, or the settings of a folder above it lead to it."""
    disk.seconds_left()
    path, real = normal(path), links.real(disk, path)
    names = path.split("/")
    for at in range(1, len(names)):
        folder, below = "/".join(names[:at]), [name.lower() for name in names[at:]]
        # No glob can say "any name but `worktrees`", so the preset leaves those with a w to this check.
        if below[0] in _SETTINGS and re.fullmatch("|w(?!orktrees$).*", "".join(below[1:2])):
            return [path]
        # `python -m venv .` makes one of the project itself, so only its own folders count.
        if below[0] in _ENVIRONMENT_FOLDERS and any(
            os.path.exists(f"{folder}/{name}") for name in ("pyvenv.cfg", "conda-meta")
        ):
            return [path]
        for place in _places(folder, _stamp(f"{folder}/")):
            for file in _SETTINGS[place]:
                for used in _used(disk, folder, f"{folder}/{place}{file}", below):
                    if f"{real}/".lower().startswith(f"{links.real(disk, used)}/".lower()):
                        return [path]
    return []


def _stamp(folder: str) -> object:
    return stamp_of(status) if (status := _status(folder)) else None


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


# Each cache takes a stamp as part of its key, so that a change on the disk misses it.
@lru_cache(256)
def _places(folder: str, stamp: object) -> list[str]:
    return [place for place in _SETTINGS if stamp and os.path.lexists(f"{folder}/{place}")]


def _used(disk: Disk, folder: str, file: str, below: list[str]) -> Iterator[str]:
    """The settings themselves, which may be a link, what they include, and `below` if they name it."""
    if not (status := _status(file)):
        if os.path.islink(file):
            yield file
        return
    if links.real(disk, file) != file:
        yield file
    if disk.quick and status.st_size > _QUICKLY_READ:
        raise Slow
    if not stat.S_ISREG(status.st_mode):
        yield from _linked(file, stamp_of(status))
        return
    text = _text(file, stamp_of(status))
    if file.endswith("config") and ("[include" in text.lower() or "hookspath" in text.lower()):
        listing = ("config", "--file", file, "--includes", "--list", "--show-origin", "-z")
        settings = programs.run(disk, f"{folder}/", "git", *listing)
        text = "\n".join(settings[1::2])
        for origin, setting in zip(settings[::2], settings[1::2], strict=True):
            key, _, value = setting.partition("\n")
            if key.startswith("include"):
                yield os.path.join(os.path.dirname(origin.removeprefix("file:")), os.path.expanduser(value))
            elif key == "core.hookspath":
                hooks = os.path.join(folder, os.path.expanduser(value))
                yield f"{hooks}/{below[-1]}"
                yield from _linked(hooks, _stamp(hooks))
    named = "/".join([folder, *below])
    if _words(text, file.endswith(".json")).issuperset(below) and not os.path.isdir(named):
        yield named


@lru_cache(32)
def _text(file: str, stamp: object) -> str:
    with open(file, "rb") as opened:
        return opened.read(_MAX_BYTES).decode(errors="replace")


@lru_cache(256)
def _linked(hooks: str, stamp: object) -> list[str]:
    paths = [f"{hooks}/{name}" for name in os.listdir(hooks)] if os.path.isdir(hooks) else []
    return list(filter(os.path.islink, paths))


@lru_cache(32)
def _words(text: str, is_json: bool) -> frozenset[str]:
    """The names in its commands. A path may be spread over several words, as in `cd scripts && ./check`."""
    try:
        text = (" ".join(_commands(json.loads(text), False)) if is_json else text).lower()
    except ValueError:
        text = text.lower()
    words = set(re.findall(r"[\w.@+-]+", text))
    for module in re.findall(r"""(?<![\w-])-m[\s"',]*+([\w.]+)""", text):
        words |= {name + end for name in module.split(".") for end in ("", ".py")}
        words |= {"src", "__init__.py", "__main__.py"}
    return frozenset(words | {_RECIPES[word] for word in words & _RECIPES.keys()})


def _commands(value: object, runs: bool) -> list[str]:
    """Without the lists of what an agent may do, which name scripts but start none."""
    if isinstance(value, dict):
        starts = ("command", "args", "cwd", "helper", "refresh", "export")
        return [text for key, item in value.items() for text in _commands(item, key.lower().endswith(starts))]
    if isinstance(value, list):
        return [text for item in value for text in _commands(item, runs)]
    return [value] if runs and isinstance(value, str) else []
