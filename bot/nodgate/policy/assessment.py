"""What a call does where it runs: the table's effect, held against its files, its line and its project."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from nodgate.core.effects import ALARMING, STRENGTH, Effect
from nodgate.disk import AND_MORE, hooks
from nodgate.disk.names import fold
from nodgate.policy import presets
from nodgate.policy.call import Call
from nodgate.policy.effects import EXACT, Described, Effects, signs
from nodgate.policy.files import Target
from nodgate.policy.shell import edits, usage
from nodgate.policy.shell.steps import Step
from nodgate.text import jsonvalue, secrets

# These do nothing but start what follows.
_TRANSPARENT = {"sh", "timeout", "time", "nice", "nohup", "command", "env", "stdbuf", "xargs", "find"}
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
_READING_VERB = re.compile(r"get|list|search|read|find|describe|view|show|fetch|lookup|resolve|query")
_MORE_THAN_READING = re.compile(
    r"and|or|then|set|add|create|update|write|edit|put|post|send|save|apply|replace|move|mark|start|stop|close"
    r"|(?:secret|token|password|credential|key|cookie)s?|env|environment|vault|sql|db|database"
)
_MAX_CACHED = 500


class Assessment(NamedTuple):
    effect: Effect
    label: str | None = None
    critical: bool = False
    reach: tuple[str, ...] | None = None
    """Without the project."""
    shown: str = ""
    is_known_edit: bool = False
    """Whether all that it changes is `written`, with no work lost and no code started."""
    written: Sequence[Target] = ()


UNKNOWN = Assessment("unknown")


def _strength(found: Assessment) -> tuple[bool, int]:
    return found.critical, STRENGTH[found.effect]


def _beneath(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


class Assessor:
    def __init__(
        self,
        effects: Effects,
        workspaces: Sequence[str],
        is_secret: Callable[[Target], bool],
        is_guarded: Callable[[Call, Step | None], bool],
        checks_searches: bool,
    ) -> None:
        """With `checks_searches`, a rule finds the secret files that a search would print."""
        self._effects, self._workspaces, self._checks_searches = effects, workspaces, checks_searches
        self._is_secret, self._is_guarded = is_secret, is_guarded
        self._of_short_command = lru_cache(4096)(effects.of_command)
        self._of_name = lru_cache(4096)(lambda tool: effects.of_tool(tool, {}))

    def of(self, call: Call, step: Step | None) -> Assessment:
        if ("effect", step) not in call.answers:
            call.answers["effect", step] = self._of_step(call, step) if step else self._of_tool(call)
        found: Assessment = call.answers["effect", step]
        return found

    def is_alarming_by_name(self, tool: str) -> bool:
        return bool((found := self._of_name(tool)) and found.effect in ALARMING)

    def described(self, step: Step) -> Described:
        """By its own words alone."""
        if step.inner and step.usage.name in _TRANSPARENT and "-delete" not in step.texts:
            return Described("read", (), None)
        words = tuple(word.text if word.known else None for word in step.words)
        is_short = step.stdin is None and sum(len(word.text) for word in step.words) < _MAX_CACHED
        return (self._of_short_command if is_short else self._effects.of_command)(words, step.stdin)

    def project(self, call: Call, step: Step | None) -> str | None:
        """None if it may run in several, or nobody knows where."""
        if not step:
            return self._project_at(call, call.cwd) or ""
        projects = {self._project_at(call, folder) for folder in step.folders}
        return projects.pop() if len(projects) == 1 else None

    def _project_at(self, call: Call, path: str) -> str | None:
        if not (found := call.files.project(path)):
            return None
        folder, *top = found
        workspace = max((w for w in self._workspaces if _beneath(folder, [w])), key=len, default=None)
        # A repository of dotfiles does not make one project of all that is in the home folder.
        if top and top[0] != os.path.expanduser("~") and (not workspace or _beneath(top[0], [workspace])):
            return top[0]
        if workspace:
            return "/".join(folder.split("/")[: workspace.rstrip("/").count("/") + 2])
        return folder

    def _in_workspaces(self, call: Call, targets: Iterable[Target]) -> bool:
        folders = self._workspaces or [
            *filter(None, [self._project_at(call, call.cwd)]),
            *filter(None, [call.cwd]),
        ]
        return all(t.placed and t.known and all(_beneath(f, folders) for f in t.forms) for t in targets)

    def _placed(
        self, found: Assessment, call: Call, step: Step | None, targets: Sequence[Target]
    ) -> Assessment:
        """With what its files add: a secret, or other folders than the project's."""
        if found.effect in ALARMING:
            return found
        if not (step and step.only_names) and any(map(self._is_secret, targets)):
            return Assessment("secret")
        unseen = not self._checks_searches and any(target.search or target.wild for target in targets)
        if unseen or not all(target.placed and target.known for target in targets):
            return UNKNOWN if found.effect in ("read", "edit") else found._replace(reach=None)
        if not self._in_workspaces(call, targets):
            if found.effect == "edit":
                return Assessment("change", written=found.written)
            found = found._replace(effect="fetch", reach=()) if found.effect == "read" else found
        if found.reach is None or not targets:
            return found
        project = self.project(call, step)
        paths = {t.forms[-1] for t in targets if not project or not _beneath(t.forms[-1], [project])}
        others = sorted({self._project_at(call, path) or path for path in paths})
        shown = ", ".join(others) if others and not found.reach and found.effect == "fetch" else found.shown
        return found._replace(reach=(*found.reach, *others), shown=shown)

    def _of_tool(self, call: Call) -> Assessment:
        tool, targets = call.tool, call.targets() or ()
        if (kind := presets.tool_kind(tool)) and targets:
            if kind == "read":
                return self._placed(Assessment("read", reach=()), call, None, targets)
            found = self._placed(Assessment("edit", reach=()), call, None, targets)
            is_sure = not presets.in_group(tool, "move") and not self._is_guarded(call, None)
            return found if is_sure or found.effect != "edit" else UNKNOWN
        if presets.in_group(tool, "bookkeeping"):
            return Assessment("read", reach=(tool,), shown=tool)
        described = self._effects.of_tool(tool, call.arguments)
        if not described and not self._effects.runs_code(tool, call.arguments):
            server, _, name = tool.rpartition(".")
            if server and _only_reads(name):
                described = Described("fetch", (server,), None)
            elif not kind:
                described = Described("unknown", (tool,), None)
        if not described or described.reach == EXACT:
            effect, _, label, critical = described or Described("unknown", EXACT, None)
            return Assessment(effect, label, critical)
        found = _assessed(described)
        # An argument named `path` need not be a file of this machine.
        return Assessment("secret") if any(map(self._is_secret, targets)) else found

    def _of_step(self, call: Call, step: Step) -> Assessment:
        found = self._of_command(call, step)
        if step.redirects and found.effect not in ALARMING:
            found = self._redirected(found, call, step)
        if found.is_known_edit and not self._fits_the_line(call, step):
            found = UNKNOWN._replace(written=found.written)
        found = self._placed(found, call, step, [*step.targets, *found.written])
        if found.effect == "edit" and self._is_guarded(call, step):
            found = UNKNOWN._replace(written=found.written)
        if step.inner:
            found = self._wrapping(found, step, [self.of(call, inner) for inner in step.inner])
        if found.effect in ALARMING or _keeps_its_meaning(step, found.effect):
            return found
        return UNKNOWN._replace(written=found.written)

    def _of_command(self, call: Call, step: Step) -> Assessment:
        described = self.described(step)
        found = _assessed(described)
        if not step.literal:
            return found if found.effect in ALARMING else UNKNOWN
        if edit := self._edit(call, step):
            if edits.loses_work(edit.lost, call.files):
                label = "deletes" if step.usage.name == "rm" else "discards"
                return Assessment("destroy", label, written=edit.written)
            return Assessment("edit", None, False, step.texts[:1], step.texts[0], True, edit.written)
        if edits.clears_build_folders(step, call.files) and self._in_workspaces(call, step.targets):
            return found if self._line(call).moves else Assessment("run", "cleans", reach=())
        if found.effect in ALARMING:
            return found
        if has_unsafe_words(step) and not (step.inner and found.effect != "read"):
            return UNKNOWN if found.effect in ("read", "edit") else found._replace(reach=None)
        if step.usage.name == "git" and step.usage.operands:
            return self._of_git(call, step, found)
        if found.effect == "edit":
            return UNKNOWN
        if found.effect == "read":
            return found._replace(reach=())
        return found if described.reach != EXACT else _exactly(found, step)

    def _edit(self, call: Call, step: Step) -> edits.Edit | None:
        if ("edit", step) not in call.answers:
            call.answers["edit", step] = edits.of_files(step, call.files) if step.literal else None
        edit: edits.Edit | None = call.answers["edit", step]
        return edit

    def _of_git(self, call: Call, step: Step, found: Assessment) -> Assessment:
        subcommand, files = step.usage.operands[0].word.text, call.files
        if found.effect == "edit":
            staged = edits.staged(step, files) if self._checks_searches else []
            if any(self._is_secret(Target((path,))) for path in staged):
                return Assessment("secret")
            started = [files.hooks(folder, subcommand) for folder in step.folders]
            if any(started) or (subcommand in ("commit", "tag") and not edits.only_records(step)):
                return Assessment("run", reach=())
            tops = [files.target(top) for f in step.folders for top in (files.repository(f) or [""])[:1]]
            is_checked = None not in started and AND_MORE not in staged
            is_known = is_checked and edits.only_records(step) and self._in_workspaces(call, tops)
            reach = ("git", subcommand)
            return found._replace(reach=reach, shown=" ".join(reach), is_known_edit=is_known)
        if found.reach != EXACT:
            return found
        if found.label != "pushes":
            return _exactly(found, step)
        # `git push` names no branch, so the one that it is on stands in.
        branches = {name for folder in step.folders for name in files.branch(folder) or [""]}
        if len(branches) > 1 or self._line(call).switches:
            return found._replace(reach=None)
        exact, branch = _exactly(found, step), branches.pop()
        return exact._replace(reach=exact.reach and (*exact.reach, branch), shown=branch or exact.shown)

    def _redirected(self, found: Assessment, call: Call, step: Step) -> Assessment:
        targets = [target for target, _ in step.redirects]
        written = [*found.written, *targets]
        if not self._in_workspaces(call, targets):
            effect = "change" if found.effect in ("read", "edit") else found.effect
            return Assessment(effect, found.label, written=written)
        if found.effect not in ("read", "edit"):
            return found._replace(written=written)
        replaced = [target for target, replaces in step.redirects if replaces]
        if (
            step.inner
            or step.usage.name == "["
            or found.reach is None
            or not edits.are_ordinary(targets, call.files)
            or edits.loses_work(replaced, call.files)
        ):
            return UNKNOWN._replace(written=written)
        is_known = found.effect == "read" or found.is_known_edit
        return Assessment("edit", None, False, found.reach, found.shown, is_known, written)

    def _wrapping(self, own: Assessment, step: Step, inner: list[Assessment]) -> Assessment:
        strongest = max([own, *inner], key=_strength)
        if strongest.effect in ALARMING:
            return strongest._replace(written=own.written)
        # The table has looked at what `uv run` starts. It only may be what no grant covers.
        if own.effect not in ("read", "unknown"):
            return own._replace(reach=None) if any(found.reach is None for found in inner) else own
        kinds = {(found.effect, found.reach) for found in (own, *inner)} - {("read", ())}
        reach = strongest.reach if len(kinds) <= 1 else None
        return strongest._replace(reach=reach, is_known_edit=False, written=own.written)

    def _line(self, call: Call) -> "_Line":
        if "line" not in call.answers:
            steps = [inner for line in call.lines.values() for step in line for inner in step.with_inner()]
            line = call.answers["line"] = _Line()
            for step, times in Counter(steps).items():
                line.add(step, times, self._edit(call, step), self.described(step))
        found: _Line = call.answers["line"]
        return found

    def _fits_the_line(self, call: Call, step: Step) -> bool:
        """Files are checked before the line runs, so no other command may spoil a check."""
        line, edit = self._line(call), self._edit(call, step)
        if line.sleeps or (edits.only_records(step) and (line.steers_git or (line.pipes and line.searches))):
            return False
        if not edit and not step.redirects:
            return True
        # A redirect comes first, so `rg KEY > .gitignore` searches what was ignored.
        if step.redirects and any(target.search for target in step.targets):
            return False
        moved = edit.written if edit and edit.moves else ()
        return not (
            line.rearranges
            or any(other is not step for other in line.listing[:2])
            or any(line.writes[_place(target)] > 1 for target in moved)
        )


