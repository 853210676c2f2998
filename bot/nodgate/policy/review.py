"""Looks over a policy: examples that fail, entries that can never decide, and each tool's verdict."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from nodgate.core import tool_names
from nodgate.core.request_fields import Risk
from nodgate.core.verdict import Action
from nodgate.policy import precedence
from nodgate.policy.call import Call
from nodgate.policy.entries import Rule
from nodgate.policy.files import WILD, Files
from nodgate.policy.paths import WORKSPACE
from nodgate.policy.rules import RULES, TOOLS, Hit, Matcher
from nodgate.policy.shell.steps import Step

if TYPE_CHECKING:
    from nodgate.policy.engine import Policy

POLICY_NAMES: dict[Action, str] = {
    "allow": "auto_approve",
    "level": "by_level",
    "ask": "require_approval",
    "deny": "always_deny",
}


class ToolPolicy(Struct, frozen=True):
    tool: str
    """A name or a pattern."""
    policy: str
    risk: Risk
    entry: str
    rules: tuple[str, ...]
    """Those that may decide otherwise, by the arguments."""


def tool_policies(policy: "Policy", more: Iterable[str] = ()) -> list[ToolPolicy]:
    """Each tool that the policy names, and any `more`, with its risk and policy. The last is `*`."""
    named = {tool for matcher in policy.matchers for tool in matcher.tools}
    # A chain that no entry refers to is there for the tool of its name.
    named |= policy.settings.chains.keys() - {matcher.entry.chain for matcher in policy.matchers}
    rows = []
    for tool in [*sorted({*named, *more} - {"*"}, key=str.lower), "*"]:
        verdict = policy.by_name(tool)
        rules = tuple(matcher.name for matcher in policy.matchers_of(tool) if matcher.conditional)
        rows.append(ToolPolicy(tool, POLICY_NAMES[verdict.action], verdict.risk, verdict.entry, rules))
    return rows


def _example_call(policy: "Policy", matcher: Matcher, example: str | dict[str, Any]) -> Call:
    """Text is a command or a path, and a table is the arguments. It runs in the first workspace."""
    workspace = policy.workspaces[0] if policy.workspaces else os.path.abspath(os.sep)
    if isinstance(example, str):
        name = matcher.command_argument if matcher.commands else (*matcher.path_arguments, "path")[0]
        example = {name: example.replace(WORKSPACE, workspace)}
    call = Call(matcher.tools[0], example, "default", workspace, Files(sorted(matcher.guarded_names())))
    call.read_commands(matcher.command_argument)
    return call


def _matches(matcher: Matcher, call: Call) -> bool:
    argument = matcher.command_argument
    line = call.lines.get(argument, [])
    steps = line if matcher.lets_run else [inner for step in line for inner in step.with_inner()]
    fits = {matcher.fit(call, argument, step) for step in steps} or {matcher.fit(call, "", None)}
    return fits == {"exact"} if matcher.lets_run else bool(fits & {"exact", "broad"})


def failed_examples(policy: "Policy", rule: Rule) -> Iterator[str]:
    for field, examples in (("match", rule.match), ("not_match", rule.not_match)):
        for number, example in enumerate(examples, 1):
            matcher = next(matcher for matcher in policy.matchers if matcher.entry is rule)
            if (matches := _matches(matcher, _example_call(policy, matcher, example))) != (field == "match"):
                shown = f'"{example}"' if isinstance(example, str) else "this example"
                verb = "matches" if matches else "does not match"
                yield f"{field}[{number}]: the rule {verb} {shown}; correct the rule or the example"


def warnings(policy: "Policy") -> Iterator[str]:
    for matcher in policy.matchers:
        if not matcher.preset and (reason := _never_decides(policy, matcher)):
            yield f"security.approval.{matcher.name}: {reason}"
        if not matcher.preset:
            yield from (f"security.approval.{matcher.name}: {reason}" for reason in _never_sent(matcher))
    if not policy.workspaces and any(WORKSPACE in path for m in policy.matchers for path in m.rule.paths):
        yield (
            "security.approval.workspaces: is empty, so every file counts as outside them; "
            'add the folders of your projects, such as ["~/code"]'
        )
    for name, entry in policy.settings.tools.items():
        hidden = [m for m in policy.matchers_of(name) if m.preset and m.action == "allow"]
        if hidden and not (entry.policy or entry.risk_level or entry.chain):
            yield (
                f'security.approval.tools."{name}": sets no policy, yet keeps {hidden[0].name} from allowing '
                "anything, since a preset's allow yields to any entry of yours"
            )


def _never_sent(matcher: Matcher) -> Iterator[str]:
    """Names that hooks never send, where nothing else is tried in their place."""
    names = [tool for tool in matcher.tools if matcher.lets_run and tool_names.dotted(tool) == tool]
    names += re.findall(r"""\btool\b[^&|]*?["'](mcp_[^"']*)""", matcher.rule.when or "")
    for name in names:
        if name.startswith("mcp_"):
            yield f'hooks and the relay name an MCP tool "server.tool", never "{name}"; write it so'


def _never_decides(policy: "Policy", matcher: Matcher) -> str | None:
    if not matcher.entry.model_fields_set - {"name", "tools", "commands", "paths", "when", "argument", "why"}:
        return "says nothing; add a policy or a risk_level"
    if matcher.action in (None, "deny"):
        return None
    winners = set()
    for command in matcher.rule.commands or [None]:
        call = _example_call(policy, matcher, command or {})
        step = call.lines[matcher.command_argument][-1] if command else None
        for tool in matcher.tools:
            rivals = (m for m in policy.rivals(tool, call, step) if _shadows(m, matcher, call, step))
            hits = {Hit(m, "exact") for m in (matcher, *rivals) if _applies_throughout(m, matcher, tool)}
            verdict = precedence.decide(hits, tool, policy.settings, "")
            if verdict.entry == matcher.name or verdict.action == matcher.action:
                return None
            winners.add(verdict.entry)
    remedy = "remove one of them"
    if preset := next((m.name for m in policy.matchers if m.preset and m.name in winners), None):
        remedy = f'add "{preset}" to disable, or remove it'
    return f"can never decide, since {' and '.join(sorted(winners))} always overrides it; {remedy}"


def _applies_throughout(rival: Matcher, matcher: Matcher, tool: str) -> bool:
    """A pattern is tried as if it were a name, which only a rival with nothing but stars surely covers."""
    if rival is matcher or matcher.layer == TOOLS or not WILD.search(tool):
        return True
    return rival.layer != TOOLS and not any("?" in name or "[" in name for name in rival.tools)


def _shadows(rival: Matcher, matcher: Matcher, call: Call, step: Step | None) -> bool:
    """Whether the rival matches whenever the matcher does, with this one of its commands."""
    theirs, ours = rival.rule, matcher.rule
    if not rival.conditional:
        return True
    if matcher.layer != RULES or not rival.restricts or theirs.mentions or theirs.argument != ours.argument:
        return False
    if theirs.when not in (None, ours.when) or (theirs.paths and set(theirs.paths) != set(ours.paths)):
        return False
    return not theirs.commands or any(step and p.occurs(step, call.programs) for p in rival.commands)
