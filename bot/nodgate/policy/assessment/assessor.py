"""What a call does where it runs: the table's effect, held against its files, its line and its project."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from nodgate.core.effects import ALARMING, STRENGTH, Effect
from nodgate.disk import AND_MORE, normal
from nodgate.disk.state import MISSING
from nodgate.policy import presets
from nodgate.policy.assessment.line import Line, keeps_its_meaning, settings_of, variables_set_by
from nodgate.policy.assessment.places import Places, holds_unrelated_data
from nodgate.policy.call import LISTERS, Call, strings
from nodgate.policy.effects import EXACT, Described, Effects, signs, web
from nodgate.policy.files import Target
from nodgate.policy.host_guards import Writes
from nodgate.policy.secret_files import SecretFiles
from nodgate.policy.shell import edits
from nodgate.policy.shell.steps import Step
from nodgate.text import jsonvalue, secrets

SCRATCH = "/tmp"

# These do nothing but start what follows.
_TRANSPARENT = {"sh", "timeout", "time", "nice", "nohup", "command", "env", "stdbuf", "xargs", "find"}
_DOWNLOADERS = ("curl", "wget", "http", "https", "xh", "gh", "glab")
_READING_VERB = re.compile(r"get|list|search|read|find|describe|view|show|fetch|lookup|query|retrieve")
_MORE_THAN_READING = re.compile(
    r"and|or|then|set|add|create|update|write|edit|put|post|send|save|apply|replace|move|mark|start|stop|close"
    r"|(?:secret|token|password|credential|(?:api)?key|cookie)s?|env|environment|vault|sql|db|database|connection"
)
_PICKS_ACTION = re.compile(r"action|operation|op|verb|(?:http_?)?method", re.IGNORECASE)
_BRANCH = re.compile(r"\w[\w./-]*+")
_PROGRAM = re.compile(r"\w[\w.-]{0,63}")
_ANY_PROCESS = "2"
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
    is_local: bool = False
    """Whether it does less than the project's code may, so that a grant of `run` covers it."""
    folder: str = ""
    """The one folder outside its project, if reading there is all that it does."""


UNKNOWN = Assessment("unknown")
RUNS_A_DOWNLOAD = Assessment("privilege", critical=True)
_RUN = Assessment("run", reach=(), is_local=True)