class _Line:
    """What the commands of a call do to each other."""

    def __init__(self) -> None:
        self.writes: Counter[str] = Counter()
        self.listing: list[Step] = []
        """Those whose files come from a glob or a search."""
        self.rearranges = False
        """Whether one may put a symlink or other content where a check found none."""
        self.steers_git = False
        """Whether one writes a hook or git's list of ignored files."""
        self.switches = self.moves = self.sleeps = self.searches = False
        self.pipes = False
        """Whether some run at the same time, in no known order."""

    def add(self, step: Step, times: int, edit: edits.Edit | None, described: Described) -> None:
        written = [target for target, _ in step.redirects]
        written += edit.written if edit and step.usage.name != "mkdir" else ()
        self.moves |= step.usage.name == "mv"
        self.sleeps |= step.usage.name == "sleep"
        self.pipes |= step.piped
        self.searches |= any(target.search and target.search.git for target in step.targets)
        self.writes.update({_place(target): times for target in written})
        names = {os.path.basename(_place(target)).removesuffix(".exe") for target in written}
        self.steers_git |= ".gitignore" in names or not names.isdisjoint(hooks.NAMES)
        if not edit and (
            any(word.glob for word in step.words)
            or any(target.search or target.listed for target in step.targets)
            or step.usage.name in ("xargs", "npm")
            or step.only_feeds
        ):
            self.listing += [step] * (described.effect in ("read", "fetch", "edit"))
        is_known = edit or edits.only_records(step) or described.label in ("pushes", "sends")
        self.rearranges |= not is_known and described.effect in ("edit", "change", "unknown")
        if step.usage.name == "git" and step.usage.operands and described.effect != "read":
            self.switches |= step.usage.operands[0].word.text in ("switch", "checkout", "branch", "rebase")


