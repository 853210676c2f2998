"""Judges a call by the entries that match it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import metadata
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.effects import ALARMING, STRENGTH, Effect, risk_of
from nodgate.core.verdict import Part, Verdict
from nodgate.disk import Answer, normal
from nodgate.errors import FileFactsNeeded
from nodgate.policy import host_guards, lint, own, precedence, presets, secret_files
from nodgate.policy.assessment import Assessment, Assessor
from nodgate.policy.call import COMMAND, FILE_TOOLS, PATH_ARGUMENTS, Call, strings
from nodgate.policy.effect_entries import SHELL_EDIT, EffectEntries, implied
from nodgate.policy.effects import Effects, label_text
from nodgate.policy.entries import Entry, PolicySettings, preset_settings
from nodgate.policy.files import Files, Target
from nodgate.policy.index import Group, Index
from nodgate.policy.paths import Paths, spellings
from nodgate.policy.rules import BUILT_IN, PATTERNS, RULES, TOOLS, Hit, Matcher
from nodgate.policy.shell import edits
from nodgate.policy.shell.git import UNLISTED
from nodgate.policy.shell.steps import Step
from nodgate.text import jsonvalue

Hits = frozenset[Hit]

OWN_ENTRY = "built-in"

_CACHED = 4096
_release = cache(partial(metadata.version, "nodgate"))
_WORDS = {
    "en": {
        "own": "Names nodgate's own settings, state or deciding commands",
        "unclear": "nodgate cannot tell whether this rule applies, so it asks",
        "unlisted": "nodgate cannot list what this reads: an unseen or huge folder, or an odd git command",
        "reached": "File: {path}",
    },
    "zh": {
        "own": "涉及 nodgate 自身的配置、状态或审批命令",
        "unclear": "nodgate 无法判断此规则是否适用，因此请求审批",
        "unlisted": "nodgate 无法列出此调用会读取的文件：文件夹不可见或过大，或 git 命令不常见",
        "reached": "文件：{path}",
    },
}
_CODE_ARGUMENTS = ("cmd", "code", "script")
_EDIT_TOOLS = ("Write", "Edit", "apply_patch", "write_file", "replace")
# Where one of these allows a call and nothing else matches, its effect needs no further look.
_SETTLED = {
    **dict.fromkeys(
        ("coding.read", "coding.look", "coding.bookkeeping", "coding.subagents"), Assessment("read")
    ),
    "coding.edit": Assessment("edit"),
}
_READ_ARGUMENTS = frozenset({COMMAND, *PATH_ARGUMENTS, *_CODE_ARGUMENTS})


class _Plan(NamedTuple):
    """All that follows from a tool's name."""

    groups: list[Group]
    respelt: list[Group]
    """Those that restrict the tool under another name."""
    always: Hits
    command_arguments: list[str]
    names: list[str] | None
    """What to look for in a search. None if no rule cares for the caller's files."""
    names_effect: bool
    by_name: bool
    """Whether no rule reads its arguments."""
    usual: Verdict | None
    """The verdict by its name alone, for a call with no folder and nothing to note in its arguments."""


