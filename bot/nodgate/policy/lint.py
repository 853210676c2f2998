"""Warnings about a policy, such as entries that can never decide."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from nodgate.core import tool_names
from nodgate.policy import precedence, presets
from nodgate.policy.assessment.alarms import Alarms
from nodgate.policy.call import COMMAND, Call
from nodgate.policy.entries import PolicySettings
from nodgate.policy.files import WILD, Files
from nodgate.policy.index import Index
from nodgate.policy.paths import WORKSPACE
from nodgate.policy.rules import RULES, TOOLS, Hit, Matcher
from nodgate.policy.shell.steps import Step


def example_call(workspaces: Sequence[str], matcher: Matcher, example: str | dict[str, Any]) -> Call:
    """Text is a command or a path, and a table is the arguments. It runs in the first workspace."""
    workspace = workspaces[0] if workspaces else os.path.abspath(os.sep)
    if isinstance(example, str):
        name = matcher.command_argument if matcher.commands else (*matcher.path_arguments, "path")[0]
        example = {name: example.replace(WORKSPACE, workspace)}
    call = Call(matcher.tools[0], example, "default", workspace, Files(sorted(matcher.guarded_names)))
    call.read_commands(matcher.command_argument)
    return call


def warnings(
    settings: PolicySettings, matchers: list[Matcher], index: Index, workspaces: list[str], alarms: Alarms
) -> Iterator[str]:
    of_bash = index.matchers_of("Bash")
    for matcher in (matcher for matcher in matchers if not matcher.preset):
        reasons = [_never_decides(matcher, settings, index, workspaces, alarms), *_never_sent(matcher)]
        # Without `coding`, an entry under `tools` may well be meant for `nodgate run` alone.
        is_for_hooks = matcher.layer == RULES or "coding" in settings.presets
        if is_for_hooks and "shell.execute" in matcher.tools and matcher not in of_bash:
            reasons.append(
                'does not reach the shell tool of a hook, such as "Bash"; use tools = ["@shell"] in a rule'
            )
        yield from (f"security.approval.{matcher.name}: {reason}" for reason in reasons if reason)
    if not workspaces and any(WORKSPACE in path for m in matchers for path in m.rule.paths):
        yield (
            "security.approval.workspaces: is empty, so every file counts as outside them; "
            'add the folders of your projects, such as ["~/code"]'
        )
    for name, entry in settings.tools.items():
        hidden = [m for m in index.matchers_of(name) if m.preset and m.action == "allow"]
        if hidden and not (entry.policy or entry.risk_level or entry.always_asks):
            yield (
                f'security.approval.tools."{name}": sets no policy, yet keeps {hidden[-1].name} from '
                "allowing anything, since a preset's allow yields to any entry of yours"
            )


def _never_sent(matcher: Matcher) -> Iterator[str]:
    """Names that hooks never send, where nothing else is tried in their place."""
    names = [tool for tool in matcher.tools if matcher.lets_run and tool_names.dotted(tool) == tool]
    names += re.findall(r"""\btool\b[^&|]*?["'](mcp_[^"']*)""", matcher.rule.when or "")
    for name in matcher.tools:
        if re.fullmatch(r"@\w+", name):
            yield f'"{name}" is no group of tools; the groups are {", ".join(presets.groups())}'
    for name in names:
        if name.startswith("mcp_"):
            yield f'hooks and the relay name an MCP tool "server.tool", never "{name}"; write it so'


def _never_decides(
    matcher: Matcher, settings: PolicySettings, index: Index, workspaces: list[str], alarms: Alarms
) -> str | None:
    if not matcher.entry.model_fields_set - {"name", "tools", "commands", "paths", "when", "argument", "why"}:
        return "says nothing; add a policy or a risk_level"
    if matcher.action in (None, "deny"):
        return None
    winners: set[str] = set()
    of_presets: set[str] = set()
    for command in matcher.rule.commands or [None]:
        call = example_call(workspaces, matcher, command or {})
        step = call.lines[matcher.command_argument][-1] if command else None
        for tool in matcher.tools:
            groups = index.groups(tool)
            found = {m for group in groups for m in group.candidates(call, COMMAND, step)}
            found |= {hit.matcher for group in groups + index.respelt(tool) for hit in group.always}
            rivals = (m for m in found if _shadows(m, matcher, call, step))
            hits = {Hit(m, "exact") for m in (matcher, *rivals) if _applies_throughout(m, matcher, tool)}
            if step and presets.in_group(tool, "shell") and (alarm := alarms.of(call, step, hits)):
                hits.add(alarm)
            verdict = precedence.decide(hits, tool, settings, "")
            if verdict.entry == matcher.name or verdict.action == matcher.action:
                return None
            winners.add(verdict.entry)
            of_presets |= {hit.matcher.name for hit in hits if hit.matcher.preset}
    remedy = "remove one of them"
    if preset := min(winners & of_presets, default=None):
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
