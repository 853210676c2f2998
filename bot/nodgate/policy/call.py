"""Finds the commands and the files in a call's arguments."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.once import Once
from nodgate.disk import MAX_PATH, normal
from nodgate.disk.names import fold
from nodgate.disk.search import CHOICE_OVERRIDES, FOLLOWS, HEEDS_IGNORES
from nodgate.policy import sought
from nodgate.policy.files import UNKNOWN_TARGET, WINDOWS_PATH, Files, Search, Target, walk
from nodgate.policy.paths import keys_of
from nodgate.policy.shell.steps import Folders, Step, steps
from nodgate.policy.shell.words import UNKNOWN, Word

COMMAND = "command"
PATCH_TOOL = "apply_patch"
PATH_ARGUMENTS = (
    *("file_path", "path", "paths", "notebook_path", "absolute_path", "dir_path"),
    *("source", "destination"),
)

_FOLDER_ARGUMENTS = ("cwd", "workdir", "dir_path", "directory", "working_directory")
_PATCHED_FILE = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)")
_FILE_SERVER = re.compile(r"fs\.|.*filesystem[^.]*+\.")
_LISTED = re.compile(r"(?:[^\s,{]++|\{[^}]*+\}?)++")
# Tools that work on a folder, by default the current one, with the arguments that hold their globs.
LISTERS = {"Glob": ("pattern",), "glob": ("pattern",), "LS": (), "list_directory": (), "list_dir": ()}
_SEARCHERS = {
    "Grep": ("glob",),
    "grep_search": ("include_pattern", "include"),
    "grep_files": ("include",),
    "search_file_content": ("include_pattern", "include"),
    "read_many_files": ("include", "paths"),
}
# A tool may pass over any other argument, so only this folder, and its first glob, make its search smaller.
_OWN_FOLDER = {
    "Grep": "path",
    "grep_files": "path",
    "grep_search": "dir_path",
    "search_file_content": "dir_path",
}
FILE_TOOLS = frozenset({PATCH_TOOL, *LISTERS, *_SEARCHERS})
_FOR_A_PATH = re.compile(r"path|file|(?:^|_)(?:dest|destination|target|uri)$", re.IGNORECASE)
_FOR_CONTENT = re.compile(r"text|content|data|body", re.IGNORECASE)


@lru_cache(4096)
def may_hold_a_path(argument: str) -> bool:
    return bool(_FOR_A_PATH.search(argument)) and not _FOR_CONTENT.search(argument)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings(item)


def _texts(value: object) -> list[str] | None:
    items: list[Any] = value if isinstance(value, list) else [value]
    return items if items and all(isinstance(item, str) for item in items) else None


def patched_files(text: str) -> Iterator[str]:
    for line in text.split("\n") if "*** " in text else ():
        if found := _PATCHED_FILE.match(line.strip()):
            yield found[1].strip()


class Call:
    def __init__(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        agent: str,
        cwd: str | None,
        files: Files,
        lifts: str | None = None,
        project: str | None = None,
        now: int | None = None,
    ) -> None:
        self.tool, self.arguments = tool, arguments
        self.lifts, self.project = lifts or "", project
        self.cwd = os.path.expanduser(cwd) if cwd and cwd.startswith("~/") else cwd or ""
        self.files = files
        self.assessed = True
        """Whether the effects of its parts are wanted."""
        self.variables: dict[str, Any] = {
            "tool": tool,
            "agent": agent,
            "lifts": self.lifts,
            "effect": "unknown",
        }
        """Those of a condition, besides `args`."""
        if now:
            self.variables["now"] = now
        self.lines: dict[str, list[Step]] = {}
        """The commands in each argument that holds some."""
        self.answers: dict[object, Any] = {}
        """What rules have worked out about the call as a whole."""

    def read_commands(self, name: str) -> None:
        value, more = self.arguments.get(name), self.arguments.get("args")
        if value is None or self.tool == PATCH_TOOL or name in self.lines:
            return
        words, extra = _texts(value), _texts(more) if more else []
        line: str | list[Word] = [UNKNOWN]
        if words and extra is not None:
            joined = f"{value} {shlex.join(extra)}" if extra else value
            line = joined if isinstance(value, str) else [Word(word) for word in words + extra]
        self.lines[name] = steps(line, self._folders, self.files, on_windows=self._on_windows)
        if self.arguments.get("env") or self.arguments.get("shell") not in (None, True, False, "bash", "sh"):
            for step in self.lines[name]:
                step.plain = step.simple = False

    @Once
    def _on_windows(self) -> bool:
        """Whether its lines may go to PowerShell or cmd."""
        if tool_names.folded(self.tool) == "powershell" or any(map(WINDOWS_PATH.search, self._folders)):
            return True
        return os.name == "nt" and not self.cwd.startswith("/")

    @Once
    def _folders(self) -> Folders:
        """Both the agent's folder and any that the call names, since a tool may not heed the argument."""
        named = [self.arguments[name] for name in _FOLDER_ARGUMENTS if self.arguments.get(name)]
        folders = {os.path.join(self.cwd, folder) if isinstance(folder, str) else "" for folder in named}
        return frozenset(folders | {self.cwd} if self.cwd or not folders else folders)

    @Once
    def programs(self) -> set[str | None]:
        return {s.usage.name for line in self.lines.values() for step in line for s in step.with_inner()}

    @Once
    def has_several_commands(self) -> bool:
        return any(len(line) > 1 or any(step.inner for step in line) for line in self.lines.values())

    @Once
    def text(self) -> str:
        """All the text in the arguments, folded and with single spaces."""
        lines = (line for text in strings(self.arguments) for line in fold(text).splitlines())
        return " ".join(word for line in lines for word in line.split())

    @Once
    def path_keys(self) -> set[str] | None:
        return keys_of(self.targets() or ())

    def targets(self, names: Sequence[str] = ()) -> list[Target] | None:
        """The files in these arguments, or else in the usual ones. None if it names none."""
        key = ("targets", *names)
        if key not in self.answers:
            self.answers[key] = list(self._named(names) if names else self._usual()) or None
        found: list[Target] | None = self.answers[key]
        return found

    @Once
    def other_targets(self) -> list[Target]:
        """Other tools have other names for a path."""
        texts = strings([value for name, value in self.arguments.items() if may_hold_a_path(name[:64])])
        paths = (text.strip().removeprefix("file://").removeprefix("@") for text in texts)
        return [Target((self.placed(path),)) for path in paths if len(path) <= MAX_PATH]

    def placed(self, path: str) -> str:
        """From the working folder, with no file check."""
        return normal(
            os.path.join(self.cwd, os.path.expanduser("~") + path[1:] if path[:2] == "~/" else path)
        )

    def _target(self, path: str, search: Search | None = None) -> Iterator[Target]:
        # Tools differ in whether they trim or decode a path, read it as a URL or take `@` off it.
        for text in dict.fromkeys((path, path.strip(), unquote(path))):
            if (
                not text
                or text.startswith(("file:", "@"))
                or (text[0] == "~" and text[:2] not in ("~", "~/"))
            ):
                yield UNKNOWN_TARGET
                continue
            text = os.path.expanduser("~") + text[1:] if text[0] == "~" else text
            # The MCP filesystem server starts a relative path from a folder of its own.
            start = "" if _FILE_SERVER.match(self.tool) else self.cwd
            for folder in self._folders if self.tool == PATCH_TOOL else [start]:
                yield self.files.target(os.path.join(folder, text), search)

    def _named(self, names: Sequence[str]) -> Iterator[Target]:
        for name in names:
            if (value := self.arguments.get(name)) is not None:
                paths = _texts(value)
                yield from [] if paths else [UNKNOWN_TARGET]
                for path in paths or ():
                    yield from self._target(path)

    def _usual(self) -> Iterator[Target]:
        if self.tool == PATCH_TOOL:
            for text in strings(self.arguments):
                for patched in patched_files(text):
                    yield from self._target(patched)
                # As a shell line, it may begin with a `cd`.
                if text.partition("*** Begin Patch")[0].strip() and "*** Begin Patch" in text:
                    yield UNKNOWN_TARGET
        elif self.tool in FILE_TOOLS:
            yield from self._searched()
        else:
            # Gemini CLI mends a relative path that leads nowhere, to some file whose path ends in it.
            path = self.arguments.get("file_path") if self.tool == "replace" else None
            mended = isinstance(path, str) and self.arguments.get("old_string") and not os.path.isabs(path)
            if mended and not self.files.exists(os.path.join(self.cwd, str(path))):
                yield UNKNOWN_TARGET
            yield from self._named([name for name in PATH_ARGUMENTS if name != "dir_path" or not self.lines])

    def _searched(self) -> Iterator[Target]:
        arguments, names = self.arguments, (LISTERS | _SEARCHERS)[self.tool]
        given = [arguments[name] for name in names if arguments.get(name)]
        folders = [arguments[name] for name in ("path", "dir_path") if arguments.get(name)]
        if not all(isinstance(folder, str) for folder in folders) or not all(map(_texts, given)):
            yield UNKNOWN_TARGET
            return
        globs, how = list(strings(given)), [FOLLOWS] * (self.tool == "read_many_files")
        whole: Search | None = None
        searches: Iterable[Search | None] = [None]
        if self.tool in _SEARCHERS:
            own = globs if self.tool == "read_many_files" else list(strings(arguments.get(names[0])))
            whole, searches = walk(how=how), dict.fromkeys([self._search(own, how), self._search(globs, how)])
            folders += [] if self.tool in _OWN_FOLDER and arguments.get(_OWN_FOLDER[self.tool]) else ["."]
        for folder in folders or ["."]:
            for search in searches:
                yield from self._target(folder, search)
            for glob in globs:
                path = glob if glob.startswith("~") else os.path.join(folder, glob)
                if ".." in glob or re.search(r"[{,(|\s][/~]", glob):
                    yield UNKNOWN_TARGET
                else:
                    yield from self._target(path, None if re.search(r"[*?\[{]", glob) else whole)

    def _search(self, globs: list[str], how: list[str]) -> Search:
        """One string may hold a list. A glob that chooses files overrides .gitignore."""
        listed = [piece for glob in globs for piece in (glob, *_LISTED.findall(glob))]
        only = sorted(
            {"*" if "(" in piece else piece for piece in listed if piece[:1] != "!" or "(" in piece}
        )
        unfiltered = self.arguments.get("no_ignore") or self.arguments.get("file_filtering_options")
        how = how + [HEEDS_IGNORES] * (not unfiltered) + [CHOICE_OVERRIDES] * bool(only)
        # Gemini CLI adds lines around a match by itself.
        options = [*self.arguments, *["context"] * (self.tool != "Grep")]
        words = () if FOLLOWS in how else sought.words([self.arguments.get("pattern")], options)
        return replace(walk(only, how=how), sought=words)
