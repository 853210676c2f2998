"""Judges a call by the entries that match it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from importlib import metadata
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.verdict import Part, Verdict
from nodgate.disk import Answer, normal
from nodgate.errors import FileFactsNeeded
from nodgate.policy import host_guards, lint, own, precedence, secret_files
from nodgate.policy.call import COMMAND, FILE_TOOLS, PATH_ARGUMENTS, Call, strings
from nodgate.policy.entries import Entry, PolicySettings, preset_settings
from nodgate.policy.files import Files
from nodgate.policy.index import Group, Index
from nodgate.policy.paths import Paths, spellings
from nodgate.policy.rules import BUILT_IN, PATTERNS, RULES, TOOLS, Hit, Matcher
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
    verdict: Verdict | None
    """For a call without commands or paths, unless a rule reads arguments."""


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
        self.matchers = [
            matcher
            for preset, source in sources.items()
            for matcher in _matchers(source, preset, base, self.workspaces)
            if not (preset and matcher.name in settings.disable)
        ]
        self._by_name = {matcher.name: matcher for matcher in self.matchers}
        self._projects = tuple(f"{folder.rstrip('/')}/" for folder in self.workspaces) or ("",)
        self._index = Index(self.matchers)
        self._secret_files = secret_files.SecretFiles(settings, base, self.workspaces)
        self._writes = host_guards.Writes(settings.disable)
        self._own_files = own.OwnFiles(own_paths)
        self._own_names = sorted(self._own_files.names)
        critical = Entry(risk_level="critical", why=self._words["own"])
        self._own = Hit(Matcher(OWN_ENTRY, critical, BUILT_IN, ()), "exact")
        self._plan = lru_cache(_CACHED)(self._make_plan)
        self._decide = lru_cache(_CACHED)(self._make_decision)
        self.version = self._version(language)

    def _version(self, language: str) -> str:
        # With `enabled` and `level`, so that an approval that rested on either is judged anew when consumed.
        general = self.settings.model_dump(
            include={"default_policy", "timeout", "on_timeout", "chains", "enabled", "level"}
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
        if plan.verdict and by_name and not secret_files.may_be_named(arguments):
            return plan.verdict

        files = Files(
            plan.names or self._own_names,
            cwd if cwd and f"{normal(cwd)}/".startswith(self._projects) else "",
            None if plan.names is None and not project else {} if guess else file_facts,
            remote=lifts == host_guards.REMOTE,
        )
        call = Call(tool, arguments, agent, cwd, files, lifts, project)
        verdict = self._judge(plan, call, names_own)
        if files.unanswered and not guess:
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
            return self._guarded(always | self._hits(plan, call, "", None), call, None)

        parts: list[Part] = []
        verdicts: dict[int, Verdict] = {}
        for argument, steps in call.lines.items():
            call.answers["deciding"] = own.mentions_deciding(strings(arguments[argument]))
            judged: dict[Step, tuple[Part, ...]] = {}
            for step in steps:
                if step not in judged:
                    found = list(self._judge_step(plan, always, call, argument, step))
                    judged[step] = tuple(part for part, _ in found)
                    verdicts |= {id(verdict): verdict for _, verdict in found if verdict}
                parts += judged[step]
        return precedence.strictest(list(verdicts.values()), tuple(parts), self.settings.timeout)

    def _judge_step(
        self, plan: _Plan, always: Hits, call: Call, argument: str, step: Step, wrapper: Hits | None = None
    ) -> Iterator[tuple[Part, Verdict | None]]:
        """With a `wrapper`, its verdict speaks for the step too, unless a further rule restricts the step."""
        hits = self._hits(plan, call, argument, step)
        if own.decides(step, call.answers["deciding"]) or self._own_files.touched(step.targets, call.files):
            hits |= {self._own}
        if wrapper is not None:
            hits = wrapper.union(hit for hit in hits if hit.matcher.restricts)
        if hits == wrapper:
            yield Part("allow", "low", step.texts or None), None
        else:
            verdict = self._guarded(always | hits, call, step)
            by_path = any(hit.matcher.rule.paths and hit.matcher.restricts for hit in hits)
            plain = wrapper is None and not by_path and _prefix_shows_all(step)
            yield Part(verdict.action, verdict.risk, step.texts or None, plain), verdict
        if step.inner:
            # A rule for `timeout` alone says nothing of what it starts. One for `uv run pytest` does.
            spelled = [h.matcher.spelled_out(step) for h in hits if h.fit == "exact" and h.matcher.commands]
            speaks = wrapper is not None or not spelled or max(spelled) > step.reach
            for inner in step.inner:
                yield from self._judge_step(plan, always, call, argument, inner, hits if speaks else None)

    def _guarded(self, hits: Hits, call: Call, step: Step | None) -> Verdict:
        """The verdict on one part, with its host's guards kept."""
        verdict = self._decide(hits, call.tool)
        if call.project and (decider := self._by_name.get(verdict.entry)) and decider.preset:
            targets = [t for inner in step.with_inner() for t in inner.targets] if step else call.targets()
            verdict = host_guards.confined(verdict, targets or (), call, self._language)
        if verdict.grantable and verdict.action != "allow" and self._writes.are_guarded(call, step):
            verdict = replace(verdict, grantable=False)
        return host_guards.lifting(verdict, hits, call.lifts, self._language) if call.lifts else verdict

    def _hits(self, plan: _Plan, call: Call, argument: str, step: Step | None) -> Hits:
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
        verdict = None if groups or respelt or tool in FILE_TOOLS else self._decide(always, tool)
        return _Plan(groups, respelt, always, arguments, names, verdict)

    def _make_decision(self, hits: Hits, tool: str) -> Verdict:
        return precedence.decide(hits, tool, self.settings, self._words["unclear"])


def _prefix_shows_all(step: Step) -> bool:
    """Whether a prefix grant may cover it. `uv run pytest` shows which program runs, but `nice` does not."""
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
        yield Matcher(key, entry, layer, tools, preset=bool(preset), base=base, workspaces=workspaces)


def _unordered(entry: dict[str, Any]) -> dict[str, Any]:
    """Without what cannot change a verdict: examples, and the order of lists."""
    kept = {key: value for key, value in entry.items() if key not in ("match", "not_match")}
    return {key: sorted(value) if isinstance(value, tuple) else value for key, value in kept.items()}
