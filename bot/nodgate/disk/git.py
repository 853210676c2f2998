"""Which files with a guarded name a git command would print, from the work tree, the index or history.

Git is asked in ways that start nothing which a repository's config names: no filter, hook,
driver, monitor or fetch. So the work tree is compared here, and not by `git diff`.
"""

import os
import re
import subprocess
from itertools import takewhile

from nodgate.disk import Answer, Disk, links, marked, normal, repository
from nodgate.disk.names import Names
from nodgate.disk.search import NAME

# The marks of a question's lists.
OPTION, OPERAND = "+:"

PASSED = re.compile(
    r"--(?:all|branches|tags|remotes|first-parent|merges|no-merges|follow|full-history|cached)|-m|-\d{1,9}"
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
    b"fatal: no upstream configured",
    b"fatal: path '",
    b"fatal: invalid object name",
)
_MAX_COMPARED = 1 << 20


class _Failed(ValueError):
    pass


def answer(disk: Disk, folder: str, command: str, *words: str) -> Answer:
    """`command` is log, show, diff, status, grep or stash; or `object`, which prints only what it names.

    For `remote` and `reflog`, the answer is git's config if a URL that they print holds a credential.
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
    git, patch = (
        _Git(disk, folder, Names([])),
        ("-p", "--text", "--no-color", "--no-ext-diff", "--no-textconv"),
    )
    only = ("--", f":(literal){path}")
    committed = git.lines("log", *patch, "--all", "--reflog", "--full-history", "--format=", *only)
    return "\n".join(line[1:] for line in committed + git.lines("diff", "--cached", *patch, *only))


class _Git:
    def __init__(self, disk: Disk, folder: str, names: Names) -> None:
        self._disk, self._folder, self._names = disk, folder, names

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
                timeout=self._disk.seconds_left(),
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        if done.returncode:
            raise _Failed(done.stderr)
        return os.fsdecode(done.stdout).split(separator)[:-1]

    def printed(self, top: str, command: str, options: list[str], operands: list[str]) -> Answer:
        if command in ("remote", "reflog"):
            from nodgate.disk.credentials import in_url

            return [f"{top}/.git/config"] if in_url(self._urls(command)) else []
        if command != "object" and self._enters_submodules(top, command):
            return None
        if command in ("show", "object", "diff") and (files := self._files_at(operands, command == "diff")):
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
        elif command == "status":
            printed = self._diff(top, [], [], cached=True) + self._diff(top, [], [], cached=False)
        elif command == "grep":
            printed = self._grep(top, commits, paths or ["."])
        elif command == "stash":
            printed = self._stashed([word for word in operands if word != "--"])
        else:
            self._run("rev-list", "--no-walk", "-0", *commits or ["HEAD"], "--")
            printed = []
        return [f"{top}/{path}" for path in self._names.among(top, list(dict.fromkeys(printed)))]

    def _urls(self, command: str) -> str:
        if command == "reflog":
            return "\n".join(self._run("log", "-z", "--walk-reflogs", "--all", "--format=%gs"))
        settings = self._run("config", "-z", "--list")
        return "\n".join(line for line in settings if line.startswith(("remote.", "url.", "branch.")))

    def lines(self, *words: str) -> list[str]:
        return self._run(*words, separator="\n")

    def _parse(self, *words: str) -> list[str]:
        """The top folder, the IDs of the revisions among the words, and the other words."""
        return self.lines("rev-parse", "--show-toplevel", *words)

    def _enters_submodules(self, top: str, command: str) -> bool:
        key, harmless = ("submodule.recurse", "false") if command == "grep" else ("diff.submodule", "log")
        if self._run("config", "-z", "--default", harmless, key)[0] in (harmless, "short"):
            return False
        links = (line.startswith("160000") for line in self._index([":/"], "--stage"))
        return os.path.exists(f"{top}/.gitmodules") or any(links)

    def _files_at(self, operands: list[str], only_files: bool) -> Answer:
        """If all are of the kind `HEAD:path`."""
        named = [found for word in operands if (found := _FILE_AT.fullmatch(word))]
        if not operands or len(named) < len(operands):
            return None
        try:
            top, *ids = self._parse(
                *operands, *(f"{found[1]}^{{commit}}" for found in named if found[1]), "--"
            )
            if only_files:
                self._parse(*(f"{found}^{{blob}}" for found in ids[: len(operands)]), "--")
        except _Failed:
            return None
        return [normal(f"{self._folder if f[2].startswith(('./', '../')) else top}/{f[2]}") for f in named]

    def _between(self, one: str, other: str, paths: list[str]) -> list[str]:
        return self._run("diff-tree", "-r", *_NAMES_ONLY, one, other, "--", *paths)

    def _index(self, paths: list[str], *options: str) -> list[str]:
        return self._run("ls-files", "-z", "--full-name", *options, "--", *paths)

    def _stashed(self, names: list[str]) -> list[str]:
        if any(name[:1] == "-" for name in names):
            raise ValueError
        try:
            return self._run("stash", "show", "--include-untracked", *_NAMES_ONLY, *names)
        except _Failed as failure:
            if failure.args[0].startswith(b"No stash entries"):
                return []
            raise

    def _grep(self, top: str, commits: list[str], paths: list[str]) -> list[str]:
        if not commits:
            tracked = self._index(paths)
            # It reads the work tree, where a tracked folder may have become a link.
            folders = {f"{top}/{path}".rpartition("/")[0] for path in tracked}
            if any(links.real(self._disk, folder) != folder for folder in folders):
                raise ValueError
            return tracked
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
            self._disk.seconds_left()
            tag, mode, stored, _ = index[path].split()
            # Git does not look at what is marked assume-unchanged or skip-worktree. M is a conflict.
            if tag in "Mm" or (tag == "H" and not self._is_as_stored(f"{top}/{path}", mode, stored)):
                edited.append(path)
        return edited

    def _is_as_stored(self, file: str, mode: str, stored: str) -> bool:
        if links.real(self._disk, file) != file or not os.path.isfile(file):
            return not mode.startswith("100")  # A link or a submodule has no content to print.
        with open(file, "rb") as opened:
            content = opened.read(_MAX_COMPARED + 1)
        if len(content) > _MAX_COMPARED or _object_id(b"blob", content, stored) == stored:
            return len(content) <= _MAX_COMPARED
        # Git itself gave it these line ends if the index knows of its size.
        return _object_id(b"blob", content.replace(b"\r\n", b"\n"), stored) == stored and any(
            line.startswith(f"  size: {len(content)}\t")
            for line in self.lines("ls-files", "--debug", "--", f":(literal){file}")
        )


def _object_id(kind: bytes, content: bytes, like: str) -> str:
    import hashlib

    whole = b"%s %d\0%s" % (kind, len(content), content)
    return hashlib.new("sha1" if len(like) == 40 else "sha256", whole, usedforsecurity=False).hexdigest()