class Assessor:
    def __init__(
        self, effects: Effects, places: Places, secret_files: SecretFiles, writes: Writes, coding: bool
    ) -> None:
        """Under `coding`, a rule finds the secret files that a search would print."""
        self._effects, self._places, self._secret_files = effects, places, secret_files
        self._writes, self._checks_searches = writes, coding
        self._of_short_command = lru_cache(4096)(effects.of_command)
        self._of_name = lru_cache(4096)(lambda tool: effects.of_tool(tool, {}))

    def of(self, call: Call, step: Step | None) -> Assessment:
        if ("effect", step) not in call.answers:
            call.answers["effect", step] = self._of_step(call, step) if step else self._of_tool(call)
        found: Assessment = call.answers["effect", step]
        return found

    def is_alarming_by_name(self, tool: str) -> bool:
        return bool((found := self._of_name(tool)) and found.effect in ALARMING)

    def described(self, call: Call, step: Step) -> Described:
        """By its own words, and by what the line pipes into it."""
        if ("described", step) not in call.answers:
            found = self._described(call, step)
            if (step.piped or len(step.texts) < len(step.words)) and found.effect != "read":
                # SQL is no less critical for coming through a pipe, or for a variable in it.
                texts = tuple(word.text for word in step.words)
                guess = self._effects.of_command(texts, _printed(call) if step.piped else step.stdin)
                found = guess if guess.critical else found
            call.answers["described", step] = found
        described: Described = call.answers["described", step]
        return described

    def _described(self, call: Call, step: Step) -> Described:
        if step.acts_on == "caches":
            return Described("unknown", EXACT, "cleans")
        if variables_set_by(step) or (
            step.inner and step.usage.name in _TRANSPARENT and "-delete" not in step.texts
        ):
            return Described("read", (), None)
        stand_in = _ANY_PROCESS if step.acts_on == "processes" else None
        words = tuple(word.text if word.known else stand_in for word in step.words)
        is_short = step.stdin is None and sum(len(word.text) for word in step.words) < _MAX_CACHED
        describe = self._of_short_command if is_short else self._effects.of_command
        return describe(words, step.stdin, _starts_an_installed_program(call, step))

    def _placed(
        self, found: Assessment, call: Call, step: Step | None, targets: Sequence[Target]
    ) -> Assessment:
        """With what its files add: a secret, or other folders than the project's."""
        if found.effect in ALARMING or not targets:
            return found
        only_names = step.only_names if step else call.tool in LISTERS
        if not only_names and any(map(self._secret_files.is_guarded, targets)):
            return Assessment("secret")
        unseen = not self._checks_searches and any(target.search or target.wild for target in targets)
        if unseen or not all(target.placed and target.known for target in targets):
            return UNKNOWN if found.effect in ("read", "edit") else _ungranted(found)
        if not step and found.effect == "edit" and self._places.are_memory(call, targets):
            return found
        kept = [target for target in targets if not self._places.is_scratch(call, target)]
        if found.effect in ("read", "edit") and not self._places.in_workspaces(call, kept):
            if found.effect == "edit":
                return Assessment("change", written=found.written)
            found = found._replace(effect="fetch")
        elif len(kept) < len(targets) and found.effect in ("read", "edit") and found.reach is not None:
            found = found._replace(reach=(SCRATCH,), shown=SCRATCH, is_known_edit=False)
        if not (others := self._places.others(call, step, kept)):
            return found
        if found.effect == "fetch" and found.reach == ():
            if any(target.search for target in kept) and any(map(holds_unrelated_data, others)):
                return _ungranted(found)
            found = found._replace(shown=", ".join(others), folder=others[0] if len(others) == 1 else "")
        reach = None if found.reach is None else (*found.reach, *others)
        return found._replace(reach=reach, is_local=False)

    def _of_tool(self, call: Call) -> Assessment:
        tool, targets = call.tool, call.targets() or ()
        if (kind := presets.tool_kind(tool)) and targets:
            if kind == "read":
                return self._placed(Assessment("read", reach=(), is_local=True), call, None, targets)
            is_scratch = self._in_scratch(call, targets)
            found = self._placed(Assessment("edit", reach=(), is_local=is_scratch), call, None, targets)
            is_sure = not presets.in_group(tool, "move") and not self._writes.are_guarded(call, None)
            return found if is_sure or found.effect != "edit" else UNKNOWN
        if presets.in_group(tool, "bookkeeping"):
            return Assessment("read", reach=(tool,), shown=tool)
        if tool in ("Skill", "SlashCommand"):  # Loading one runs its shell lines.
            name = str(call.arguments.get("skill") or call.arguments.get("command"))[:200].partition(" ")[0]
            is_task = self._effects.of_command(("make", re.split("[/:]", name)[-1])).effect == "run"
            return _RUN if is_task else UNKNOWN
        described = self._effects.of_tool(tool, call.arguments)
        if not described and not self._effects.runs_code(tool, call.arguments):
            server, _, name = tool.rpartition(".")
            if server and _only_reads(server, name, call.arguments):
                urls = list(strings([call.arguments.get(key) for key in ("url", "urls", "uri")]))
                hosts = web.describe("GET", urls).reach if urls else ()
                described = Described("fetch", EXACT if hosts == EXACT else (server, *hosts), None)
            elif not kind:
                described = Described("unknown", (tool,), None)
        if not described or described.reach == EXACT:
            effect, _, label, critical = described or Described("unknown", EXACT, None)
            return Assessment(effect, label, critical)
        if any(map(self._secret_files.is_guarded, targets)):
            return Assessment("secret")
        # An argument named `path` need not be a file of this machine, so it only narrows a grant.
        named = [*targets, *call.other_targets] if "." in tool and described.effect not in ALARMING else []
        if any(map(self._secret_files.is_guarded, named)):
            return UNKNOWN
        paths = [target for target in named if target.forms and os.path.isabs(target.forms[-1])]
        others = self._places.others(call, None, paths) if paths else []
        return _assessed(described._replace(reach=(*described.reach, *others)))

    def _of_step(self, call: Call, step: Step) -> Assessment:
        if not call.programs.isdisjoint(_DOWNLOADERS) and self._runs_its_input(step):
            return RUNS_A_DOWNLOAD
        found = self._of_command(call, step)
        has_unknowns = not step.literal and step.acts_on != "processes"
        if found.effect not in ALARMING and (has_unknowns or variables_set_by(step)):
            found = self._with_unknowns(found, call, step)
        if step.redirects and found.effect not in ALARMING:
            found = self._redirected(found, call, step)
        if found.is_known_edit:
            line, edit = self._line(call), self._edit(call, step)
            if line.may_lose(edit):
                found = UNKNOWN._replace(written=found.written)
            elif line.spoils_a_check(step, edit):
                found = found._replace(reach=None, is_known_edit=False)
        found = self._placed(found, call, step, [*step.targets, *found.written])
        if found.effect == "edit" and self._writes.are_guarded(call, step):
            found = UNKNOWN._replace(written=found.written)
        if step.inner:
            found = _wrapping(found, [self.of(call, inner) for inner in step.inner])
        if found.effect in ALARMING:
            return found
        if not keeps_its_meaning(step):
            return UNKNOWN._replace(written=found.written)
        if found.effect != "run" and found.reach is not None:
            if call.has_several_commands and self._line(call).sets_targets:
                return found._replace(reach=None)
            if settings := settings_of(step, found.effect):
                found = found._replace(reach=(*found.reach, jsonvalue.digest(settings)))
        return found

    def _runs_its_input(self, step: Step) -> bool:
        """Whether its code comes from a pipe or a substitution."""
        name, operands = step.usage.name or "", [operand.word.text for operand in step.usage.operands[:2]]
        label = self._of_short_command((name[:_MAX_CACHED],), None).label
        if name in ("eval", "source") or (label == "interprets" and not name.endswith("awk")):
            from_pipe = step.piped and operands[:1] in ([], ["-"])
            return from_pipe or any(inner.usage.name is None for inner in step.inner)
        return step.piped and (operands == ["run", "-"] or (label == "tasks" and operands == ["-"]))

    def _of_command(self, call: Call, step: Step) -> Assessment:
        described = self.described(call, step)
        found = _assessed(described)
        if (
            step.usage.name == "rm"
            and step.literal
            and not step.usage.search
            and self._in_scratch(call, step.targets)
        ):
            return Assessment("change", written=step.targets)
        if step.literal and step.texts in (("rm", ".git/index.lock"), ("rm", "-f", ".git/index.lock")):
            return UNKNOWN  # It holds no work.
        if step.literal and edits.removes_nothing(step, call.files) and not self._line(call).moves:
            return UNKNOWN._replace(written=step.targets)
        if found.effect not in ALARMING and self._stops_its_own_jobs(call, step):
            return _RUN
        if edit := self._edit(call, step):
            lost = [target for target in edit.lost if not self._places.is_scratch(call, target)]
            # A copy to a place that nobody sees need not replace anything.
            seen = lost if step.usage.name == "rm" else [t for t in lost if call.files.state(t) is not None]
            if edits.loses_work(seen, call.files):
                label = "deletes" if step.usage.name == "rm" else "discards"
                return Assessment("destroy", label, written=edit.written)
            if len(seen) < len(lost):
                return UNKNOWN._replace(written=edit.written)
            return Assessment("edit", None, False, step.texts[:1], step.texts[0], True, edit.written, True)
        is_build = step.literal and edits.clears_build_folders(step, call.files)
        if is_build and self._places.in_workspaces(call, step.targets):
            return found if self._line(call).moves else _RUN._replace(label="cleans")
        if found.effect in ALARMING:
            return found
        if step.literal and (written := edits.kept_whole(step, call.files)) is not None:
            reach = None if step.texts[0] in ("cp", "mv", "sed") else step.texts[:1]
            return Assessment("edit", reach=reach, shown=step.texts[0], written=written, is_local=True)
        if step.has_unsafe_words and not (step.inner and found.effect != "read"):
            return UNKNOWN if found.effect in ("read", "edit") else _ungranted(found)
        if step.usage.name == "git" and step.usage.operands:
            return self._of_git(call, step, found)
        if found.effect == "edit":
            return UNKNOWN
        if found.effect == "read":
            return found._replace(reach=(), shown="", is_local=True)
        return found if described.reach != EXACT else _exactly(found, call, step)

    def _stops_its_own_jobs(self, call: Call, step: Step) -> bool:
        if step.texts[:1] != ("kill",):
            return False
        jobs = step.words[2:] if step.texts[1:2] in (("-9",), ("-0",), ("-TERM",)) else step.words[1:]
        return bool(jobs) and all(self._line(call).is_job(word.text) for word in jobs)

    def _with_unknowns(self, found: Assessment, call: Call, step: Step) -> Assessment:
        """A loop or a variable can hide code, as in `$((x))`, so its line takes a grant of `run` too."""
        line, name = self._line(call), step.usage.name
        wanders = name in ("cd", "pushd", "popd") and line.repeats
        if name is None or wanders or line.inherits_variables or step.has_unsafe_words:
            return UNKNOWN
        if found.is_local:
            return found if found.effect == "run" else found._replace(reach=None, is_known_edit=False)
        return found if line.needs_run and found.reach and found.reach[0] else UNKNOWN

    def _in_scratch(self, call: Call, targets: Sequence[Target]) -> bool:
        return bool(targets) and all(self._places.is_scratch(call, target) for target in targets)

    def _edit(self, call: Call, step: Step) -> edits.Edit | None:
        if ("edit", step) not in call.answers:
            call.answers["edit", step] = edits.of_files(step, call.files) if step.literal else None
        edit: edits.Edit | None = call.answers["edit", step]
        return edit

    def _of_git(self, call: Call, step: Step, found: Assessment) -> Assessment:
        subcommand, files = step.usage.operands[0].word.text, call.files
        if found.effect == "edit":
            staged = edits.staged(step, files) if self._checks_searches else {}
            if any(self._secret_files.leaks(path, source, files) for path, source in staged.items() if path):
                return Assessment("secret")
            started = [files.hooks(folder, subcommand) for folder in step.folders]
            if any(started) or (subcommand in ("commit", "tag") and not edits.only_records(step)):
                return _RUN
            tops = [files.target(top) for f in step.folders for top in (files.repository(f) or [""])[:1]]
            is_checked = None not in started and AND_MORE not in staged
            is_known = is_checked and edits.only_records(step) and self._places.in_workspaces(call, tops)
            reach, is_local = ("git", subcommand), AND_MORE not in staged
            return found._replace(
                reach=reach, shown=" ".join(reach), is_known_edit=is_known, is_local=is_local
            )
        if (
            found.effect == "change"
            and step.texts[1:-1] == ("checkout",)
            and _BRANCH.fullmatch(step.texts[-1])
        ):
            # With the name of a file, it would discard work.
            paths = (files.target(f"{folder}/{step.texts[-1]}") for folder in step.folders)
            if all(files.state(path) == [MISSING] for path in paths) and not self._line(call).moves:
                if any(files.hooks(folder, "switch") for folder in step.folders):
                    return _RUN
                return Assessment(
                    "edit", reach=("git", "checkout"), shown="git checkout BRANCH", is_local=True
                )
        if found.reach != EXACT:
            return found._replace(is_local=found.is_local or found.effect == "read")
        if found.label != "pushes":
            return _exactly(found, call, step)
        # `git push` names no branch, so the one that it is on stands in.
        branches = {name for folder in step.folders for name in files.branch(folder) or [""]}
        if len(branches) > 1 or self._line(call).switches:
            return _ungranted(found)
        exact, branch = _exactly(found, call, step), branches.pop()
        return exact._replace(reach=exact.reach and (*exact.reach, branch), shown=branch or exact.shown)

    def _redirected(self, found: Assessment, call: Call, step: Step) -> Assessment:
        written = [*found.written, *(target for target, _ in step.redirects)]
        redirects = [pair for pair in step.redirects if not self._places.is_scratch(call, pair[0])]
        targets = [target for target, _ in redirects]
        if not self._places.in_workspaces(call, targets):
            effect = "change" if found.effect in ("read", "edit") else found.effect
            return Assessment(effect, found.label, written=written)
        if found.effect == "run":
            return found._replace(written=written)
        replaced = [target for target, replaces in redirects if replaces]
        may_lose = not edits.are_ordinary(targets, call.files) or edits.loses_work(replaced, call.files)
        if may_lose or step.usage.name == "[":
            return UNKNOWN._replace(written=written)
        if found.effect not in ("read", "edit"):
            return found._replace(written=written)
        if step.inner:
            return found._replace(reach=None, written=written)
        is_known = found.is_known_edit or (found.effect == "read" and found.reach is not None)
        return found._replace(effect="edit", label=None, is_known_edit=is_known, written=written)

    def _line(self, call: Call) -> Line:
        if "line" not in call.answers:
            steps = [inner for line in call.lines.values() for step in line for inner in step.with_inner()]
            text = "\n".join(strings([call.arguments[name] for name in call.lines]))
            line = call.answers["line"] = Line(text)
            for step, times in Counter(steps).items():
                line.add(step, times, self._edit(call, step), self.described(call, step))
        found: Line = call.answers["line"]
        return found


