"""Which files with a guarded name or a secret git would print, from the work tree, the index or history.

`git diff` would start the repository's filters, so the work tree is compared by its unfiltered hashes.
"""

import os
import re
from itertools import takewhile

from nodgate.disk import BY_CONTENT, Answer, Disk, links, marked, normal, programs, repository, secrets
from nodgate.disk.names import Names
from nodgate.disk.programs import Failed
from nodgate.disk.search import NAME, SOUGHT

# The marks of a question's lists.
OPTION, OPERAND = "+:"

PASSED = re.compile(
    r"--(?:all|branches|tags|remotes|first-parent|merges|no-merges|follow|full-history|cached)|-m|-\d{1,9}"
)
"""The options of the command that git is given too."""

_NAMES_ONLY = ("--raw", "--no-abbrev", "-z", "--no-renames", "--no-ext-diff", "--no-textconv")
_AT_ONCE = 200
_REVISION = re.compile(r"\^?[0-9a-f]{40,64}")
_FILE_AT = re.compile(r"([^:{]*+)(?:(?<=[^:]):|:(?:[0-3]:)?)([^/].*)")
_NO_SUCH = (
    b"fatal: ambiguous argument",
    b"fatal: bad revision",
    b"fatal: no upstream configured",
    b"fatal: path '",
    b"fatal: invalid object name",
)


def answer(disk: Disk, folder: str, command: str, *words: str) -> Answer:
    """`command` is log, show, diff, status or grep; or `object`, which prints only what it names.

    For `add`, the files that it would stage.
    """
    options, operands = marked(OPTION, words), marked(OPERAND, words)
    leading = list(takewhile("--".__ne__, operands))
    if not all(map(PASSED.fullmatch, options)) or any(word[:1] == "-" for word in leading):
        return None
    if "\n" in "".join(operands):
        return None
    if not (found := repository.answer(disk, folder)):
        return None if command == "grep" else []  # A setting makes it search any folder.
    git = _Git(disk, folder, Names(marked(NAME, words)), marked(SOUGHT, words))
    return git.printed(found[0], command, options, operands)