class Policy:
    """Never changes, so any thread may use it."""

    def __init__(
        self, settings: PolicySettings, *, base: Path, own_paths: Sequence[Path] = (), language: str = "en"
    ) -> None:
        """`base` is what relative paths start from; `own_paths` are the service's config, state and token."""
        self.settings, self._language, self._words = settings, language, _WORDS[language]
        self.workspaces = sorted(
            {s for path in settings.workspaces for s in spellings(base / expanduser(path))}
        )
        chosen = {name: preset_settings(name, language, settings.not_secret) for name in settings.presets}
        sources = {"": settings, **chosen}
        written = [
            m for name, source in sources.items() for m in _matchers(source, name, base, self.workspaces)
        ]
        self.matchers = [m for m in written if not (m.preset and m.name in settings.disable)]
        self._silenced = [m for m in written if m.name in settings.disable and m.commands and m.restricts]
        self._by_name = {matcher.name: matcher for matcher in self.matchers}
        self._projects = tuple(f"{folder.rstrip('/')}/" for folder in self.workspaces) or ("",)
        self._index = Index(self.matchers)
        self._secret_files = secret_files.SecretFiles(settings, base, self.workspaces)
        self._writes = host_guards.Writes(settings.disable)
        self._own_files = own.OwnFiles(own_paths)
        self._own_names = sorted(self._own_files.names)
        critical = Entry(risk_level="critical", why=self._words["own"])
        self._own = Hit(Matcher(OWN_ENTRY, critical, BUILT_IN, ()), "exact")
        self._coding = "coding" in settings.presets
        self._by_effect = EffectEntries(
            "coding" if self._coding else "common", settings.disable, self._words["unclear"]
        )
        self._by_name[SHELL_EDIT] = self._by_effect.edit.matcher
        self._effects = Effects(settings.effects)
        self._assessor = Assessor(
            self._effects,
            self.workspaces,
            (lambda _: False) if "coding.secrets" in settings.disable else self._secret_files.is_secret,
            self._writes.are_guarded,
            checks_searches=self._coding,
        )
        self._plan = lru_cache(_CACHED)(self._make_plan)
        self._decide = lru_cache(_CACHED)(self._make_decision)
        self._shell_may_edit = (
            "coding.edit" in self._by_name
            and SHELL_EDIT not in settings.disable
            and not any(map(self._edits_are_watched, _EDIT_TOOLS))
        )
        self.version = self._version(language)

    def _edits_are_watched(self, tool: str) -> bool:
        """Whether the user's settings for it say more than a path can show."""
        return (
            tool_names.folded(tool) in map(tool_names.folded, self.settings.chains)
            or not all(hit.matcher.preset or _is_free(hit) for hit in self._plan(tool).always)
            or any(
                m.restricts and not m.preset and (m.rule.mentions or "args" in (m.rule.when or ""))
                for m in self.matchers_of(tool)
            )
        )

    def _version(self, language: str) -> str:
        # With `enabled` and `level`, so that an approval that rested on either is judged anew when consumed.
        general = self.settings.model_dump(
            include={
                "default_policy",
                "timeout",
                "on_timeout",
                "chains",
                "enabled",
                "level",
                "effects",
                "disable",
            }
        )
        entries = {matcher.name: _unordered(matcher.entry.model_dump()) for matcher in self.matchers}
        places = {
            matcher.name: [globs and globs.anchored for globs in (paths.include, paths.exclude)]
            for matcher in self.matchers
            if matcher.rule.paths
            for paths in [matcher.broad_paths if matcher.restricts else matcher.narrow_paths]
        }
        # An upgrade can change verdicts too. Nodes with the same policy may differ in their own paths.
        return jsonvalue.digest([general, entries, places, self.workspaces, language, _release()])[:16]

    def warnings(self) -> list[str]:
        """Entries that can never decide."""
        return list(lint.warnings(self.settings, self.matchers, self._index, self.workspaces))

    def matchers_of(self, tool: str) -> list[Matcher]:
        """Every entry that could match a call of this tool."""
        return self._index.matchers_of(tool)

    def by_name(self, tool: str) -> Verdict:
        """The verdict when no rule on arguments matches."""
        return self._decide(self._plan(tool).always, tool)

    def effect_of(self, call: Call, step: Step | None) -> Effect:
        """As a condition sees it."""
        return self._assessor.of(call, step).effect

    def may_list_folders(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether judging this call may take a while, however small it is."""
        return tool in FILE_TOOLS or not arguments.keys().isdisjoint(self._plan(tool).command_arguments)

    def judge(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        agent: str,
        cwd: str | None,
        file_facts: Mapping[str, Answer] | None = None,
        guess: bool = False,
        lifts: str | None = None,
        project: str | None = None,
    ) -> Verdict:
        """`file_facts` come from a caller that checks its own files. Raises FileFactsNeeded for more.

        A `guess` takes those files to hide nothing. It must never be what lets a call run.
        `lifts` is the host's guard that a yes would lift, and `project` where the host keeps its writes.
        """
        server = arguments.get("server") if tool in tool_names.RESOURCE_READERS else None
        plan = self._plan(tool, server[:256]) if isinstance(server, str) else self._plan(tool)
        names_own = self._own_files.mentioned(arguments)
        by_name = not (names_own or lifts) and _READ_ARGUMENTS.isdisjoint(arguments)
        if plan.by_name and by_name and not secret_files.may_be_named(arguments):
            usual = plan.usual
            # A folder, or an argument that holds code, changes only how far a grant would reach.
            fits = usual and (
                usual.action == "allow" or not (cwd or self._effects.runs_code(tool, arguments))
            )
            if usual and fits and not self._effects.of_tool(tool, arguments):
                return usual
            call = Call(tool, arguments, agent, cwd, Files())
            return self._judge_part(plan.always, call, None)[1]

        files = Files(
            plan.names or self._own_names,
            cwd if cwd and f"{normal(cwd)}/".startswith(self._projects) else "",
            None if plan.names is None and not project else {} if guess else file_facts,
            remote=lifts == host_guards.REMOTE,
        )
        call = Call(tool, arguments, agent, cwd, files, lifts, project)
        verdict = self._judge(plan, call, names_own)
        # The project only bounds a grant, so it is worth no round trip where none can be given.
        needless = {"project"} if verdict.action != "allow" and not verdict.grantable else set()
        if not guess and any(question[0] not in needless for question in files.unanswered.values()):
            raise FileFactsNeeded(files.unanswered)
        if self._secret_files.named_by(call):
            verdict = replace(verdict, secret_file=True)
        return self._explained(verdict, files, cwd) if files.reached or files.unlisted else verdict

    def restricts_paths(self, entry: str) -> Paths | None:
        """Those of the entry with this name, if it does."""
        matcher = self._by_name.get(entry)
        return matcher.broad_paths if matcher and matcher.rule.paths and matcher.restricts else None

    def _explained(self, verdict: Verdict, files: Files, cwd: str | None) -> Verdict:
        """Nothing in `rg x` shows a person why it asks."""
        if verdict.entry == self._by_effect.unknown.matcher.name and files.unlisted:
            return replace(verdict, why=self._words["unlisted"])
        if not (paths := self.restricts_paths(verdict.entry)):
            return verdict
        if verdict.unclear:
            why = (verdict.why or "").replace(self._words["unclear"], self._words["unlisted"])
            return replace(verdict, why=why) if files.unlisted else verdict
        if not (path := files.reached.get((paths.include, paths.exclude))):
            return verdict
        # A file's name need not be text.
        path = path.removeprefix(f"{normal(cwd or '.')}/").encode(errors="replace").decode()
        reached = self._words["reached"].format(path=path if len(path) <= 90 else f"…{path[-89:]}")
        return replace(verdict, why=f"{verdict.why} · {reached}" if verdict.why else reached)

    def _judge(self, plan: _Plan, call: Call, names_own: bool) -> Verdict:
        arguments = call.arguments
        for argument in plan.command_arguments:
            call.read_commands(argument)
        always = plan.always
        code = strings([arguments.get(name) for name in _CODE_ARGUMENTS if name not in call.lines])
        if (
            names_own
            or own.mentions_deciding(code)
            or self._own_files.touched(call.targets() or (), call.files)
        ):
            always |= {self._own}
        if not call.lines:
            return self._judge_part(always | self._hits(plan, call, "", None), call, None)[1]

        parts: list[Part] = []
        verdicts: dict[Verdict, None] = {}
        for argument, steps in call.lines.items():
            call.answers["deciding"] = own.mentions_deciding(strings(arguments[argument]))
            judged: dict[Step, tuple[Part, ...]] = {}
            for step in steps:
                if step not in judged:
                    found = list(self._judge_step(plan, always, call, argument, step))
                    judged[step] = tuple(part for part, _ in found)
                    verdicts |= {verdict: None for _, verdict in found if verdict}
                parts += judged[step]
        verdict = precedence.strictest(list(verdicts), tuple(parts), self.settings.timeout)
        strongest = max(verdicts, key=lambda one: (STRENGTH[one.effect], one.action != "allow"))
        return replace(verdict, effect=strongest.effect, does=strongest.does)

    def _judge_step(
        self, plan: _Plan, always: Hits, call: Call, argument: str, step: Step, wrapper: Hits | None = None
    ) -> Iterator[tuple[Part, Verdict | None]]:
        """With a `wrapper`, its verdict speaks for the step too, unless a further rule restricts the step."""
        hits = self._hits(plan, call, argument, step)
        if own.decides(step, call.answers["deciding"]) or self._own_files.touched(step.targets, call.files):
            hits |= {self._own}
        if wrapper is not None:
            hits = wrapper.union(hit for hit in hits if hit.matcher.restricts)
        if hits == wrapper and not self._alarm(always | hits, call, step):
            yield Part("allow", "low", step.texts or None, effect=self.effect_of(call, step)), None
        else:
            part, verdict = self._judge_part(always | hits, call, step)
            by_path = any(hit.matcher.rule.paths and hit.matcher.restricts for hit in hits)
            plain = wrapper is None and not by_path and _prefix_shows_all(step)
            yield replace(part, words=step.texts or None, plain=plain), verdict
        if step.inner:
            # A rule for `timeout` alone says nothing of what it starts. One for `uv run pytest` does.
            spelled = [h.matcher.spelled_out(step) for h in hits if h.fit == "exact" and h.matcher.commands]
            speaks = wrapper is not None or not spelled or max(spelled) > step.reach
            for inner in step.inner:
                yield from self._judge_step(plan, always, call, argument, inner, hits if speaks else None)

    def _judge_part(self, hits: Hits, call: Call, step: Step | None) -> tuple[Part, Verdict]:
        settled = _SETTLED.get(next(iter(hits)).matcher.name) if len(hits) == 1 and not call.lifts else None
        found = settled if settled and not (step and step.inner) else self._assessor.of(call, step)
        if found is not settled:
            hits, found = self._with_effect(hits, found, call, step)
        verdict = self._decide(hits, call.tool)
        only_reads_outside = self._coding and found.effect == "fetch" and not (call.lifts or verdict.quorums)
        if (
            only_reads_outside
            and verdict.action == "ask"
            and all(h.matcher.name == "coding.outside" for h in hits)
        ):
            verdict = replace(verdict, risk=risk_of("fetch"))
        verdict = self._guarded(verdict, hits, call, step)
        if call.lifts and verdict.risk == "high" and found.effect not in ALARMING:
            found = Assessment("privilege")
        reach = (
            None
            if verdict.action == "allow" or not verdict.grantable
            else self._reach(found, hits, call, step)
        )
        part = Part(
            verdict.action, verdict.risk, None, False, found.effect, reach, found.shown if reach else ""
        )
        does = label_text(found.label or found.effect, self._language)
        return part, replace(verdict, parts=(part,), effect=found.effect, does=does)

    def _reach(self, found: Assessment, hits: Hits, call: Call, step: Step | None) -> tuple[str, ...] | None:
        """A grant never passes a rule that its own call did not meet."""
        if found.reach is None or (project := self._assessor.project(call, step)) is None:
            return None
        rules = {hit for hit in hits if hit.matcher.conditional and hit.matcher.restricts}
        if any(hit.fit == "unknown" or (hit.matcher.rule.paths and not hit.matcher.preset) for hit in rules):
            return None
        return (project, *found.reach, *sorted({hit.matcher.name for hit in rules} - {"coding.outside"}))

    def _with_effect(
        self, hits: Hits, found: Assessment, call: Call, step: Step | None
    ) -> tuple[Hits, Assessment]:
        if step and self._coding and _has_unknowns(step):
            # A variable is no sign of a secret or of sudo. It still asks.
            doubts = {hit for hit in hits if hit.fit == "unknown" and hit.matcher.preset}
            hits = hits - doubts | {self._by_effect.unknown} if doubts else hits
        if found.label == "cleans":
            hits = frozenset(hit for hit in hits if hit.matcher.name != "coding.recursive-delete")
        of_write = [self._hits_of("Write", call, target) for target in dict.fromkeys(found.written)]
        barring = {
            hit for each in of_write for hit in each if hit.matcher.restricts and hit.matcher.conditional
        }
        if barring:
            found = found._replace(reach=None)
            if not any(_is_free(hit) and not hit.matcher.preset for hit in hits):
                hits |= {hit for hit in barring if hit.matcher.preset and hit.fit != "unknown"}
        elif step and found.is_known_edit and self._may_edit(of_write, call, step):
            hits |= {self._by_effect.edit}
        elif of_write and found.effect in ("fetch", "install", "change") and not self._are_free(of_write):
            found = found._replace(reach=None)  # A grant to read a host is none to write a file.
        if alarm := self._alarm(hits, call, step):
            hits |= {alarm}
        return hits, implied(found, hits)

    def _alarm(self, hits: Hits, call: Call, step: Step | None) -> Hit | None:
        if not self._coding and (step or "common" not in self.settings.presets):
            return None
        found = self._assessor.of(call, step)
        if found.effect not in ALARMING or (
            not self._coding and self._assessor.is_alarming_by_name(call.tool)
        ):
            return None
        # What a wrapper starts has its own alarm, and secret files have their own rule.
        if step and step.inner and self._assessor.described(step).effect not in ALARMING:
            return None
        is_unnamed = step and (self._assessor.described(step).effect == "secret" or edits.only_records(step))
        if found.effect == "secret" and not is_unnamed:
            return None
        if step and any(
            m.broad_fit(call, COMMAND, s) == "broad" for m in self._silenced for s in step.with_inner()
        ):
            return None
        return self._by_effect.alarm(found.effect, found.critical, hits)

    def _hits_of(self, tool: str, call: Call, target: Target) -> Hits:
        """Those of `Read` or `Write` for this file."""
        path = target.forms[0] if target.forms else ""
        other = Call(tool, {"file_path": path}, call.variables["agent"], call.cwd, call.files, call.lifts)
        other.answers["targets",] = [target]
        plan = self._plan(tool)
        named = {self._own} if self._own_files.touched([target], call.files) else set()
        return plan.always | self._hits(plan, other, "", None) | named

    def _are_free(self, of_write: Sequence[Hits]) -> bool:
        """Whether `Write` to each of these files would run unasked."""
        return self._shell_may_edit and all(hits and all(map(_is_free, hits)) for hits in of_write)

    def _may_edit(self, of_write: Sequence[Hits], call: Call, step: Step) -> bool:
        if not self._are_free(of_write):
            return False
        if call.project and not host_guards.in_project(self._assessor.of(call, step).written, call):
            return False
        # Under a new name, a file would escape the user's rules on reading it.
        copied = step.targets if step.usage.name in ("cp", "mv") else ()
        if not all(h.matcher.preset or _is_free(h) for t in copied for h in self._hits_of("Read", call, t)):
            return False
        if self._assessor.described(step).effect != "read" or step.texts[:2] == ("sed", "-i"):
            return not step.assignments
        # Only what would run without its redirect.
        look = self._by_name.get("coding.look")
        return bool(look and not step.assignments and look.fit(call, COMMAND, replace(step, plain=True)))

    def _guarded(self, verdict: Verdict, hits: Hits, call: Call, step: Step | None) -> Verdict:
        """The verdict on one part, with its host's guards kept."""
        if call.project and (decider := self._by_name.get(verdict.entry)) and decider.preset:
            targets = [t for inner in step.with_inner() for t in inner.targets] if step else call.targets()
            verdict = host_guards.confined(verdict, targets or (), call, self._language)
        if verdict.grantable and verdict.action != "allow" and self._writes.are_guarded(call, step):
            verdict = replace(verdict, grantable=False)
        return host_guards.lifting(verdict, hits, call.lifts, self._language) if call.lifts else verdict

    def _hits(self, plan: _Plan, call: Call, argument: str, step: Step | None) -> Hits:
        if plan.names_effect:
            call.variables["effect"] = self.effect_of(call, step)
        matchers = {matcher for group in plan.groups for matcher in group.candidates(call, argument, step)}
        hits = [Hit(m, fit) for m in matchers if (fit := m.fit(call, argument, step))]
        for matcher in {
            m for group in plan.respelt for m in group.candidates(call, argument, step)
        } - matchers:
            # To a preset, a tool named `read` with no path is not Claude Code's `Read`.
            if (step or not matcher.preset or call.targets()) and (
                fit := matcher.broad_fit(call, argument, step)
            ):
                hits.append(Hit(matcher, fit, respelt=True))
        return frozenset(hits)

    def _make_plan(self, tool: str, server: str = "") -> _Plan:
        groups = self._index.groups(tool)
        always = frozenset([hit for group in groups for hit in group.always])
        respelt = self._index.respelt(tool) + (self._index.respelt(f"{server}.{tool}") if server else [])
        others = {hit for group in respelt for hit in group.always} - always
        always |= {Hit(hit.matcher, "broad", respelt=True) for hit in others}
        groups = [group for group in groups if group.conditional]
        known = {matcher for group in groups for matcher in group.conditional}
        respelt = [group for group in respelt if not known.issuperset(group.conditional)]
        arguments = sorted({COMMAND}.union(*(group.command_arguments for group in groups + respelt)))
        wanted = [group.names for group in groups + respelt if group.names is not None]
        names = sorted(self._own_files.names.union(*wanted)) if wanted else None
        names_effect = any(m.names_effect for group in groups + respelt for m in group.conditional)
        by_name = not (groups or respelt or tool in FILE_TOOLS)
        verdict = self._judge_part(always, Call(tool, {}, "", None, Files()), None)[1] if by_name else None
        usual = verdict if verdict and verdict.effect != "fetch" else None
        return _Plan(groups, respelt, always, arguments, names, names_effect, by_name, usual)

    def _make_decision(self, hits: Hits, tool: str) -> Verdict:
        return precedence.decide(hits, tool, self.settings, self._words["unclear"])


def _is_free(hit: Hit) -> bool:
    """Whether it allows, and neither counts nor reports."""
    entry = hit.matcher.entry
    return hit.matcher.action == "allow" and not (entry.budget or entry.notify or entry.chain)


def _has_unknowns(step: Step) -> bool:
    return not step.literal or any(not t.placed or t.search is UNLISTED for t in step.targets)


def _prefix_shows_all(step: Step) -> bool:
    """Whether a prefix grant may cover it. `uv run pytest` shows which program runs, but `nice` does not."""
    if step.stdin is not None:
        return False
    if not step.plain or step.usage.unsafe >= 0 or not step.texts or "/" in step.texts[0]:
        return False
    return not step.inner or (step.reach == 2 and step.texts[1] in ("run", "exec"))


def _matchers(
    source: PolicySettings, preset: str, base: Path, workspaces: Sequence[str]
) -> Iterator[Matcher]:
    entries: list[tuple[str, int, str, Entry, Sequence[str]]] = [
        *(("rules", RULES, rule.label, rule, rule.tools) for rule in source.rules),
        *(("tools", TOOLS, name, entry, [name]) for name, entry in source.tools.items()),
        *(("patterns", PATTERNS, name, entry, [name]) for name, entry in source.patterns.items()),
    ]
    for table, layer, name, entry, tools in entries:
        key = f"{preset}.{name}" if preset else f'{table}."{name}"'
        yield Matcher(
            key, entry, layer, presets.expanded(tools), preset=bool(preset), base=base, workspaces=workspaces
        )


def _unordered(entry: dict[str, Any]) -> dict[str, Any]:
    """Without what cannot change a verdict: examples, and the order of lists."""
    kept = {key: value for key, value in entry.items() if key not in ("match", "not_match")}
    return {key: sorted(value) if isinstance(value, tuple) else value for key, value in kept.items()}