def _starts_an_installed_program(call: Call, step: Step) -> bool:
    """Whether `npx` finds it in the project, and so downloads nothing."""
    if step.texts[:1] not in (("npx",), ("bunx",)):
        return False
    name = next((text for text in step.texts[1:] if text not in ("-y", "--yes", "--no-install")), "")
    if not _PROGRAM.fullmatch(name) or "" in step.folders:
        return False
    # A monorepo keeps them a few levels up. All are asked for at once, to spare a caller the round trips.
    paths = [f"{'../' * up}node_modules/.bin/{name}" for up in range(4)]
    return all(sum(call.files.exists(normal(f"{at}/{path}")) for path in paths) for at in step.folders)


def _printed(call: Call) -> str:
    """The literal text that the commands of a line put out."""
    if "printed" not in call.answers:
        steps = dict.fromkeys(step for line in call.lines.values() for step in line)
        texts = (" ".join(s.texts[1:]) if s.usage.name in ("echo", "printf") else s.stdin for s in steps)
        call.answers["printed"] = ";\n".join(filter(None, texts))[: _MAX_CACHED * 16]
    return str(call.answers["printed"])


def _wrapping(own: Assessment, inner: list[Assessment]) -> Assessment:
    strongest = max([own, *inner], key=lambda found: (found.critical, STRENGTH[found.effect]))
    if strongest.effect in ALARMING:
        return strongest._replace(written=own.written)
    # The table has looked at what `uv run` starts. It only may be what no grant covers.
    if own.effect not in ("read", "unknown") or own.label == "launches_package":
        return own if all(found.reach is not None or found.is_local for found in inner) else _ungranted(own)
    is_local = all(found.is_local for found in (own, *inner))
    kinds = {(found.effect, found.reach) for found in (own, *inner)} - {("read", ())}
    reach = strongest.reach if len(kinds) <= 1 or (is_local and strongest.effect == "run") else None
    return strongest._replace(reach=reach, is_known_edit=False, written=own.written, is_local=is_local)


