"""All that policy knows of files comes through here: from this machine's disk, or from the caller's."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from nodgate.disk import AND_MORE, BY_CONTENT, ELSEWHERE, MAX_PATH, Answer, Disk, is_local, normal, search
from nodgate.disk.repository import PLANTED

MAX_DEPTH = 128
# How much a caller is asked about one call, in bytes. Each question counts for some beyond its words.
MAX_ASKED = 1 << 20
_PER_QUESTION = 128

# Searchers differ in what they make of these: a comment, an option's `=`, spaces, escapes, or nothing at all.
_ODD_GLOB = re.compile(r"^(?:[#=\s]|/*$)|\s$|\\")
WILD = re.compile(r"[*?]|\[")
# To Windows, `.env.`, `.env ` and `.env::$DATA` are all `.env`.
WINDOWS_ALIAS = re.compile(r"[^/.](?:\.++| )(?:/|$)|..:")
WINDOWS_PATH = re.compile(r"(?:^|/)(?:[A-Za-z]:[\\/]|\\\\)")


class Search(Struct, frozen=True):
    """How a command comes to read files that it does not name."""

    words: tuple[str, ...] | None = ()
    """For the disk's question. None if the files cannot be listed."""
    follows: bool = False
    git: str | None = None
    """The git command that prints them. They may lie anywhere in the repository."""
    sought: tuple[str, ...] | None = ()
    """If there are any, it prints only lines that hold one of these words. With None, no line at all."""

    @property
    def prints_urls(self) -> bool:
        """Then the disk names git's config only if one of them holds a credential."""
        return self.git in ("remote", "reflog")


def walk(only: Iterable[str] = (), skip: Iterable[str] = (), how: Sequence[str] = ()) -> Search:
    """`skip` has names of files, and with a slash at the end, of folders."""
    only = ["*" if _ODD_GLOB.search(glob) else glob for glob in only]
    skip = [glob for glob in skip if not _ODD_GLOB.search(glob) and not {*glob} & {*"[{?"}]
    lists = ((search.HOW, how), (search.ONLY, only), (search.SKIP, skip))
    return Search(tuple(mark + word for mark, words in lists for word in words), search.FOLLOWS in how)


class Target(Struct, frozen=True, gc=False):
    """A file or folder that a call names."""

    forms: tuple[str, ...]
    """Normalised, and then through its symlinks. Relative if the working folder is not known."""
    known: bool = True
    """False when only the end of the path is known, or nothing, or not where its links lead."""
    placed: bool = True
    """Whether it is absolute."""
    wild: bool = False
    """A glob whose files could not be listed."""
    search: Search | None = None
    listed: bool = False
    """Whether a glob or `find` gave it."""


UNKNOWN_TARGET = Target((), known=False, placed=False)


