"""Finds the few entries that could match, so that a verdict costs the same however many there are."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from nodgate.core.once import Once
from nodgate.policy.call import COMMAND, Call
from nodgate.policy.commands import subcommands
from nodgate.policy.files import WILD
from nodgate.policy.paths import keys_of
from nodgate.policy.rules import TOOLS, Hit, Matcher
from nodgate.policy.shell.steps import Step


class Group:
    """The entries for one tool name or pattern."""

    def __init__(self) -> None:
        self.always: list[Hit] = []
        self.conditional: list[Matcher] = []
        self.command_arguments: set[str] = set()
        self._others: list[Matcher] = []
        self._with_commands: list[Matcher] = []
        self._with_paths: list[Matcher] = []
        self._by_program: dict[str, list[Matcher]] = {}
        self._by_words: dict[tuple[str, ...], list[Matcher]] = {}
        self._by_name: dict[str, list[Matcher]] = {}

    @Once
    def names(self) -> set[str] | None:
        """What its rules look for in a search. None if none of them cares for files."""
        looking = [matcher for matcher in self.conditional if matcher.commands or matcher.rule.paths]
        return {name for matcher in looking for name in matcher.guarded_names()} if looking else None

    def add(self, matcher: Matcher) -> None:
        if not matcher.conditional:
            self.always.append(Hit(matcher, "exact"))
            return
        self.conditional.append(matcher)
        self.command_arguments.add(matcher.command_argument)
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
        """Some may come twice."""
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
    return include.keys() if include else None


class Index:
    def __init__(self, matchers: Iterable[Matcher]) -> None:
        self._exact: dict[str, Group] = {}
        # Patterns are filed under their literal start or end. Those that only restrict ignore case.
        self._patterns: dict[tuple[int, str], dict[tuple[str, bool], Group]] = {}
        for matcher in matchers:
            for tool in matcher.tools:
                if matcher.layer == TOOLS or not WILD.search(tool):
                    group = self._exact.setdefault(tool, Group())
                else:
                    start, *_, end = re.split(r"[*?\[\]]", tool.lower())
                    place = (len(start), start) if len(start) >= len(end) else (-len(end), end)
                    filed = self._patterns.setdefault(place, {})
                    group = filed.setdefault((tool, not matcher.lets_run), Group())
                group.add(matcher)
        self._lengths = {length for length, _ in self._patterns}

    def groups(self, tool: str) -> list[Group]:
        found, lower = [self._exact[tool]] if tool in self._exact else [], tool.lower()
        for length in self._lengths:
            filed = self._patterns.get((length, lower[:length] if length >= 0 else lower[length:]), {})
            for (pattern, any_case), group in filed.items():
                if fnmatchcase(lower, pattern.lower()) if any_case else fnmatchcase(tool, pattern):
                    found.append(group)
        return found
