"""Always on: a call that names the service's own files or deciding commands is critical."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nodgate.core import jsonvalue
from nodgate.policy.files import Files, Target, slashed
from nodgate.policy.paths import Globs, reaches, spellings
from nodgate.policy.shell.programs import OTHER
from nodgate.policy.shell.steps import Step

_OPTIONS = r"(?:\s++(?:-c|--config)\s++\S++|\s++-\S++){0,8}+\s++"
_DECIDING = re.compile(
    rf"nodgate(?:\.exe|\}}|@[\w.]++|==[\w.]++)?{_OPTIONS}(?:approval{_OPTIONS}(?!list|show|history)|policy\s++(?!show)"
    r"|(?:agent|approver|delegate|grant|level|hook|identity|service|init|serve|web|backup|copy|restore|pause|resume"
    r"|stop|reload)\b|\$)",
    re.IGNORECASE,
)


class OwnFiles:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.paths = sorted({spelling for path in paths for spelling in spellings(path)})
        self._globs = Globs(((path, "") for path in self.paths), broad=True)
        home = slashed(os.path.expanduser("~")).rstrip("/")
        texts = {*self.paths, *(path.replace("/", os.sep) for path in self.paths)}
        for start in ("~", "$HOME", "${HOME}"):
            texts |= {start + path[len(home) :] for path in self.paths if path.startswith(f"{home}/")}
        encoded = sorted(jsonvalue.encode(text)[1:-1] for text in texts)
        self._hints = {jsonvalue.encode(os.path.basename(path))[1:-1] for path in self.paths}
        # Not the end of a longer path, though it may follow an escaped line break or tab.
        whole = rb"%(path)s(?:(?<![\w.-]%(path)s)|(?<=\\[nt]%(path)s))(?![\w-])"
        self._mention = re.compile(b"|".join(whole % {b"path": re.escape(text)} for text in encoded))

    def mentioned(self, arguments: Mapping[str, Any]) -> bool:
        """Anywhere in any argument, such as in a script."""
        text = jsonvalue.encode(arguments)
        return any(map(text.__contains__, self._hints)) and bool(self._mention.search(text))

    def touched(self, targets: Sequence[Target], files: Files) -> bool:
        return any(target.placed and reaches(target, self._globs, None, files) for target in targets)


def decides(step: Step) -> bool:
    """A program that is not known to only read its words may run them, as `python -c` does."""
    if step.usage.program is not OTHER:
        return False
    words = ("_" if step.usage.name == "nodgate" and " " in word.text else word.text for word in step.words)
    return bool(_DECIDING.search(re.sub(r"""["',\[\]]""", " ", " ".join(words))))
