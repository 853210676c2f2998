"""Finds the few entries that could match, so that a verdict costs the same however many there are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from nodgate.core import tool_names
from nodgate.core.once import Once
from nodgate.policy import presets, tool_patterns
from nodgate.policy.call import COMMAND, FILE_TOOLS, Call
from nodgate.policy.commands import subcommands
from nodgate.policy.files import WILD
from nodgate.policy.paths import keys_of
from nodgate.policy.rules import TOOLS, Hit, Matcher
from nodgate.policy.shell.steps import Step

Hits = frozenset[Hit]


class Group:
    """The entries for one tool name or pattern."""

    def __init__(self) -> None:
        self.always: list[Hit] = []
        self.conditional: list[Matcher] = []
        self.command_arguments: set[str] = set()

    @Once
    def names(self) -> set[str] | None:
        """What its rules look for in a search. None if none of them cares for files."""
        checking = [matcher for matcher in self.conditional if matcher.commands or matcher.rule.paths]
        return {name for matcher in checking for name in matcher.guarded_names} if checking else None

    def add(self, matcher: Matcher) -> None:
        if not matcher.conditional:
            self.always.append(Hit(matcher, "exact"))
            return
        self.conditional.append(matcher)
        self.command_arguments.add(matcher.command_argument)

    @Once
    def _filed(self) -> "_Filed":
        """On first use, since a preset has a group for every host's tools, and few are ever called."""
        return _Filed(self.conditional)

    def candidates(self, call: Call, argument: str, step: Step | None) -> Iterator[Matcher]:
        """Some may come twice."""
        return self._filed.candidates(call, argument, step)


class _Filed:
    """Entries with conditions, under the programs and the file names that they are about."""

    def __init__(self, matchers: Iterable[Matcher]) -> None:
        self._others: list[Matcher] = []
        self._with_commands: list[Matcher] = []
        self._with_paths: list[Matcher] = []
        self._by_program: dict[str, list[Matcher]] = {}
        self._by_words: dict[tuple[str, ...], list[Matcher]] = {}
        self._by_name: dict[str, list[Matcher]] = {}
        for matcher in matchers:
            self._add(matcher)

    def _add(self, matcher: Matcher) -> None:
        if matcher.commands and matcher.command_argument == COMMAND:
            self._with_commands += [matcher] if matcher.restricts else []
            for pattern in matcher.commands:
                key = (pattern.name, pattern.subcommand) if pattern.subcommand else (pattern.name,)
                self._by_words.setdefault(key, []).append(matcher)
                self._by_program.setdefault(pattern.name, []).append(matcher)
        elif matcher.rule.paths and not matcher.rule.argument and (names := _names(matcher)):
            self._with_paths.append(matcher)
            for name in names:
                self._by_name.setdefault(name, []).append(matcher)
        else:
            self._others.append(matcher)

    def candidates(self, call: Call, argument: str, step: Step | None) -> Iterator[Matcher]:
        yield from self._others
        name = step.usage.name if step and argument == COMMAND else None
        if not step or name is None:
            yield from self._with_commands
        elif name in self._by_program:
            yield from self._by_words.get((name,), ())
            for word in subcommands(step):
                yield from self._by_program[name] if word is None else self._by_words.get((name, word), ())
        if self._with_paths:
            named, in_words = call.path_keys, keys_of(step.targets if step else ())
            if named is None or in_words is None or (step.usage.name is None if step else not named):
                yield from self._with_paths
            else:
                for key in self._by_name.keys() & named | self._by_name.keys() & in_words:
                    yield from self._by_name[key]


def _names(matcher: Matcher) -> set[str] | None:
    include = (matcher.broad_paths if matcher.restricts else matcher.narrow_paths).include
    return include.keys if include else None


class _Patterns:
    """Filed under their literal start or end."""

    def __init__(self) -> None:
        self._filed: dict[tuple[int, str], dict[str, Group]] = {}
        self._lengths: set[int] = set()

    def add(self, pattern: str, matcher: Matcher) -> None:
        pieces = re.split(r"[*?\[\]]", pattern)
        start, end = pieces[0], pieces[-1]
        place = (len(start), start) if len(start) >= len(end) else (-len(end), end)
        self._filed.setdefault(place, {}).setdefault(pattern, Group()).add(matcher)
        self._lengths.add(place[0])

    def matching(self, name: str) -> Iterator[tuple[str, Group]]:
        for length in self._lengths:
            filed = self._filed.get((length, name[:length] if length >= 0 else name[length:]), {})
            yield from (found for found in filed.items() if fnmatchcase(name, found[0]))


