"""Which files with a guarded name a git command would print, from the work tree, the index or history.

`git diff` would start the repository's filters, so the work tree is compared by its unfiltered hashes.
"""

import os
import re
from itertools import takewhile

from nodgate.disk import Answer, Disk, links, marked, normal, programs, repository
from nodgate.disk.names import Names
from nodgate.disk.programs import Failed
from nodgate.disk.search import NAME

# The marks of a question's lists.
OPTION, OPERAND = "+:"

PASSED = re.compile(
    r"--(?:all|branches|tags|remotes|first-parent|merges|no-merges|follow|full-history|cached)|-m|-\d{1,9}"
)
"""The options of the command that git is given too."""

_NAMES_ONLY = ("--name-status", "-z", "--no-renames", "--no-ext-diff", "--no-textconv")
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
    return _Git(disk, folder, Names(marked(NAME, words))).printed(found[0], command, options, operands)


def versions(disk: Disk, folder: str, path: str) -> str:
    """Every line that the file has had, in the index or in history. It stays on this machine."""
    git = _Git(disk, folder, Names([]))
    patch = ("-p", "--text", "--no-color", "--no-ext-diff", "--no-textconv")
    only = ("--", f":(literal){path}")
    committed = git.lines("log", *patch, "--all", "--reflog", "--full-history", "--format=", *only)
    return "\n".join(line[1:] for line in committed + git.lines("diff", "--cached", *patch, *only))


class _Git:
    def __init__(self, disk: Disk, folder: str, names: Names) -> None:
        self._disk, self._folder, self._names = disk, folder, names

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
            printed = self._run(command, *_NAMES_ONLY, "--format=", *options, *commits, "--", *paths)
        elif command == "diff":
            printed = self._diff(top, [c.lstrip("^") for c in commits], paths, "--cached" in options)
        elif command == "add":
            printed = self._edited(top, paths) + self._index(paths, "--others", "--exclude-standard")
        elif command == "status":
            printed = self._diff(top, [], [], cached=True) + self._diff(top, [], [], cached=False)
        elif command == "grep":
            printed = self._grep(top, commits, paths or ["."])
        else:
            self._run("rev-list", "--no-walk", "-0", *commits or ["HEAD"], "--")
            printed = []
        return [f"{top}/{path}" for path in self._names.among(top, list(dict.fromkeys(printed)))]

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
            top, *_ = self._parse(*operands, *(f"{found[1]}^{{commit}}" for found in named if found[1]), "--")
        except Failed:
            return None
        return [normal(f"{self._folder if f[2].startswith(('./', '../')) else top}/{f[2]}") for f in named]

    def _between(self, one: str, other: str, paths: list[str]) -> list[str]:
        return self._run("diff-tree", "-r", *_NAMES_ONLY, one, other, "--", *paths)

    def _index(self, paths: list[str], *options: str) -> list[str]:
        return self._run("ls-files", "-z", "--full-name", *options, "--", *paths)

    def _grep(self, top: str, commits: list[str], paths: list[str]) -> list[str]:
        if not commits:
            tracked = self._index(paths)
            # It reads the work tree, where a tracked folder may have become a link.
            folders = {f"{top}/{path}".rpartition("/")[0] for path in tracked}
            if any(links.real(self._disk, folder) != folder for folder in folders):
                raise ValueError
            return tracked
        [nothing] = self.lines("hash-object", "-t", "tree", "--stdin")
        return [path for commit in commits for path in self._between(nothing, commit, paths)]

    def _diff(self, top: str, commits: list[str], paths: list[str], cached: bool) -> list[str]:
        if len(commits) > 1:  # What differs between any two differs from the first in one of them.
            return [path for other in commits[1:] for path in self._between(commits[0], other, paths)]
        # Where no path says otherwise, `ls-files` keeps to the current folder, but `diff` does not.
        listed = [":/", *paths] if all(path[:1] == ":" for path in paths) else paths
        printed = [] if cached else self._edited(top, listed)
        if commits or cached:
            try:
                printed += self._run(
                    "diff-index", "--cached", *_NAMES_ONLY, *commits or ["HEAD"], "--", *paths
                )
            except Failed:
                if commits:
                    raise
                return self._index(listed)  # Before the first commit.
        return printed

    def _edited(self, top: str, paths: list[str]) -> list[str]:
        lines = (line.partition("\t") for line in self._index(paths, "--stage", "-v"))
        # Git passes over what is marked assume-unchanged or skip-worktree. M is a conflict.
        index = {path: about.split()[2:] for about, _, path in lines if about[0] in "HMm"}
        guarded = {f"{top}/{path}": path for path in self._names.among(top, list(index))}
        files = [file for file in guarded if links.real(self._disk, file) == file and os.path.isfile(file)]
        hashes = self.lines("hash-object", "--no-filters", "--", *files) if files else []
        same = {
            file for file, found in zip(files, hashes, strict=True) if index[guarded[file]] == [found, "0"]
        }
        return [path for file, path in guarded.items() if file not in same]
