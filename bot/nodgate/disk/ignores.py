"""What ignore files say. A line ignores only where every searcher agrees, and brings back where any may."""

import os

from nodgate.disk.names import Ends, fits, may_choose

_FILES = (".gitignore", ".ignore", ".rgignore")
_EXCLUDE = ".git/info/exclude"
_MAX_BYTES = 65536
_MAX_LINES = 10_000
_UNSURE = ("[^", "[[", "\\", "{", "***")


class Ignores:
    """The lines that hold in one folder."""

    def __init__(self, folder: str, outer: "Ignores | None", searched: bool) -> None:
        """`searched`: whether the search starts at or above the folder."""
        is_top = os.path.exists(f"{folder}/.git")
        self._in_repository: bool = is_top or bool(outer and outer._in_repository)
        self._ignoring: list[tuple[str, list[str], bool]] = outer._ignoring if outer and not is_top else []
        self._bringing_back: list[str] = outer._bringing_back if outer else []
        for name in (*_FILES, _EXCLUDE):
            if lines := _lines(f"{folder}/{name}"):
                self._bringing_back = self._bringing_back + [
                    line[1:].rstrip() for line in lines if line[0] == "!"
                ]
                if name in (".gitignore", _EXCLUDE) and self._in_repository:
                    self._ignoring = self._ignoring + _rules(folder, lines, searched)
        if len(self._ignoring) + len(self._bringing_back) > _MAX_LINES:
            self._ignoring, self._bringing_back = [], ["*"]
        same = outer and outer._ignoring is self._ignoring
        self._ends: Ends = (
            outer._ends if outer and same else Ends([globs[-1] for _, globs, _ in self._ignoring])
        )

    def brings_back(self, path: str, is_folder: bool) -> bool:
        return any((is_folder or line[-1:] != "/") and may_choose(line, path) for line in self._bringing_back)

    def ignores(self, path: str, is_folder: bool) -> bool:
        name = path.rpartition("/")[2]
        for folder, globs, only_folders in self._ignoring if self._ends.may_fit(name) else ():
            names = path[len(folder) + 1 :].split("/") if folder else [name]
            if (is_folder or not only_folders) and _fit(names, globs):
                return True
        return False


def _fit(names: list[str], globs: list[str]) -> bool:
    if "**" in globs[:-1]:
        at = globs.index("**")
        globs = [*globs[:at], *["*"] * (len(names) - len(globs) + 1), *globs[at + 1 :]]
    return len(names) == len(globs) and all(map(_is, names, globs))


def _is(name: str, glob: str) -> bool:
    """To some searchers `?` and `[…]` are one byte. Looking at the start first spares compiling most."""
    sure = name.isascii() or not {*glob} & {*"?["}
    return sure and glob[:1] in f"*?[{name[0]}" and fits(name, glob)


def _lines(file: str) -> list[str]:
    if not os.path.isfile(file):
        return []
    try:
        with open(file, "rb") as opened:
            data = opened.read(_MAX_BYTES + 1)
    except OSError:
        return ["!*"]
    lines = [line.rstrip("\r ") for line in data.decode(errors="replace").split("\n")]
    lines[0] = lines[0].replace("\ufeff!", "!", 1)
    return [line for line in lines if line] + ["!*"] * (len(data) > _MAX_BYTES)


def _rules(folder: str, lines: list[str], searched: bool) -> list[tuple[str, list[str], bool]]:
    """Each with the folder where its globs start, or none if it is for a name anywhere."""
    rules = []
    for line in lines:
        if "\ufffd" in line:  # ripgrep reads no further than the first line that is not UTF-8.
            break
        glob = line.removesuffix("/")
        glob = glob.removeprefix("**/") if glob.count("/") == 1 else glob
        # ripgrep before 15 misplaces the anchored lines of a file above the folder that it is given.
        if (
            line[0] not in "#!"
            and not any(mark in line for mark in _UNSURE)
            and (searched or "/" not in glob)
        ):
            rules.append((folder if "/" in glob else "", glob.removeprefix("/").split("/"), line[-1] == "/"))
    return rules
