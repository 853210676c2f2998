"""`nodgate explain`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from nodgate.cards import escape
from nodgate.cli.common import failure, padded, print_json
from nodgate.cli.options import config_option, json_option
from nodgate.cli.wording import term, words
from nodgate.core import autonomy, tool_names
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue, secrets

_EXAMPLE = """--args '{"command": "git status"}'"""


def _arguments(text: str) -> dict[str, Any]:
    try:
        arguments = jsonvalue.plain(jsonvalue.loads(text))
        jsonvalue.encode(arguments)
    except (NodgateError, UnicodeError) as error:
        raise failure("invalid_request", "explain.bad_args", cause=error, example=_EXAMPLE) from None
    if not isinstance(arguments, dict):
        raise failure("invalid_request", "explain.not_an_object", example=_EXAMPLE)
    return arguments


def _lines(explanation: dict[str, Any]) -> Iterator[tuple[str, str]]:
    level = term(explanation["level"])
    yield "verdict", words(f"explain.{explanation['status']}", policy=explanation["policy"], level=level)
    yield "risk", term(explanation["risk"])
    # Whatever follows `secret:` would be masked.
    yield "effect", f"{explanation['effect']} · {explanation['does']}"
    yield "entry", explanation["entry"]
    yield "why", explanation["why"] or ""
    yield "overrode", ", ".join(explanation["overridden"])
    for quorum in explanation["quorums"]:
        yield (
            "needs",
            words("explain.quorum", required=quorum["required"], names=", ".join(quorum["approvers"])),
        )
    if explanation["second_factor"] and explanation["status"] != "denied":
        yield "needs", words("explain.second_factor")
    if explanation["status"] == "pending":
        yield "timeout", words(f"explain.then_{explanation['on_timeout']}", seconds=explanation["timeout"])
        yield "grants", words("explain.grantable" if explanation["grantable"] else "explain.not_grantable")
    for budget in explanation["budgets"]:
        counted = f"{budget['sum'] or 'calls'} ≤ {budget['limit']}"
        apart = words("explain.per", names=", ".join(budget["per"])) if budget["per"] else ""
        yield "budget", words("explain.in_period", limit=counted, seconds=budget["period"]) + apart
    if explanation["use_within"] and explanation["status"] != "denied":
        yield "lasts", words("explain.seconds", seconds=explanation["use_within"])
    for part in explanation["commands"]:
        caveat = "" if part["grantable"] or part["policy"] == "auto_approve" else words("explain.no_prefix")
        caveat += f"  [{part['effect']}]"
        yield "command", f"{part['policy']}, {term(part['risk'])}: {part['command'] or '?'}{caveat}"


@click.command()
@click.argument("tool")
@click.option("--args", default="{}", help="The call's arguments, as a JSON object.")
@click.option("--cwd", default=".", help="The agent's working folder.")
@click.option("--agent", default="default", help="The agent's name, for conditions.")
@click.option("--lifts", help="The guard that a yes would lift: sandbox, network:HOST, plan or remote.")
@click.option("--project", help="The folder to which the host keeps writes.")
@config_option
@json_option
def explain(
    tool: str,
    args: str,
    cwd: str,
    agent: str,
    lifts: str | None,
    project: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """What the policy says about a call, and why. Needs no service, so it knows of no grant or promotion."""
    from nodgate.config.load import load
    from nodgate.policy.review import POLICY_NAMES

    settings = load(config, need_token=False)
    approval, folder = settings.approval, os.path.abspath(os.path.expanduser(cwd))
    tool = tool_names.dotted(tool)  # As a hook would send it.
    project = project and os.path.abspath(os.path.expanduser(project))
    verdict = settings.policy().judge(
        tool, _arguments(args), agent=agent, cwd=folder, lifts=lifts, project=project
    )
    ruling = autonomy.rule(verdict, autonomy.Standing(level=approval.level, watching=not approval.enabled))
    commands = verdict.parts if any(part.words for part in verdict.parts) else ()
    explanation = {
        "tool": tool,
        "policy": POLICY_NAMES[verdict.action],
        "status": ruling.status,
        "level": autonomy.LEVELS[approval.level].name,
        "risk": verdict.risk,
        "effect": verdict.effect,
        "does": verdict.does,
        "entry": verdict.entry,
        "why": verdict.why,
        "overridden": verdict.overridden,
        "quorums": [
            {"name": q.name, "required": q.required, "approvers": q.approvers} for q in verdict.quorums
        ],
        "timeout": verdict.timeout or approval.timeout,
        "second_factor": verdict.second_factor,
        "use_within": verdict.use_within,
        "budgets": [asdict(budget) for budget in verdict.budgets],
        "on_timeout": "approve" if verdict.approves_on_timeout and not ruling.tightened else "deny",
        "grantable": verdict.grantable and not ruling.tightened,
        "commands": [
            {
                "command": part.words and secrets.mask(shlex.join(part.words)),
                "policy": POLICY_NAMES[part.action],
                "risk": part.risk,
                "plain": part.plain,
                "effect": part.effect,
                "grantable": part.plain or part.reach is not None,
            }
            for part in commands
        ],
    }
    if as_json:
        print_json(explanation)
        return
    for label, text in _lines(explanation):
        if text:
            print(padded(words(f"explain.{label}"), 12) + escape.line(text, 1000))