class Files:
    """For one call."""

    def __init__(
        self,
        names: Sequence[str] = (),
        project: str = "",
        facts: Mapping[str, Answer] | None = None,
        remote: bool = False,
        quick: bool = False,
    ) -> None:
        """`names` are the paths and the globs on names that rules guard, and `project` is the working
        folder if it is in a workspace. With `facts`, the caller's answers so far, this disk is left alone.
        Nobody sees the files of a `remote` call, so its paths are judged as written.
        """
        self._names, self._project, self._facts, self._remote = names, project, facts, remote
        self._disk = Disk(quick)
        self._answers: dict[tuple[str, ...], Answer] = {}
        self._room = MAX_ASKED - _PER_QUESTION * len(facts or ())
        self.unanswered: dict[str, list[str]] = {}
        """What the caller has yet to check. Until then, the guess is that it finds nothing."""
        self.unlisted = False
        """Whether some search could not be followed."""
        self.with_secrets: set[str] = set()
        """The files in which a search would find a secret, in any version that it reads."""
        self.reached: dict[object, str] = {}
        """For a rule's patterns, a file that matched though the call does not name it."""

    def _ask(self, *question: str, meanwhile: Sequence[str] = (), failed: Answer = None) -> Answer:
        """None where nobody sees the folder. A failed check gives `failed`, which must not loosen."""
        if question not in self._answers:
            answer: Answer
            if self._remote or not is_local(question[1]):
                answer = ELSEWHERE
            elif any("\0" in word for word in question):
                answer = None
            elif self._facts is None:
                answer = self._disk.answer(*question)
            else:
                answer = self._from_caller(question, self._facts, meanwhile)
            self._answers[question] = failed if answer is None else None if answer == ELSEWHERE else answer
        return self._answers[question]

    def _from_caller(
        self, question: tuple[str, ...], facts: Mapping[str, Answer], meanwhile: Sequence[str]
    ) -> Answer:
        text = "\0".join(question).encode()
        key = hashlib.blake2s(text, digest_size=12).hexdigest()
        if key in facts:
            return None if any(len(path) > MAX_PATH for path in facts[key] or ()) else facts[key]
        self._room -= _PER_QUESTION + len(text)
        if self._room < 0:
            return None
        self.unanswered[key] = list(question)
        return list(meanwhile)

    def target(
        self, path: str, search: Search | None = None, wild: bool = False, listed: bool = False
    ) -> Target:
        if len(path) > MAX_PATH or path.count("/") > MAX_DEPTH or "\0" in path:
            return UNKNOWN_TARGET
        tidy = normal(path)
        if os.name == "nt" and WINDOWS_ALIAS.search(tidy):
            return UNKNOWN_TARGET
        if os.name != "nt" and WINDOWS_PATH.search(path):  # It names no place on this machine.
            return Target((normal(path.replace("\\", "/")),), placed=False, wild=wild)
        if not is_local(path):
            return Target((tidy,), placed=False, wild=wild)
        reals = [tidy] if self._remote else self._ask("links", path, meanwhile=[tidy])
        forms = tuple(dict.fromkeys((tidy, *(reals or ()))))
        return Target(forms, known=bool(reals), wild=wild, search=search, listed=listed)

    def exists(self, path: str) -> bool:
        return len(path) <= MAX_PATH and bool(self._ask("exists", path, meanwhile=[path]))

    def inspect(self, question: str, path: str, target: Target) -> bool | None:
        """Whether the file holds `credentials` or `secrets`, is `started`, or is in a `git-folder` proper.

        None if the check fails.
        """
        if question == "git-folder":
            return not self._ask("worktree", path)
        how, is_named = target.search or Search(), path in target.forms
        if question == "secrets":
            if not is_named:
                return path in self.with_secrets
            words = how.sought or ()
        elif how.prints_urls and question == "credentials":
            return True
        else:  # Git also prints what a file held before, though a bare `git grep` does not.
            in_history = how.git and (how.git != "grep" or how.words) and not is_named
            words = target.forms[-1:] if in_history else ()
        found = self._ask(question, path, *words, failed=[AND_MORE])
        return None if found == [AND_MORE] else bool(found)

    def repository(self, folder: str) -> Answer:
        """Its top folder, if it is in one. Then PLANTED, if a clone may have brought git's settings."""
        return self._ask("repository", folder, meanwhile=[folder], failed=["/", PLANTED])

    def project(self, path: str) -> Answer:
        """The folder at or around the path, and then its repository, if any."""
        if len(path) > MAX_PATH or not is_local(path):
            return None
        return self._ask("project", path, meanwhile=[normal(path)]) or [normal(path)]

    def state(self, target: Target, *wanted: str) -> Answer:
        """None if it is reached through a symlink's `..`, or nobody sees it."""
        if not (target.placed and target.known) or len(target.forms) > 2:
            return None
        answers = [
            self._ask("state", form, self._project, *wanted, meanwhile=["file"]) for form in target.forms
        ]
        return answers[0] if answers[0] == answers[-1] else None

    def hooks(self, folder: str, subcommand: str) -> Answer:
        return self._ask("hooks", folder, subcommand)

    def submodule_programs(self, folder: str) -> Answer:
        return self._ask("hooks", folder, "status", failed=[AND_MORE])

    def branch(self, folder: str) -> Answer:
        return self._ask("branch", folder)

    def expand(self, folder: str, glob: str) -> Answer:
        """At least the paths that a shell would put in its place."""
        if len(glob) > MAX_PATH or glob.count("/") > 32:
            return [AND_MORE]
        return self._ask("glob", folder, self._project, glob, failed=[AND_MORE])

    def find(self, folder: str, words: Sequence[str]) -> Answer:
        return self._ask("find", folder, *words)

    def searched(self, folder: str, how: Search) -> list[str]:
        """The files with a guarded name that it reads, and the links that it follows. AND_MORE, if unsure."""
        start = ("git", folder, how.git) if how.git else ("search", folder, self._project)
        names = (search.NAME + name for name in self._names if name != BY_CONTENT or how.sought is not None)
        sought = (search.SOUGHT + word for word in how.sought or ())
        if how.prints_urls:
            found = self._ask("urls", folder, str(how.git))
        else:
            found = None if how.words is None else self._ask(*start, *how.words, *sought, *names)
        found = [AND_MORE] if found is None else found
        self.unlisted |= AND_MORE in found
        self.with_secrets.update(
            path.removeprefix(BY_CONTENT) for path in found if path.startswith(BY_CONTENT)
        )
        return [path.removeprefix(BY_CONTENT) for path in found]