def _ungranted(found: Assessment) -> Assessment:
    return found._replace(reach=None, is_local=False)


def _assessed(described: Described) -> Assessment:
    effect, reach, label, critical = described
    if effect in ALARMING:
        return Assessment(effect, label, critical)
    return Assessment(
        effect, label, critical, reach, " ".join(reach), is_local=(effect, reach) == ("run", ())
    )


def _exactly(found: Assessment, call: Call, step: Step) -> Assessment:
    """A reach is stored, and words can hold a password. What a pipe brings depends on the line."""
    if step.piped and "digest" not in call.answers:
        call.answers["digest"] = jsonvalue.digest([call.arguments[name] for name in call.lines])
    whole = [step.texts, step.stdin, sorted(step.folders), [target.forms for target in step.targets]]
    whole += [call.answers["digest"]] if step.piped else []
    shown = secrets.mask(shlex.join(step.texts)[:_MAX_CACHED])
    return found._replace(reach=(*EXACT, jsonvalue.digest(whole)), shown=shown)


def _only_reads(server: str, name: str, arguments: Iterable[str]) -> bool:
    """By the name of an MCP tool, such as `get_issue` or `jira_get_issue`."""
    words = signs.words_of(name.removeprefix(f"{server.partition('-')[0]}_"))
    words = words[1:] if words[1:] and words[0] in signs.words_of(server) else words
    # An ID is resolved by looking it up, but an incident by closing it.
    reads = any(map(_READING_VERB.fullmatch, words[:1])) or (words[:1] == ["resolve"] and "id" in words)
    if not reads or any(map(_MORE_THAN_READING.fullmatch, words)):
        return False
    return not any(map(_PICKS_ACTION.fullmatch, arguments)) and not any(
        map(signs.of_name, (*words, *arguments))
    )
