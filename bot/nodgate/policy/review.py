"""Reviews a policy: examples that fail, and each tool's verdict."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from nodgate.core.request_fields import Risk
from nodgate.core.verdict import Action
from nodgate.policy.call import Call
from nodgate.policy.engine import Policy
from nodgate.policy.entries import Rule
from nodgate.policy.lint import example_call
from nodgate.policy.rules import Matcher
from nodgate.policy.shell.steps import Step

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


def tool_policies(policy: Policy, more: Iterable[str] = ()) -> list[ToolPolicy]:
    """Each tool that the policy names, and any `more`, with its risk and policy. The last is `*`."""
    named = {tool for matcher in policy.matchers for tool in matcher.tools}
    # A chain that no entry refers to is there for the tool of its name.
    named |= policy.settings.chains.keys() - {matcher.entry.chain for matcher in policy.matchers}
    rows = []
    for tool in [*sorted({*named, *more} - {"*"}, key=lambda name: (name.lower(), name)), "*"]:
        verdict = policy.by_name(tool)
        rules = tuple(matcher.name for matcher in policy.matchers_of(tool) if matcher.conditional)
        rows.append(ToolPolicy(tool, POLICY_NAMES[verdict.action], verdict.risk, verdict.entry, rules))
    return rows


def _matches(policy: Policy, matcher: Matcher, call: Call) -> bool:
    argument = matcher.command_argument
    line = call.lines.get(argument, [])
    steps: Sequence[Step | None] = (
        line if matcher.lets_run else [inner for step in line for inner in step.with_inner()]
    )
    fits = set()
    for step in steps or [None]:
        call.variables["effect"] = policy.effect_of(call, step)
        fits.add(matcher.fit(call, argument if step else "", step))
    return fits == {"exact"} if matcher.lets_run else bool(fits & {"exact", "broad"})


def failed_examples(policy: Policy, rule: Rule) -> Iterator[str]:
    for field, examples in (("match", rule.match), ("not_match", rule.not_match)):
        for number, example in enumerate(examples, 1):
            matcher = next(matcher for matcher in policy.matchers if matcher.entry is rule)
            call = example_call(policy.workspaces, matcher, example)
            if (matches := _matches(policy, matcher, call)) != (field == "match"):
                shown = f'"{example}"' if isinstance(example, str) else "this example"
                verb = "matches" if matches else "does not match"
                yield f"{field}[{number}]: the rule {verb} {shown}; correct the rule or the example"
