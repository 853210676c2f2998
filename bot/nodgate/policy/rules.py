"""An entry made ready for matching."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from nodgate.core.once import Once
from nodgate.core.verdict import Action
from nodgate.disk import BY_CONTENT
from nodgate.disk.names import fold
from nodgate.policy.call import COMMAND, LISTERS, Call
from nodgate.policy.commands import CommandPattern
from nodgate.policy.entries import Entry, PresetRule, Rule, command_pattern, condition
from nodgate.policy.files import Target
from nodgate.policy.paths import Paths
from nodgate.policy.shell.steps import Step

RULES, TOOLS, PATTERNS, BUILT_IN = range(4)

ACTIONS: dict[str | None, Action] = {
    "auto_approve": "allow",
    "require_approval": "ask",
    "always_deny": "deny",
}

_STAYS_HERE = re.compile(r"(?!/|.*(?:\.\.|:/))[\w./:-]+")
_SILENT = (
    "wc",
    "file",
    "md5sum",
    "sha1sum",
    "sha256sum",
    "echo",
    "printf",
    "touch",
    "mkdir",
    "mv",
    "rm",
    "chmod",
)
_EDITOR_VERBS = ("view", "create", "str_replace", "insert", "undo_edit")

Fit = Literal["exact", "broad", "unknown"]
"""A broad match is enough to restrict, but only an exact one lets anything run."""


class Hit(NamedTuple):
    matcher: "Matcher"
    fit: Fit
    respelt: bool = False
    """Whether the entry is for another spelling of the tool's name, or for another shell tool."""


