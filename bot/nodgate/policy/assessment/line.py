"""What the commands of a call do to each other."""

import os
import re
from collections import Counter

from nodgate.core.effects import Effect
from nodgate.core.once import Once
from nodgate.disk import hooks
from nodgate.disk.names import fold
from nodgate.policy.effects import Described
from nodgate.policy.files import Target
from nodgate.policy.shell import edits
from nodgate.policy.shell.steps import Step

_CHANGE_THE_SHELL = re.compile(
    r"export|declare|typeset|local|readonly|(?:un)?(?:set|alias)|shopt|setopt|hash|enable|trap|eval|exec|read"
    r"|mapfile|readarray|let|getopts|builtin|umask"
)
_CHANGES_NO_TARGET = re.compile(r"CI|TZ|TERM|LANG|LC_\w+|(?:NO|FORCE)_COLOR|DEBUG|NODE_ENV")
_CHANGES_WHAT_RUNS = re.compile(
    r"(?:LD|DYLD|GIT|BASH|NPM_CONFIG|YARN|PIP|UV|CARGO|XDG|SSH|COREPACK)_.*|(?:PERL|RUBY|RUSTC|ZDOT).*"
    r"|(?!PYTHONPATH$).*(?:PATH|HOME|OPTS?|OPTIONS|FLAGS|SHELL|EDITOR|PAGER|PROXY|STARTUP|PLUGINS|COMMAND)"
    r"|ENV|IFS|PS4|CC|CXX|VISUAL|BROWSER|MAKEFILES|GOTOOLCHAIN|PYTHONUSERBASE",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"\$\{?#?([A-Za-z_]\w*+|(?<=\{)!)")
_HOLDS_NO_SECRET = re.compile(r"[a-z_][a-z\d_]*+|HOME|PWD|PATH|USER|SHELL|TMPDIR|RANDOM|PPID|PIPESTATUS|NF")
_NAMES_A_SECRET = re.compile(r"(?i:_key|token|secret|password|_pass|credential|_proxy|database_url|_dsn)s?\Z")
_JOB = re.compile(r"%\d|\$!")
_SET_BY_BASH = re.compile(r"_|PPID|E?UID|S?RANDOM|LINENO|SECONDS|BASH\w*+")
_COMPUTES = re.compile(r"\(\(|\$\[|\[\[|\$\{(?!\w++\})")
_REPEATS = re.compile(r"\b(?:for|while|until|select|function)\s|\(\s*+\)\s*+[{(]")


def variables_set_by(step: Step) -> list[str] | None:
    """None unless setting variables is all that it does."""
    if step.words and step.texts[:1] != ("export",):
        return None
    names = [name for name, _ in step.assignments] + [w.text.partition("=")[0] for w in step.words[1:]]
    return names if names and all(map(str.isidentifier, names)) else None


def keeps_its_meaning(step: Step) -> bool:
    """Whether neither its variables nor the command itself change what a program's name stands for."""
    names = variables_set_by(step)
    if names is None and _CHANGE_THE_SHELL.fullmatch(step.usage.name or ""):
        return False
    return not any(map(_CHANGES_WHAT_RUNS.fullmatch, names or (name for name, _ in step.assignments)))


def settings_of(step: Step, effect: Effect) -> list[tuple[str, str]]:
    """Its variables that may choose a host, an account or a database."""
    return [
        pair for pair in step.assignments if effect != "run" and not _CHANGES_NO_TARGET.fullmatch(pair[0])
    ]