def versions(disk: Disk, folder: str, path: str) -> str:
    """Every line that the file has had, in the index or in history. It stays on this machine."""
    git = _Git(disk, folder, Names([]), [])
    patch = ("-p", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    only = ("--", f":(literal){path}")
    committed = git.lines("log", *patch, "--all", "--reflog", "--full-history", "--format=", *only)
    return "\n".join(line[1:] for line in committed + git.lines("diff", "--cached", *patch, *only))


class _Git:
    def __init__(self, disk: Disk, folder: str, names: Names, sought: list[str]) -> None:
        self._disk, self._folder, self._names, self._sought = disk, folder, names, sought
        self._blobs: dict[str, dict[str, None]] = {}
        """For each path from the top, the IDs of the versions that would be printed."""
        self._holding: set[str] = set()

    def _run(self, *words: str) -> list[str]:
        return programs.run(self._disk, self._folder, "git", *words)

    def printed(self, top: str, command: str, options: list[str], operands: list[str]) -> Answer:
        if command != "object" and self._enters_submodules(top, command):
            return None
        if command in ("show", "object") and (files := self._files_at(operands)):
            return files
        try:
            top, *lines = self._parse(*operands)
        except Failed as failure:
            # Then the command fails too. It may understand a short ID that is ambiguous here.
            return [] if failure.args[0].startswith(_NO_SUCH) else None
        revisions = list(takewhile(_REVISION.fullmatch, lines))
        paths = lines[len(revisions) :]
        paths = paths[paths[:1] == ["--"] :]
        # A file or folder that is given by its ID has no name, so that fails.
        commits = [f"{revision}^{{commit}}" for revision in revisions]
        if command in ("log", "show"):
            printed = self._changed(command, "--format=", *options, *commits, "--", *paths)
        elif command == "diff":
            printed = self._diff(top, [c.lstrip("^") for c in commits], paths, "--cached" in options)
        elif command == "add":
            printed = self._edited(top, paths, prints_index=False)
            printed += self._read(top, self._index(paths, "--others", "--exclude-standard"))
        elif command == "status":
            printed = self._diff(top, [], [], cached=True) + self._diff(top, [], [], cached=False)
        elif command == "grep":
            printed = self._grep(top, commits, paths or ["."])
        else:
            self._run("rev-list", "--no-walk", "-0", *commits or ["HEAD"], "--")
            printed = []
        self._read_blobs(top)
        named = self._names.among(top, list(dict.fromkeys(printed)))
        holding = sorted(self._holding.intersection(printed))
        return [f"{top}/{path}" for path in named] + [f"{BY_CONTENT}{top}/{path}" for path in holding]

    def _changed(self, command: str, *words: str) -> list[str]:
        """The paths that a command lists. Before each come its modes, its IDs and a letter."""
        items, paths = iter(self._run(command, *_NAMES_ONLY, *words)), []
        for about, path in zip(items, items, strict=True):
            paths.append(path)
            self._blobs.setdefault(path, {}).update(dict.fromkeys(filter(_REVISION.fullmatch, about.split())))
        return paths

    def _read(self, top: str, paths: list[str]) -> list[str]:
        """Notes which of them hold a secret in the work tree."""
        files = [f"{top}/{path}" for path in paths if self._names.by_content]
        self._holding.update(file[len(top) + 1 :] for file in secrets.among(self._disk, files, self._sought))
        return paths

    def _read_blobs(self, top: str) -> None:
        blobs = [(path, blob) for path, ids in self._blobs.items() for blob in ids if blob.strip("0")]
        self._blobs = {}
        if not self._names.by_content:
            return
        blobs = [(path, blob) for path, blob in blobs if secrets.worth_reading(self._disk, [path])]
        for start in range(0, len(blobs), _AT_ONCE):
            some = blobs[start : start + _AT_ONCE]
            listed = (line.split() for line in self._objects("--batch-check", some).split(b"\n")[:-1])
            sizes = [int(about[2]) if about[1] == b"blob" else 0 for about in listed]
            small = {
                pair: size
                for pair, size in zip(some, sizes, strict=True)
                if 0 < size <= secrets.MAX_SEARCHED_BYTES
            }
            data, end = self._objects("--batch", list(small)) if small else b"", -1
            for (path, blob), size in small.items():
                at = data.index(b"\n", end + 1) + 1
                file, end = f"{top}/{path}", at + size
                if secrets.in_bytes(self._disk, file, data[at:end], self._sought, (file, blob)):
                    self._holding.add(path)

    def _objects(self, option: str, blobs: list[tuple[str, str]]) -> bytes:
        given = "".join(f"{blob}\n" for _, blob in blobs)
        return programs.output(self._disk, self._folder, "git", ("cat-file", option), given)

    def lines(self, *words: str) -> list[str]:
        return programs.run(self._disk, self._folder, "git", *words, end="\n")

    def _parse(self, *words: str) -> list[str]:
        """The top folder, the IDs of the revisions among the words, and the other words."""
        if words[:1] == ("--",):  # Git would only repeat them, and may have been asked for the top already.
            return [*self._parse(), *words]
        return self.lines("rev-parse", "--show-toplevel", *words)

    def _enters_submodules(self, top: str, command: str) -> bool:
        has_list = os.path.exists(f"{top}/.gitmodules")
        if not (has_list or repository.may_have_submodules(top)):
            return False
        key, harmless = ("submodule.recurse", "false") if command == "grep" else ("diff.submodule", "log")
        if self._run("config", "-z", "--default", harmless, key)[0] in (harmless, "short"):
            return False
        links = (line.startswith("160000") for line in self._index([":/"], "--stage"))
        return has_list or any(links)

    def _files_at(self, operands: list[str]) -> Answer:
        """If all are of the kind `HEAD:path`."""
        named = [found for word in operands if (found := _FILE_AT.fullmatch(word))]
        if not operands or len(named) < len(operands):
            return None
        try:
            top, *ids = self._parse(
                *operands, *(f"{found[1]}^{{commit}}" for found in named if found[1]), "--"
            )
        except Failed:
            return None
        files = [normal(f"{self._folder if f[2].startswith(('./', '../')) else top}/{f[2]}") for f in named]
        for file, blob in zip(files, ids, strict=False):
            self._blobs.setdefault(file.removeprefix(f"{top}/"), {})[blob] = None
        self._read_blobs(top)
        return [BY_CONTENT * (file.removeprefix(f"{top}/") in self._holding) + file for file in files]

    def _between(self, one: str, other: str, paths: list[str]) -> list[str]:
        return self._changed("diff-tree", "-r", one, other, "--", *paths)

    def _index(self, paths: list[str], *options: str) -> list[str]:
        return self._run("ls-files", "-z", "--full-name", *options, "--", *paths)

    def _grep(self, top: str, commits: list[str], paths: list[str]) -> list[str]:
        if not commits:
            tracked = self._index(paths)
            # It reads the work tree, where a tracked folder may have become a link.
            folders = {f"{top}/{path}".rpartition("/")[0] for path in tracked}
            if any(links.real(self._disk, folder) != folder for folder in folders):
                raise ValueError
            return self._read(top, tracked)
        return [path for commit in commits for path in self._between(self._nothing(), commit, paths)]

    def _nothing(self) -> str:
        return self.lines("hash-object", "-t", "tree", "--stdin")[0]

    def _diff(self, top: str, commits: list[str], paths: list[str], cached: bool) -> list[str]:
        if len(commits) > 1:  # What differs between any two differs from the first in one of them.
            return [path for other in commits[1:] for path in self._between(commits[0], other, paths)]
        # Where no path says otherwise, `ls-files` keeps to the current folder, but `diff` does not.
        listed = [":/", *paths] if all(path[:1] == ":" for path in paths) else paths
        printed = [] if cached else self._edited(top, listed)
        if commits or cached:
            try:
                printed += self._changed("diff-index", "--cached", *commits or ["HEAD"], "--", *paths)
            except Failed:
                if commits:
                    raise
                # Before the first commit.
                printed += self._changed("diff-index", "--cached", self._nothing(), "--", *listed)
        return printed

    def _edited(self, top: str, paths: list[str], prints_index: bool = True) -> list[str]:
        touched = self._touched(paths) if self._names.by_content else set()
        index = {}
        for line in self._index(paths, "--stage", "-v"):
            about, _, path = line.partition("\t")
            # Git passes over what is marked assume-unchanged or skip-worktree. M is a conflict.
            if about[0] in "HMm":
                index[path] = about.split()[2:]
                if path in touched and prints_index:
                    self._blobs.setdefault(path, {})[index[path][0]] = None
        self._read(top, sorted(touched))
        self._read_blobs(top)
        guarded = {
            f"{top}/{path}": path
            for path in (*self._names.among(top, list(index)), *self._holding.intersection(index))
        }
        files = [file for file in guarded if links.real(self._disk, file) == file and os.path.isfile(file)]
        hashes = self.lines("hash-object", "--no-filters", "--", *files) if files else []
        same = {
            file for file, found in zip(files, hashes, strict=True) if index[guarded[file]] == [found, "0"]
        }
        return [path for file, path in guarded.items() if file not in same]

    def _touched(self, paths: list[str]) -> set[str]:
        """Those that may differ from the index. Where their times cannot tell, git would run filters."""
        keys = (setting.partition("\n")[0] for setting in self._run("config", "-z", "--list"))
        filters = [key for key in keys if key.startswith("filter.")]
        if any("=" in key for key in filters):  # `-c` could not turn it off.
            raise ValueError
        without = (word for key in filters for word in ("-c", f"{key}="))
        listing = ("diff-files", "--name-only", "-z", "--ignore-submodules")
        return set(self._run(*without, *listing, "--", *paths))
