"""The files that `find` hands to another program, through `xargs` or `-exec`."""

import re
from collections.abc import Sequence

from nodgate.policy.files import Files
from nodgate.policy.shell.words import Word

# To these, any batch of paths is only something to read.
READERS = {
    *("cat", "head", "tail", "wc", "grep", "egrep", "fgrep", "sha256sum"),
    *("ls", "stat", "file", "du", "basename", "dirname"),
}

_MAX_WORDS = 40
_MAX_WORD = 255
# Without -0, xargs would take `a .env b.py` for three files.
_SPLITS = re.compile(r"""[^!-~]|['"\\]""")


def tests_before_xargs(find: Sequence[Word], options: set[str]) -> Sequence[Word] | None:
    """What chooses the files, if xargs with these options takes them as they are printed."""
    whole = find[-1].text == "-print0"
    if options - {"-r"} != ({"-0"} if whole else set()):
        return None
    return find[1:-1] if whole or find[-1].text == "-print" else find[1:]


def tests_before_action(find: Sequence[Word], program_at: int) -> Sequence[Word] | None:
    """What chooses the files, if the line ends in `-exec program … {} +` or `… {} \\;`."""
    texts = [word.text for word in find]
    ends = texts[program_at - 1] == "-exec" and texts[-2:] in (["{}", "+"], ["{}", ";"])
    # A glob could put a `;` among the program's words, and further actions after it.
    only = not any(word.glob or word.text in ("+", ";") for word in find[program_at:-1])
    return find[1 : program_at - 1] if ends and only else None


def handed_over(tests: Sequence[Word], splits: bool, folder: str, files: Files) -> list[str] | None:
    """At least the paths that `find` hands on. None if they cannot be listed."""
    if len(tests) > _MAX_WORDS or any(word.glob or len(word.text) > _MAX_WORD for word in tests):
        return None
    paths = files.find(folder, [word.text for word in tests])
    files.unlisted |= paths is None
    return None if paths and splits and any(map(_SPLITS.search, paths)) else paths
