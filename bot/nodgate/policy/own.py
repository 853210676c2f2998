"""Always on: a call that names the service's own files or deciding commands is critical."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nodgate.core.once import Once
from nodgate.disk import slashed
from nodgate.policy.entries import Entry
from nodgate.policy.files import Files, Target
from nodgate.policy.paths import Globs, reaches, spellings
from nodgate.policy.rules import BUILT_IN, Hit, Matcher
from nodgate.policy.shell.programs import OTHER
from nodgate.policy.shell.steps import Step
from nodgate.text import jsonvalue

# What decides, changes settings, or hands out a token or the store. A test holds it against the command line.
_DECIDING = (
    r"approval (?:approve|reject|edit|answer)|(?:agent|approver) (?:add|remove|token)|grant (?:add|revoke)"
    r"|(?:hook|service) (?:un)?install|identity (?:init|edit|name|restore|export)|audit prune"
    r"|approver (?:invite|authenticator)|audit (?:token|invite|revoke)"
    r"|backup|copy|delegate|init|level|pause|reload|resume|serve|stop|web"
)
_GAP = r"(?: (?:-c|--config) \S++| -\S++){0,8}+ "
_COMMAND = re.compile(rf"(?:{_DECIDING})(?!\S)")
_IN_TEXT = re.compile(
    rf"(?:(?<![\w/-])|bin/|scripts[/\\]|-m)nodgate(?:[.@=}}]\S{{0,40}})?{_GAP}"
    rf"(?:{_DECIDING.replace(' ', _GAP)})(?![\w/.-])"
)
_PUNCTUATION = re.compile(r"""[\s"',\[\]]++""")


class OwnFiles:
    def __init__(self, paths: Iterable[Path], why: str) -> None:
        self.hit = Hit(Matcher("built-in", Entry(risk_level="critical", why=why), BUILT_IN, ()), "exact")
        self.paths = sorted({spelling for path in paths for spelling in spellings(path)})
        self._globs = Globs(((path, "") for path in self.paths), broad=True)
        self.names = self._globs.names()
        home = slashed(os.path.expanduser("~")).rstrip("/")
        texts = {*self.paths, *(path.replace("/", os.sep) for path in self.paths)}
        for start in ("~", "$HOME", "${HOME}"):
            texts |= {start + path[len(home) :] for path in self.paths if path.startswith(f"{home}/")}
        self._encoded = sorted(jsonvalue.encode(text)[1:-1] for text in texts)
        self._hints = {jsonvalue.encode(os.path.basename(path))[1:-1] for path in self.paths}

    @Once
    def _mention(self) -> re.Pattern[bytes]:
        # Not the end of a longer path, though it may follow an escaped line break or tab.
        whole = rb"%(path)s(?:(?<![\w.-]%(path)s)|(?<=\\[nt]%(path)s))(?![\w-])"
        return re.compile(b"|".join(whole % {b"path": re.escape(text)} for text in self._encoded))

    def mentioned(self, arguments: Mapping[str, Any]) -> bool:
        """Anywhere in any argument, such as in a script."""
        text = jsonvalue.encode(arguments)
        return any(map(text.__contains__, self._hints)) and bool(self._mention.search(text))

    def touched(self, targets: Sequence[Target], files: Files) -> bool:
        return any(target.placed and reaches(target, self._globs, None, files) for target in targets)


def mentions_deciding(texts: Iterable[str]) -> bool:
    """However a program's source would quote the words."""
    text = " ".join(texts).lower()
    return "nodgate" in text and bool(_IN_TEXT.search(_PUNCTUATION.sub(" ", text)))


def decides(step: Step, in_line: bool) -> bool:
    """`in_line`: whether the step's line mentions a deciding command anywhere."""
    use = step.usage
    if use.name == "nodgate":
        words = [operand.word for operand in use.operands[:2]]
        said = " ".join(word.text for word in words)
        if said == "level" or said.partition(" ")[0] in ("ask", "notify", "explain"):
            return False
        if not said.startswith(("run ", "mcp ")):
            return any(word.glob or not word.known for word in words) or bool(_COMMAND.match(said))
    elif step.inner and (use.name == "sh" or use.unsafe < 0):
        return False  # What it starts is judged by itself.
    elif use.program is not OTHER and (use.unsafe < 0 or use.name == "sed"):
        return False
    # A program that is not known to only read its words and input may run them, as `python -c` does.
    fed = step.piped or not step.plain or step.stdin is not None
    return (fed and in_line) or mentions_deciding(word.text for word in step.words)