class Line:
    def __init__(self, text: str) -> None:
        self._text = text
        self._writes: Counter[str] = Counter()
        self._listing: list[Step] = []
        """Those whose files come from a glob or a search."""
        self._rearranges = False
        """Whether one may put a symlink or other content where a check found none."""
        self._steers_git = False
        """Whether one writes a hook or git's list of ignored files."""
        self._pipes = False
        """Whether some run at the same time, in no known order."""
        self._sleeps = self._searches = self.switches = self.moves = False
        self.needs_run = False
        """Whether one is covered by no lesser grant than `run`."""
        self._variables: set[str] = set()
        self._no_jobs: set[str] = set()
        """The variables that are given anything but `$!`."""

    def add(self, step: Step, times: int, edit: edits.Edit | None, described: Described) -> None:
        written = [target for target, _ in step.redirects]
        written += edit.written if edit and step.usage.name != "mkdir" else ()
        subcommand = (
            step.usage.operands[0].word.text if step.usage.name == "git" and step.usage.operands else ""
        )
        self.moves |= "mv" in (step.usage.name, subcommand)
        self._sleeps |= step.usage.name == "sleep"
        self._pipes |= step.piped
        self.needs_run |= not step.literal and described.effect in ("read", "run") and not described.reach
        self._searches |= any(target.search and target.search.git for target in step.targets)
        self._variables.update(variables_set_by(step) or ())
        self._no_jobs.update(
            name for name in variables_set_by(step) or () if step.assignments != ((name, "$!"),) or step.words
        )
        self._writes.update({_place(target): times for target in written})
        names = {os.path.basename(_place(target)).removesuffix(".exe") for target in written}
        self._steers_git |= ".gitignore" in names or not names.isdisjoint(hooks.NAMES)
        if not edit and (
            any(word.glob for word in step.words)
            or any(target.search or target.listed for target in step.targets)
            or step.usage.name in ("xargs", "npm")
            or step.only_feeds
        ):
            self._listing += [step] * (described.effect in ("read", "fetch", "edit"))
        is_known = edit or edits.only_records(step) or described.label in ("pushes", "sends")
        self._rearranges |= not is_known and described.effect in ("edit", "change", "unknown")
        self.switches |= (
            subcommand in ("switch", "checkout", "branch", "rebase") and described.effect != "read"
        )

    @Once
    def sets_targets(self) -> bool:
        """Whether one sets a variable that may send another to some other host or account."""
        return not all(map(_CHANGES_NO_TARGET.fullmatch, self._variables))

    @Once
    def inherits_variables(self) -> bool:
        """Whether it uses one from the environment, which may hold a secret."""
        used = {*_VARIABLE.findall(self._text)}
        is_named = any(map(_NAMES_A_SECRET.search, used))
        return is_named or not all(map(_HOLDS_NO_SECRET.fullmatch, used - self._variables))

    @Once
    def repeats(self) -> bool:
        return bool(_REPEATS.search(self._text))

    def is_job(self, word: str) -> bool:
        """Whether it stands for a process that this shell started."""
        return bool(_JOB.fullmatch(word)) or (word[:1] == "$" and word[1:] in self._jobs)

    @Once
    def _jobs(self) -> set[str]:
        """The variables that are given only `$!`. A loop or `((p=-1))` could give them more."""
        if self.repeats or _COMPUTES.search(self._text):
            return set()
        early = {*_VARIABLE.findall(self._text.partition("=$!")[0])}
        return {name for name in self._variables - self._no_jobs - early if not _SET_BY_BASH.fullmatch(name)}

    def may_lose(self, edit: edits.Edit | None) -> bool:
        """Whether another command writes over what this one moves."""
        return bool(edit and edit.moves and any(self._writes[_place(t)] > 1 for t in edit.written))

    def spoils_a_check(self, step: Step, edit: edits.Edit | None) -> bool:
        """Files are checked before the line runs, and its commands may change what a check found."""
        if self._sleeps or (
            edits.only_records(step) and (self._steers_git or (self._pipes and self._searches))
        ):
            return True
        if not edit and not step.redirects:
            return False
        # A redirect comes first, so `rg KEY > .gitignore` searches what was ignored.
        if step.redirects and any(target.search for target in step.targets):
            return True
        return self._rearranges or any(other is not step for other in self._listing[:2])


def _place(target: Target) -> str:
    """The same for two spellings, where the disk ignores case."""
    return fold("".join(target.forms[-1:]))
