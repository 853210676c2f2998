"""Answers the policy's questions about files, on the machine where a call would run.

A question is a list of words, of which the first names the module that answers. An answer is a list of
paths, or None if the check failed. No answer holds what is in a file, and a check changes nothing.

The hook loads this on every call, so it imports only the standard library, and each module on need.
"""

import os
import sys
import time

Answer = list[str] | None

MAX_PATH = 4096
# What one call may use: folder entries for globs and for searches, time, and bytes of answers.
MAX_LISTED = 20_000
MAX_SEARCHED = 300_000
MAX_READ = 5000
"""Files whose content a search checks, besides settings."""
MAX_SECONDS = 5
MAX_ANSWERED = 1 << 20
MAX_QUICK_QUESTIONS = 32

AND_MORE = ""
"""Stands in an answer for the paths that could not be listed."""

BY_CONTENT = "<secret>"
"""As a guarded name, any file that holds a secret. In an answer it comes before the path of one."""

ELSEWHERE = ["//"]
"""The answer about a working folder that this machine does not have, or does not show."""

_FROM_A_FOLDER = ("glob", "find", "repository", "git", "urls", "hooks", "branch")
_OF_A_PATH = (
    "links",
    "exists",
    "search",
    "credentials",
    "secrets",
    "started",
    "state",
    "project",
    "worktree",
)
_QUESTIONS = (*_OF_A_PATH, *_FROM_A_FOLDER)
_QUICK = ("links", "exists", "secrets", "started", "state", "project", "repository")


class Slow(Exception):
    """A check that must be quick would have to search, run a program, or look at many files."""


class Disk:
    """For one call, so that nothing it remembers goes stale, and its work has a bound."""

    def __init__(self, quick: bool = False) -> None:
        self.quick, self._asked = quick, 0
        self.list_room, self.search_room, self._answer_room = MAX_LISTED, MAX_SEARCHED, MAX_ANSWERED
        self.read_room = MAX_READ
        self._seconds: float = MAX_SECONDS
        self._deadline = time.monotonic() + MAX_SECONDS
        self.reals: dict[str, str] = {}
        self.printed: dict[tuple[str, ...], str] = {}
        """The output of the programs that have run. The commands of one line ask git much the same."""

    def answer(self, kind: str, place: str, *words: str) -> Answer:
        if kind not in _QUESTIONS or not is_local(place):
            return None
        if kind in _FROM_A_FOLDER and not os.path.isdir(place):
            return ELSEWHERE
        self._asked += 1
        if self.quick and (kind not in _QUICK or self._asked > MAX_QUICK_QUESTIONS):
            raise Slow
        __import__(name := f"{__name__}.{kind}")
        self._deadline = time.monotonic() + self._seconds
        try:
            answer: Answer = sys.modules[name].answer(self, place, *words)
        except (OSError, ValueError, RecursionError):
            return None
        finally:
            self._seconds = self._deadline - time.monotonic()
        return answer

    def seconds_left(self) -> float:
        """Raises TimeoutError if there are none."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def answer_all(self, questions: "dict[str, Answer] | dict[str, list[str]]") -> dict[str, Answer]:
        """The answers to a service's questions, under the same keys."""
        answers: dict[str, Answer] = dict.fromkeys(questions)
        for key, question in questions.items():
            try:
                answer = self.answer(*question or ())
                size = sum(len(path.encode()) + 4 for path in answer or ())
            except (TypeError, UnicodeError):  # Another version's question, or a name that is not text.
                continue
            if size <= self._answer_room:
                answers[key], self._answer_room = answer, self._answer_room - size
        return answers

    def entries(self, folder: str) -> "list[os.DirEntry[str]]":
        """Raises OSError if they cannot be listed."""
        found = []
        with os.scandir(folder) as listing:
            self.list_room -= 1
            for entry in listing:
                self.list_room -= 1
                if self.list_room < 0:
                    raise OSError("too many entries")
                found.append(entry)
        return found


def filesystem_id() -> str:
    """The filesystem ID, which two processes share if they have one machine, user and set of mounts."""
    root, mounts = os.stat(os.path.abspath(os.sep)), "/proc/self/ns/mnt"
    user = os.getuid() if hasattr(os, "getuid") else os.stat(os.path.expanduser("~")).st_ino
    namespace = os.stat(mounts).st_ino if os.path.exists(mounts) else 0
    return f"{user}-{namespace}-{root.st_dev}-{root.st_ino}-{root.st_ctime_ns}"


_filesystem_id = ""


def is_own_filesystem(other: str) -> bool:
    global _filesystem_id
    if other != _filesystem_id:  # It changes with the root folder, so seldom.
        _filesystem_id = filesystem_id()
    return other == _filesystem_id


def stamp_of(status: os.stat_result) -> object:
    """Changes with a file's text or a folder's entries. A recent change may share its tick with the next."""
    settled = os.name != "nt" and time.time() - status.st_ctime > 2
    return (status.st_dev, status.st_ino, status.st_ctime_ns) if settled else object()


def slashed(path: str) -> str:
    return path.replace(os.sep, "/")


def normal(path: str) -> str:
    text = slashed(os.path.normpath(path))
    return text[1:] if text.startswith("//") and os.name != "nt" else text


def is_local(path: str) -> bool:
    """Checking a network share would log in to it."""
    return os.path.isabs(path) and not (os.name == "nt" and normal(path).startswith("//"))


def marked(mark: str, words: "tuple[str, ...]") -> list[str]:
    """Where a question holds several lists, the first character of each word says which it is in."""
    return [word[1:] for word in words if word[:1] == mark]


def pack(lists: "dict[str, Answer] | dict[str, list[str]]") -> bytes:
    """Questions or answers for the hook, which would double its time by importing `json`."""
    rows = ([key, "-1" if words is None else str(len(words)), *(words or ())] for key, words in lists.items())
    return "".join(f"{word}\0" for row in rows for word in row).encode()


def unpack(packed: bytes) -> dict[str, Answer]:
    """Raises ValueError."""
    words, at = packed.decode().split("\0")[:-1], 0
    lists: dict[str, Answer] = {}
    while at < len(words):
        key, written = words[at : at + 2]
        start, count = at + 2, int(written)
        at = start + max(count, 0)
        if at > len(words):
            raise ValueError("the list is cut short")
        lists[key] = words[start:at] if count >= 0 else None
    return lists
