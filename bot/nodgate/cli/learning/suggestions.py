"""`nodgate policy suggest`."""

from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nodgate.cli.common import print_json, with_approver
from nodgate.cli.learning.history import backtest_of, calls
from nodgate.cli.options import config_option, json_option
from nodgate.cli.span import since_option
from nodgate.cli.wording import speak, words
from nodgate.client.approver import Approver
from nodgate.text import jsonvalue

if TYPE_CHECKING:
    from nodgate.config.settings import Settings

_MOST_SUGGESTIONS = 100


@click.command()
@click.option(
    "--approvals", default=5, type=click.IntRange(min=2), help="How often something must have been approved."
)
@since_option
@config_option
@json_option
def suggest(approvals: int, since: str | None, config: Path | None, as_json: bool) -> None:
    """Print rules for what people keep approving or rejecting, as TOML to paste. It applies nothing."""
    import tomlkit

    if as_json:
        speak("en")
    found = with_approver(lambda approver: _suggestions(approver, config, approvals, since))
    if as_json:
        print_json([{"rule": rule, "evidence": evidence} for rule, evidence in found])
        return
    print(words("suggest.intro") if found else words("suggest.none"))
    for rule, evidence in found:
        print(f"\n# {evidence}\n[[security.approval.rules]]\n{tomlkit.dumps(rule)}", end="")


def _named(rule: dict[str, Any]) -> dict[str, Any]:
    about = rule.get("commands", rule["tools"])[0][:40]
    return {
        "name": f"{'usual' if 'policy' in rule else 'often rejected'} {about} {jsonvalue.digest(rule)[:4]}",
        **rule,
    }


async def _suggestions(
    approver: Approver, config: Path | None, approvals: int, since: str | None
) -> list[tuple[dict[str, Any], str]]:
    from pydantic import ValidationError

    from nodgate.config.load import load
    from nodgate.policy.entries import Rule
    from nodgate.policy.learning.backtest import was_approved, was_rejected
    from nodgate.policy.learning.habits import Habits

    settings, habits = load(config, need_token=False), Habits()
    present = await backtest_of(approver, settings)

    def with_rules(rules: list[dict[str, Any]]) -> "Settings":
        approval = settings.approval.model_copy(
            update={"rules": (*settings.approval.rules, *map(Rule.model_validate, rules))}
        )
        return settings.model_copy(
            update={"security": settings.security.model_copy(update={"approval": approval})}
        )

    def valid(rule: dict[str, Any]) -> bool:
        try:
            return bool(Rule.model_validate(rule))
        except ValidationError:
            return False

    async for call in calls(approver, words("suggest.reading"), since, asked=True):
        if was_approved(call) or was_rejected(call):
            verdict, ruling = present.judge(call)
            # No rule should replace an ask that came from a chain, a budget or the agent's own doubt.
            if ruling.status == "pending" and not (
                verdict.quorums or verdict.second_factor or ruling.tightened
            ):
                habits.add(call, verdict)

    # A rule stays only if, on all that was ever asked, it saves enough and runs nothing rejected.
    named = ((_named(rule), effect) for rule, effect in habits.allowances(approvals))
    found = list(islice(((rule, effect) for rule, effect in named if valid(rule)), _MOST_SUGGESTIONS))
    rules, effects = [rule for rule, _ in found], {rule["name"]: effect for rule, effect in found}
    trial = await backtest_of(approver, with_rules(rules))
    by_entry = {f'rules."{rule["name"]}"': rule for rule in rules}
    saved: Counter[str] = Counter()
    unsafe: set[str] = set()
    async for call in calls(approver, words("suggest.trying"), None, asked=True):
        verdict, ruling = trial.judge(call)
        if ruling.status == "approved":
            involved = [entry for entry in by_entry if entry == verdict.entry or entry in verdict.overridden]
            unsafe.update(involved if was_rejected(call) else ())
            # A rule for one line is needless beside a commoner rule for its prefix.
            wider = [entry for entry in involved if by_entry[entry].keys() & {"commands", "paths"}]
            saved.update((wider or involved) if was_approved(call) else ())
    return [
        *(
            (rule, words("suggest.approved", count=saved[entry], effect=effects[rule["name"]]))
            for entry, rule in by_entry.items()
            if saved[entry] >= approvals and entry not in unsafe
        ),
        *(
            (
                _named(rule),
                words(
                    "suggest.rejected",
                    count=habit.rejected,
                    total=habit.rejected + habit.approved,
                    effect=effect,
                ),
            )
            for rule, effect, habit in islice(habits.warnings(), _MOST_SUGGESTIONS)
            if valid(rule)
        ),
    ]