class Plan(NamedTuple):
    """All that follows from a tool's name."""

    groups: list[Group]
    respelt: list[Group]
    """Those that restrict the tool under another name."""
    always: Hits
    command_arguments: list[str]
    names: list[str]
    """What to look for in a search."""
    checks_files: bool
    """Whether some rule cares for the caller's files."""
    names_effect: bool
    by_name: bool
    """Whether no rule reads its arguments."""

    def hits(self, call: Call, argument: str, step: Step | None) -> Hits:
        """Of the entries with conditions."""
        matchers = {matcher for group in self.groups for matcher in group.candidates(call, argument, step)}
        hits = [Hit(m, fit) for m in matchers if (fit := m.fit(call, argument, step))]
        for matcher in {m for g in self.respelt for m in g.candidates(call, argument, step)} - matchers:
            # To a preset, a tool named `read` with no path is not Claude Code's `Read`.
            if (step or not matcher.preset or call.targets()) and (
                fit := matcher.broad_fit(call, argument, step)
            ):
                hits.append(Hit(matcher, fit, respelt=True))
        for alias in step.aliases if step else ():
            others = {m for g in self.groups + self.respelt for m in g.candidates(call, argument, alias)}
            restricting = (m for m in others - {hit.matcher for hit in hits} if m.commands and m.restricts)
            hits += [Hit(m, fit, True) for m in restricting if (fit := m.broad_fit(call, argument, alias))]
        return frozenset(hits)


class Index:
    def __init__(self, matchers: Iterable[Matcher], own_names: set[str]) -> None:
        """Every search is checked for `own_names`."""
        self._own_names = own_names
        self.plan = lru_cache(4096)(self._make_plan)
        self._exact: defaultdict[str, Group] = defaultdict(Group)
        self._patterns = _Patterns()
        # Entries that let nothing run are filed again, for the other spellings of their tools.
        self._folded: defaultdict[str, Group] = defaultdict(Group)
        self._folded_patterns = _Patterns()
        self._any_shell = Group()
        self._any_file_tool: defaultdict[str, Group] = defaultdict(Group)
        for matcher in matchers:
            for tool in {*matcher.tools, *map(tool_names.dotted, matcher.tools)}:
                if matcher.layer == TOOLS or not WILD.search(tool):
                    self._exact[tool].add(matcher)
                else:
                    self._patterns.add(tool, matcher)
            if not matcher.lets_run:
                self._add_folded(matcher)

    def _add_folded(self, matcher: Matcher) -> None:
        for tool in matcher.tools:
            forms = tool_patterns.forms(tool)
            if any(map(WILD.search, forms)):
                for form in forms:
                    self._folded_patterns.add(form, matcher)
            else:
                self._folded[tool_names.folded(tool)].add(matcher)
        if matcher.reads_lines and any(
            fnmatchcase("bash", tool.lower()) or (tool_names.is_shell(tool) and not WILD.search(tool))
            for tool in matcher.tools
        ):
            self._any_shell.add(matcher)
        if matcher.rule.paths and not (matcher.preset or matcher.rule.argument or matcher.commands):
            for kind in filter(None, {presets.tool_kind(tool) for tool in matcher.tools if "." not in tool}):
                self._any_file_tool[kind].add(matcher)

    def _make_plan(self, tool: str, server: str = "") -> Plan:
        groups = self.groups(tool)
        always = frozenset([hit for group in groups for hit in group.always])
        respelt = self.respelt(tool) + (self.respelt(f"{server}.{tool}") if server else [])
        others = {hit for group in respelt for hit in group.always} - always
        always |= {Hit(hit.matcher, "broad", respelt=True) for hit in others}
        groups = [group for group in groups if group.conditional]
        known = {matcher for group in groups for matcher in group.conditional}
        respelt = [group for group in respelt if not known.issuperset(group.conditional)]
        arguments = sorted({COMMAND}.union(*(group.command_arguments for group in groups + respelt)))
        wanted = [group.names for group in groups + respelt if group.names is not None]
        names_effect = any(m.names_effect for group in groups + respelt for m in group.conditional)
        by_name = not (groups or respelt or tool in FILE_TOOLS)
        names = sorted(self._own_names.union(*wanted))
        return Plan(groups, respelt, always, arguments, names, bool(wanted), names_effect, by_name)

    def groups(self, tool: str) -> list[Group]:
        """Those written for this very name."""
        found = [self._exact[tool]] if tool in self._exact else []
        return found + [group for _, group in self._patterns.matching(tool)]

    def respelt(self, tool: str) -> list[Group]:
        """Those that restrict it under any name."""
        name = tool_names.folded(tool)
        # `Monitor` is `Bash` in the background.
        names = [name, "bash"] if name == "monitor" else [name]
        found = [self._folded[name] for name in names if name in self._folded]
        for form in tool_patterns.forms(tool):
            found += (group for _, group in self._folded_patterns.matching(form))
            for other in tool_patterns.misread(form):
                # Only a pattern that names a server shows where that name ends: `*.delete` does not.
                matching = self._folded_patterns.matching(other)
                found += (group for pattern, group in matching if not WILD.match(pattern))
        if self._any_file_tool and (kind := presets.tool_kind(tool) or "") in self._any_file_tool:
            found.append(self._any_file_tool[kind])
        return list(dict.fromkeys(found + [self._any_shell] * tool_names.is_shell(tool)))

    def matchers_of(self, tool: str) -> list[Matcher]:
        """Every entry that could match a call of this tool."""
        groups = self.groups(tool) + self.respelt(tool)
        found = {m for group in groups for m in (*group.conditional, *(hit.matcher for hit in group.always))}
        return sorted(found, key=lambda matcher: matcher.name)