class Matcher:
    def __init__(
        self,
        name: str,
        entry: Entry,
        layer: int,
        tools: Sequence[str],
        *,
        preset: bool = False,
        base: Path = Path(),
        workspaces: Sequence[str] = (),
    ) -> None:
        self.name, self.entry, self.layer, self.tools, self.preset = name, entry, layer, tools, preset
        self.action: Action | None = ACTIONS.get(entry.policy) or (
            "ask" if entry.always_asks else "level" if entry.risk_level else None
        )
        self.lets_run = entry.lets_run
        self.restricts = self.action != "allow"
        self._loosens = (
            self.lets_run
            or entry.risk_level in ("low", "medium")
            or entry.allow_grants
            or entry.on_timeout == "approve"
        )
        rule = self.rule = entry if isinstance(entry, Rule) else _NO_CONDITIONS
        self.commands = [command_pattern(text) for text in rule.commands]
        if not (preset or self.lets_run):
            self.commands += [script for pattern in self.commands for script in pattern.scripts()]
        self.command_argument = rule.argument[0] if rule.argument and rule.commands else COMMAND
        self.path_arguments = () if rule.commands else rule.argument
        self.conditional = bool(rule.commands or rule.paths or rule.when or rule.mentions)
        self._when = condition(rule.when) if rule.when else None
        self.names_lifts = bool(self._when and self._when.names_lifts)
        self.names_effect = bool(self._when and self._when.names_effect)
        self.reads_lines = rule.argument in ((), (COMMAND,)) and bool(
            rule.commands or rule.paths or rule.mentions or f"args.{COMMAND}" in (rule.when or "")
        )
        """Whether its conditions mean the same for any shell tool."""
        self._inspect = rule.inspect if isinstance(rule, PresetRule) else None
        self._environment = rule.environment if isinstance(rule, PresetRule) else ()
        self._place = (base, workspaces)
        self._by_program: dict[str, list[CommandPattern]] = {}
        for pattern in self.commands:
            self._by_program.setdefault(pattern.name, []).append(pattern)

    @Once
    def narrow_paths(self) -> Paths:
        return Paths(self.rule.paths, *self._place, broad=False)

    @Once
    def broad_paths(self) -> Paths:
        return Paths(self.rule.paths, *self._place, broad=True)

    @Once
    def guarded_names(self) -> set[str]:
        """What to look for among the files that a search passes through."""
        if not (self.rule.paths and self.rule.recursive):
            return set()
        if self._inspect == "secrets":
            return {BY_CONTENT}
        guards = (self.restricts and self.broad_paths.include, self._loosens and self.narrow_paths.exclude)
        return {name for globs in guards if globs for name in globs.names()}

    def fit(self, call: Call, argument: str, step: Step | None) -> Fit | None:
        """How the rule matches one command of the call, which came in `argument`, or else the whole call."""
        if self._loosens and self._covers(call, argument, step):
            return "exact"
        return self.broad_fit(call, argument, step) if self.restricts else None

    def broad_fit(self, call: Call, argument: str, step: Step | None) -> Fit | None:
        if self.commands and argument != self.command_argument and self.command_argument in call.lines:
            return None
        answer: bool | None = True
        for test in (self._command_occurs, self._path_touched, self._holds):
            found = test(call, argument, step)
            if found is False:
                return None
            answer = answer and found
        return "unknown" if answer is None else "broad"

    def spelled_out(self, step: Step) -> int:
        """The most words of the step that one of the rule's commands allows."""
        patterns = self._by_program.get(step.usage.name or "", ())
        if step.assignments and step.simple and not step.redirects and self._takes(step.assignments):
            step = replace(step, plain=True)
        return max((pattern.covered(step, bool(self.rule.paths)) for pattern in patterns), default=0)

    def _takes(self, assignments: Sequence[tuple[str, str]]) -> bool:
        return all(name in self._environment and _STAYS_HERE.fullmatch(value) for name, value in assignments)

    def _covers(self, call: Call, argument: str, step: Step | None) -> bool:
        targets: Sequence[Target] | None
        if self.commands:
            if not step or argument != self.command_argument or not self.spelled_out(step):
                return False
            targets = [target for inner in step.with_inner() for target in inner.targets]
        else:
            # A path beside a shell line says nothing of what it does. An editor's "view" is no shell line.
            verb = not step or call.arguments[argument] in _EDITOR_VERBS
            targets = call.targets(self.path_arguments) if verb and self.rule.paths else None
        if self.rule.paths and (
            targets is None or not self.narrow_paths.cover(targets, call.files, self.rule.recursive)
        ):
            return False
        when = self._when
        return self._mentioned(call) and (
            not when or bool(self._once(call, "when", lambda: when.holds(call.arguments, **call.variables)))
        )

    def _command_occurs(self, call: Call, argument: str, step: Step | None) -> bool | None:
        if not self.commands:
            return True
        if not step or argument != self.command_argument:
            return None
        if step.unread and self.action == "deny":
            return any(pattern.may_occur_in(step.unread) for pattern in self.commands) or None
        name = step.usage.name
        patterns = self.commands if name is None else self._by_program.get(name, ())
        answers = {pattern.occurs(step, call.programs) for pattern in patterns}
        return True if True in answers else None if None in answers else False

    def _path_touched(self, call: Call, argument: str, step: Step | None) -> bool | None:
        if not self.rule.paths:
            return True

        def touch(targets: Sequence[Target]) -> bool | None:
            return self.broad_paths.touch(targets, call.files, self.rule.recursive, self._inspect)

        # Presets guard what is in certain files. That one exists is no secret.
        guards_content = self.preset and self.broad_paths.include
        if guards_content and call.tool in LISTERS:
            return False
        named = call.targets(self.path_arguments)
        answer = self._once(call, "paths", lambda: touch(named)) if named else None
        if not step or self.path_arguments or answer:
            return answer
        if step.unread and self.action == "deny":
            names = (include := self.broad_paths.include) and include.keys
            return not names or any(name in step.unread or name in fold(call.cwd) for name in names) or None
        is_silent = step.only_names or (self._inspect == "secrets" and _prints_no_file(step))
        in_words = False if guards_content and is_silent else touch(step.targets)
        if in_words is False and (step.usage.name is None or (named and answer is None)):
            return None
        return in_words

    def _mentioned(self, call: Call) -> bool:
        mentions = self.rule.mentions
        return not mentions or bool(
            self._once(call, "mentions", lambda: any(m in call.text for m in mentions))
        )

    def _holds(self, call: Call, argument: str, step: Step | None) -> bool | None:
        when = self._when
        if not self._mentioned(call):
            return False
        if not when:
            return True
        return self._once(call, "any form", lambda: when.holds_in_any_form(call.arguments, **call.variables))

    def _once(self, call: Call, what: str, work: Callable[[], bool | None]) -> bool | None:
        key = (self, what, self.names_effect and call.variables["effect"])
        if key not in call.answers:
            call.answers[key] = work()
        answer: bool | None = call.answers[key]
        return answer


def _prints_no_file(step: Step) -> bool:
    name = step.usage.name
    return name in _SILENT or (name == "sed" and step.texts[1:2] == ("-i",))


_NO_CONDITIONS = Rule.model_construct()