def _place(target: Target) -> str:
    """The same for two spellings, where the disk ignores case."""
    return fold("".join(target.forms[-1:]))


def _assessed(described: Described) -> Assessment:
    effect, reach, label, critical = described
    if effect in ALARMING:
        return Assessment(effect, label, critical)
    return Assessment(effect, label, critical, reach, " ".join(reach))


def _exactly(found: Assessment, step: Step) -> Assessment:
    """A reach is stored, and words can hold a password. What a pipe brings could be anything."""
    if step.piped:
        return found._replace(reach=None)
    whole = [step.texts, step.stdin, sorted(step.folders), [target.forms for target in step.targets]]
    shown = secrets.mask(shlex.join(step.texts)[:_MAX_CACHED])
    return found._replace(reach=(*EXACT, jsonvalue.digest(whole)), shown=shown)


def has_unsafe_words(step: Step) -> bool:
    """A `~` keeps a rule from allowing it, but hides nothing from a person who grants the folder."""
    if step.usage.unsafe < 0:
        return False
    if step.inner:
        return not (step.only_feeds or (step.usage.name == "sh" and step.texts[1:-1] in (("-c",), ("-lc",))))
    words = [replace(word, home=False) for word in step.words]
    for at, word in enumerate(words[:-1]):
        if step.usage.name == "curl" and word.text == "-o" and words[at + 1].text == "/dev/null":
            words[at] = replace(word, text="-s")
    unchanged = words == list(step.words)
    return unchanged or any(word.glob for word in words) or usage.read(words).unsafe >= 0


def _keeps_its_meaning(step: Step, effect: Effect) -> bool:
    """Whether neither its variables nor the command itself change what a program's name stands for."""
    if _CHANGE_THE_SHELL.fullmatch(step.usage.name or ""):
        return False
    return all(
        _CHANGES_NO_TARGET.fullmatch(name) or (effect == "run" and not _CHANGES_WHAT_RUNS.fullmatch(name))
        for name, _ in step.assignments
    )


def _only_reads(name: str) -> bool:
    """By the name of an MCP tool, such as `get_issue`."""
    words = signs.words_of(name)
    return any(map(_READING_VERB.fullmatch, words[:1])) and not any(map(_MORE_THAN_READING.fullmatch, words))
