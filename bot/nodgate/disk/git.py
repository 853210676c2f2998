"""Which files with a guarded name a git command would print, from the work tree, the index or history.

Git is asked for names only, in ways that start nothing which a repository's config names: no filter, hook,
driver, monitor or fetch. So the work tree is compared here, and not by `git diff`.
"""

import os
import re
import subprocess
import time
from itertools import takewhile

from nodgate.disk import Answer, Disk, marked, normal, repository, slashed
from nodgate.disk.names import Names
from nodgate.disk.search import NAME

# The marks of a question's lists.
OPTION, OPERAND = "+:"

PASSED = re.compile(
    r"--(?:all|branches|tags|remotes|first-parent|merges|no-merges|follow|cached)|-m|-\d{1,9}"
)
"""The options of the command that git is given too."""

_SETTINGS = (
    *("core.fsmonitor=false", "safe.bareRepository=explicit", "log.showSignature=false"),
    *("log.diffMerges=separate", "diff.relative=false"),
)
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_NAMES_ONLY = ("--name-status", "-z", "--no-renames", "--no-ext-diff", "--no-textconv")
_REVISION = re.compile(r"\^?[0-9a-f]{40,64}")
_FILE_AT = re.compile(r"([^:{]*+)(?:(?<=[^:]):|:(?:[0-3]:)?)([^/].*)")
_NO_SUCH = (
    b"fatal: ambiguous argument",
    b"fatal: bad revision",
    b"fatal: path '",
    b"fatal: invalid object name",
)
_MAX_COMPARED = 1 << 20


class _Failed(ValueError):
    pass


def answer(disk: Disk, folder: str, command: str, *words: str) -> Answer:
    """`command` is log, show, diff, grep or stash; or `object` for one that prints only what it names."""
    options, operands = marked(OPTION, words), marked(OPERAND, words)
    leading = list(takewhile("--".__ne__, operands))
    if not all(map(PASSED.fullmatch, options)) or any(word[:1] == "-" for word in leading):
        return None
    if "\n" in "".join(operands) or (found := repository.answer(disk, folder)) is None:
        return None
    if not found:
        return None if command == "grep" else []  # A setting makes it search any folder.
    deadline = time.monotonic() + disk.git_seconds
    try:
        return _Git(folder, Names(marked(NAME, words)), deadline).printed(
            found[0], command, options, operands
        )
    finally:
        disk.git_seconds = deadline - time.monotonic()


class _Git:
    def __init__(self, folder: str, names: Names, deadline: float) -> None:
        self._folder, self._names, self._deadline = folder, names, deadline

    def _run(self, *words: str, separator: str = "\0") -> list[str]:
        name = "git.exe" if os.name == "nt" else "git"
        # Never one in the current folder, which an agent can write.
        places = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("NODGATE_")}
        try:
            done = subprocess.run(
                [next(filter(os.path.isfile, places), ""), "-C", self._folder, *settings, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=inherited | _ENVIRONMENT,
                timeout=self._left(),
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        if done.returncode:
            raise _Failed(done.stderr)
        return os.fsdecode(done.stdout).split(separator)[:-1]

    def _left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def printed(self, top: str, command: str, options: list[str], operands: list[str]) -> Answer:
        if os.path.exists(f"{top}/.gitmodules") and self._enters_submodules(command):
            return None
        if command in ("show", "object") and (files := self._files_at(operands)):
            return files
        try:
            top, *lines = self._parse(*operands * (command != "stash"))
        except _Failed as failure:
            # Then the command fails too. It may understand a short ID that is ambiguous here.
            return [] if failure.args[0].startswith(_NO_SUCH) else None
        revisions = list(takewhile(_REVISION.fullmatch, lines))
        paths = lines[len(revisions) :]
        paths = paths[paths[:1] == ["--"] :]
        # Nothing tells the name of a file or folder that is given by its ID, so that fails.
        commits = [f"{revision}^{{commit}}" for revision in revisions]
        if command in ("log", "show"):
            printed = self._run(command, *_NAMES_ONLY, "--format=", *options, *commits, "--", *paths)
        elif command == "diff":
            printed = self._diff(top, [c.lstrip("^") for c in commits], paths, "--cached" in options)
        elif command == "grep":
            printed = self._grep(commits, paths or ["."])
        elif command == "stash":
            printed = self._run("stash", "show", "--include-untracked", *_NAMES_ONLY, *operands[:1])
        else:
            self._run("rev-list", "--no-walk", "-0", *commits or ["HEAD"], "--")
            printed = []
        return [f"{top}/{path}" for path in self._names.among(top, list(dict.fromkeys(printed)))]

    def _parse(self, *words: str) -> list[str]:
        """The top folder, the IDs of the revisions among the words, and the other words."""
        return self._run("rev-parse", "--show-toplevel", *words, separator="\n")

    def _enters_submodules(self, command: str) -> bool:
        key, harmless = ("submodule.recurse", "false") if command == "grep" else ("diff.submodule", "log")
        return self._run("config", "-z", "--default", harmless, key)[0] not in (harmless, "short")

    def _files_at(self, operands: list[str]) -> Answer:
        """If all are of the kind `HEAD:path`."""
        named = [found for word in operands if (found := _FILE_AT.fullmatch(word))]
        if not operands or len(named) < len(operands):
            return None
        try:
            top = self._parse(*operands, *(f"{found[1]}^{{commit}}" for found in named if found[1]), "--")[0]
        except _Failed:
            return None
        return [normal(f"{self._folder if f[2].startswith(('./', '../')) else top}/{f[2]}") for f in named]

    def _between(self, one: str, other: str, paths: list[str]) -> list[str]:
        return self._run("diff-tree", "-r", *_NAMES_ONLY, one, other, "--", *paths)

    def _index(self, paths: list[str], *options: str) -> list[str]:
        return self._run("ls-files", "-z", "--full-name", *options, "--", *paths)

    def _grep(self, commits: list[str], paths: list[str]) -> list[str]:
        if not commits:
            return self._index(paths)
        nothing = _object_id(b"tree", b"", commits[0].partition("^")[0])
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
            except _Failed:
                if commits:
                    raise
                return self._index(listed)  # Before the first commit.
        return printed

    def _edited(self, top: str, paths: list[str]) -> list[str]:
        lines = (line.partition("\t") for line in self._index(paths, "--stage", "-v"))
        index, edited = {path: about for about, _, path in lines}, []
        for path in self._names.among(top, list(index)):
            self._left()
            tag, mode, stored, _ = index[path].split()
            # Git does not look at what is marked assume-unchanged or skip-worktree. M is a conflict.
            if tag in "Mm" or (tag == "H" and not _is_as_stored(f"{top}/{path}", mode, stored)):
                edited.append(path)
        return edited


def _is_as_stored(file: str, mode: str, stored: str) -> bool:
    if slashed(os.path.realpath(file)) != file or not os.path.isfile(file):
        return not mode.startswith("100")  # A link or a submodule has no content to print.
    with open(file, "rb") as opened:
        return _object_id(b"blob", opened.read(_MAX_COMPARED), stored) == stored and not opened.read(1)


def _object_id(kind: bytes, content: bytes, like: str) -> str:
    import hashlib

    whole = b"%s %d\0%s" % (kind, len(content), content)
    return hashlib.new("sha1" if len(like) == 40 else "sha256", whole, usedforsecurity=False).hexdigest()
