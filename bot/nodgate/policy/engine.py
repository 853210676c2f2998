"""Judges a call by the entries that match it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import metadata
from os.path import expanduser
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.effects import ALARMING, STRENGTH, Effect, risk_of
from nodgate.core.verdict import Part, Verdict
from nodgate.disk import Answer, normal
from nodgate.errors import FileFactsNeeded
from nodgate.policy import host_guards, launchers, lint, own, precedence, presets, secret_files
from nodgate.policy.assessment.assessor import Assessment, Assessor
from nodgate.policy.assessment.entries import OUTSIDE, SHELL_EDIT, UNKNOWN, EffectEntries
from nodgate.policy.assessment.places import Places
from nodgate.policy.call import COMMAND, PATH_ARGUMENTS, Call, strings
from nodgate.policy.effects import Effects, label_text
from nodgate.policy.entries import Entry, PolicySettings, condition, preset_settings
from nodgate.policy.files import Files
from nodgate.policy.index import Hits, Index, Plan
from nodgate.policy.paths import Paths, spellings
from nodgate.policy.rules import PATTERNS, RULES, TOOLS, Fit, Hit, Matcher
from nodgate.policy.shell import scripts
from nodgate.policy.shell.steps import Step
from nodgate.text import jsonvalue

_CACHED = 4096
_release = cache(partial(metadata.version, "nodgate"))
REASONS = {
    "en": {
        "own": "Names nodgate's own settings, state or deciding commands",
        "unclear": "nodgate cannot tell whether this rule applies, so it asks",
        "unlisted": "nodgate cannot list what this reads: a huge or unseen folder, or odd git or find usage",
        "download-and-run": "Runs code straight from a download",
        "unread": "Too long to parse, so nodgate cannot tell what it does",
        "reached": "File: {path}",
    },
    "zh": {
        "own": "涉及 nodgate 自身的配置、状态或审批命令",
        "unclear": "nodgate 无法判断此规则是否适用，因此请求审批",
        "unlisted": "nodgate 无法列出此调用会读取的文件：文件夹不可见或过大，或 git、find 命令不常见",
        "download-and-run": "直接运行下载的代码",
        "unread": "命令过长，未作解析，nodgate 无法判断其影响",
        "reached": "文件：{path}",
    },
}
_CODE_ARGUMENTS = ("cmd", "code", "script")
# Where one of these allows a call and nothing else matches, its effect needs no further look.
_SETTLED = {
    **dict.fromkeys(
        ("coding.read", "coding.look", "coding.bookkeeping", "coding.subagents"), Assessment("read")
    ),
    "coding.edit": Assessment("edit"),
}
_READ_ARGUMENTS = frozenset({COMMAND, *PATH_ARGUMENTS, *_CODE_ARGUMENTS})


class Policy:
    """Never changes, so any thread may use it."""

    def __init__(
        self, settings: PolicySettings, *, base: Path, own_paths: Sequence[Path] = (), language: str = "en"
    ) -> None:
        """`base` is what relative paths start from; `own_paths` are the service's config, state and token."""
        self.settings, self._language, self._words = settings, language, REASONS[language]
        self.workspaces = sorted(
            {s for path in settings.workspaces for s in spellings(base / expanduser(path))}
        )
        chosen = {name: preset_settings(name, language, settings.not_secret) for name in settings.presets}
        sources = {"": settings, **chosen}
        written = [
            m for name, source in sources.items() for m in _matchers(source, name, base, self.workspaces)
        ]
        self.matchers = [m for m in written if not (m.preset and m.name in settings.disable)]
        self._by_name = {matcher.name: matcher for matcher in self.matchers}
        self._restricted = {c.name for m in self.matchers if _restricts_commands(m) for c in m.commands}
        self._projects = tuple(f"{folder.rstrip('/')}/" for folder in self.workspaces) or ("",)
        self._coding = "coding" in settings.presets
        self._own_files = own.OwnFiles(own_paths, self._words["own"])
        self._index = Index(self.matchers, self._own_files.names)
        self._effects, places = Effects(settings.effects), Places(self.workspaces)
        self._secret_files = secret_files.SecretFiles(settings, base, self.workspaces)
        self._writes = host_guards.Writes(settings, places)
        self._assessor = Assessor(self._effects, places, self._secret_files, self._writes, self._coding)
        self._by_effect = EffectEntries(
            settings,
            self._index,
            self._by_name,
            self._assessor,
            places,
            self._own_files,
            self._words,
        )
        self._by_name[SHELL_EDIT] = self._by_effect.edit.matcher
        self._decide = lru_cache(_CACHED)(self._make_decision)
        self._usual = lru_cache(_CACHED)(self._make_usual)
        self.version = self._version(language)
        self.reads_time = any(m.rule.when and condition(m.rule.when).names_now for m in self.matchers)
        """Whether time alone can change a verdict."""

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
                "not_secret",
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
        return list(
            lint.warnings(self.settings, self.matchers, self._index, self.workspaces, self._by_effect.alarms)
        )

    def matchers_of(self, tool: str) -> list[Matcher]:
        """Every entry that could match a call of this tool."""
        return self._index.matchers_of(tool)

    def by_name(self, tool: str) -> Verdict:
        """The verdict when no rule on arguments matches."""
        return self._decide(self._index.plan(tool).always, tool)

    def effect_of(self, call: Call, step: Step | None) -> Effect:
        """As a condition sees it."""
        found = self._assessor.of(call, step)
        return "unknown" if found.effect in ("read", "edit") and found.reach is None else found.effect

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
        now: int | None = None,
        quick: bool = False,
        brief: bool = False,
    ) -> Verdict:
        """`file_facts` come from a caller that checks its own files. Raises FileFactsNeeded for more.

        A `guess` takes those files to hide nothing. It must never be what lets a call run.
        `lifts` is the host's guard that a yes would lift, and `project` where the host keeps its writes.
        With `quick`, raises disk.Slow in place of a file check that may take a while.
        With `brief`, an allowed call gets no effect, unless a preset might overrule the entries by it.
        """
        server = arguments.get("server") if tool in tool_names.RESOURCE_READERS else None
        plan = self._index.plan(tool, server[:256] if isinstance(server, str) else "")
        names_own = self._own_files.mentioned(arguments)
        by_name = not (names_own or lifts) and _READ_ARGUMENTS.isdisjoint(arguments)
        brief = brief and not (self.settings.presets or lifts)
        brief = brief and (not plan.by_name or self._decide(plan.always, tool).action == "allow")
        if plan.by_name and by_name and not secret_files.may_be_named(arguments):
            if brief:
                return replace(self._decide(plan.always, tool), assessed=False)
            usual = self._usual(plan.always, tool)
            # A folder, or an argument that holds code, changes only how far a grant would reach.
            fits = usual and (
                usual.action == "allow" or not (cwd or self._effects.runs_code(tool, arguments))
            )
            if usual and fits and not self._effects.of_tool(tool, arguments):
                return usual
            call = Call(tool, arguments, agent, cwd, Files())
            return self._judge_part(plan.always, call, None)[1]

        files = Files(
            plan.names,
            cwd if cwd and f"{normal(cwd)}/".startswith(self._projects) else "",
            None if not plan.checks_files and not project else {} if guess else file_facts,
            remote=lifts == host_guards.REMOTE,
            quick=quick,
        )
        call = Call(tool, arguments, agent, cwd, files, lifts, project, now)
        call.assessed = not brief
        verdict = self._judge(plan, call, names_own)
        if brief and verdict.action == "allow":
            verdict = replace(verdict, assessed=False)
        elif brief:
            call.assessed = True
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
        has_no_reason = verdict.action == "ask" and verdict.effect == "unknown" and not verdict.why
        if files.unlisted and (verdict.entry == UNKNOWN or has_no_reason):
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

    def _judge(self, plan: Plan, call: Call, names_own: bool) -> Verdict:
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
            always |= {self._own_files.hit}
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
        if any(
            inner.unread for steps in call.lines.values() for step in steps for inner in step.with_inner()
        ):
            verdict = replace(verdict, unread=True, why=self._words["unread"])
        return replace(verdict, effect=strongest.effect, does=strongest.does)

    def _judge_step(
        self, plan: Plan, always: Hits, call: Call, argument: str, step: Step, wrapper: Hits | None = None
    ) -> Iterator[tuple[Part, Verdict | None]]:
        """With a `wrapper`, its verdict speaks for the step too, unless a further rule restricts the step."""
        hits = self._hits(plan, call, argument, step)
        if own.decides(step, call.answers["deciding"]) or self._own_files.touched(step.targets, call.files):
            hits |= {self._own_files.hit}
        if wrapper is not None:
            hits = wrapper.union(hit for hit in hits if hit.matcher.restricts)
        if hits == wrapper and not self._by_effect.alarms.of(call, step, always | hits):
            effect = self.effect_of(call, step) if call.assessed else "unknown"
            yield Part("allow", "low", step.texts or None, effect=effect), None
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
        if not call.assessed:
            verdict = self._decide(hits, call.tool)
            return verdict.parts[0], verdict
        settled = _SETTLED.get(next(iter(hits)).matcher.name) if len(hits) == 1 and not call.lifts else None
        if settled and not (step and step.inner):
            found = settled
        else:
            hits, found = self._by_effect.applied(hits, call, step)
        verdict = self._decide(hits, call.tool)
        only_reads_outside = self._coding and found.effect == "fetch" and not (call.lifts or verdict.quorums)
        if only_reads_outside and verdict.action == "ask" and all(h.matcher.name == OUTSIDE for h in hits):
            verdict = replace(verdict, risk=risk_of("fetch"))
        verdict = self._guarded(verdict, hits, call, step, found.effect in ("read", "fetch"))
        if call.lifts and verdict.risk == "high" and found.effect not in ALARMING:
            found = Assessment("privilege")
        reach, shown, wider = (
            self._by_effect.reaches(found, hits, call, step)
            if verdict.action != "allow" and verdict.grantable
            else (None, "", ())
        )
        part = Part(verdict.action, verdict.risk, None, False, found.effect, reach, shown, wider)
        does = label_text(found.label or found.effect, self._language)
        return part, replace(verdict, parts=(part,), effect=found.effect, does=does)

    def _guarded(
        self, verdict: Verdict, hits: Hits, call: Call, step: Step | None, only_reads: bool
    ) -> Verdict:
        """The verdict on one part, with its host's guards kept."""
        if call.project and (decider := self._by_name.get(verdict.entry)) and decider.preset:
            targets = [t for inner in step.with_inner() for t in inner.targets] if step else call.targets()
            verdict = host_guards.confined(verdict, targets or (), call, self._language)
        may_grant = verdict.grantable and verdict.action != "allow"
        if may_grant and self._writes.are_guarded(call, step, only_reads):
            verdict = replace(verdict, grantable=False)
        return host_guards.lifting(verdict, hits, call.lifts, self._language) if call.lifts else verdict

    def _hits(self, plan: Plan, call: Call, argument: str, step: Step | None) -> Hits:
        if plan.names_effect:
            call.variables["effect"] = self.effect_of(call, step)
        hits = plan.hits(call, argument, step)
        if step and self._restricted:
            started = [(script, True) for script in scripts.run_by(step)]
            started += launchers.started_by(step, self._restricted, self._effects)
            fits: dict[Matcher, Fit] = {}
            for command, is_sure in started:
                for hit in plan.hits(call, argument, command):
                    if _restricts_commands(hit.matcher) and fits.get(hit.matcher) != "broad":
                        fits[hit.matcher] = "broad" if is_sure and hit.fit != "unknown" else "unknown"
            hits |= {Hit(matcher, fit, respelt=True) for matcher, fit in fits.items()}
        return self._by_effect.placed(hits, call, step)

    def _make_usual(self, always: Hits, tool: str) -> Verdict | None:
        """The verdict by its name alone, for a call with no folder and nothing to note in its arguments."""
        verdict = self._judge_part(always, Call(tool, {}, "", None, Files()), None)[1]
        # These two depend on the arguments: a host, or the name of a skill.
        return None if verdict.effect in ("fetch", "run") else verdict

    def _make_decision(self, hits: Hits, tool: str) -> Verdict:
        return precedence.decide(hits, tool, self.settings, self._words["unclear"])


def _restricts_commands(matcher: Matcher) -> bool:
    """A preset leaves scripts and launchers to the effects, which raise no alarm on a guess."""
    return bool(matcher.commands) and not (matcher.preset or matcher.lets_run)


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
