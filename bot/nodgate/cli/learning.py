"""`nodgate policy suggest` and `backtest`. Both stream the history, and change nothing."""

import asyncio
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import asdict

from nodgate.cli import showing
from nodgate.cli.common import Config, Json, json_line, local_time, moment, print_json, with_approver
from nodgate.cli.progress import progress
from nodgate.client.approver import Approver
from nodgate.core import jsonvalue
from nodgate.core.request import Detail

if TYPE_CHECKING:
    from nodgate.config.settings import Settings
    from nodgate.policy.backtest import Backtest

Since = Annotated[str | None, typer.Option(help="A span such as 30d, or a local date.")]

_PAGE = 250
_MOST_SUGGESTIONS = 100


async def _calls(approver: Approver, label: str, since: str | None, asked: bool) -> AsyncIterator[Detail]:
    filters = {"since": max(0, int(moment(since).timestamp() * 1000)) if since else 0, "asked": asked}
    total, done = await approver.call("count", int, **filters), 0

    def fetch(after: str | None) -> asyncio.Task[list[Detail]]:
        return asyncio.create_task(
            approver.call("history", list[Detail], limit=_PAGE, after=after, **filters)
        )

    with progress(label) as advance:
        coming = fetch(None)
        while page := await coming:
            coming = fetch(page[-1].id)
            await asyncio.sleep(0)  # The service reads the next page while this one is judged.
            for request in page:
                if request.kind == "call" and not request.pruned:
                    yield request
            advance(done := done + len(page), total)


async def _backtest(approver: Approver, settings: "Settings") -> "Backtest":
    from nodgate.policy.backtest import Backtest

    levels, approval = await approver.levels(), settings.approval
    own = {agent.id: agent.level for agent in levels.agents if agent.level}
    default = levels.default if approval.level == levels.configured else approval.level
    return Backtest(settings.policy(), default, own, watching=not approval.enabled)


def backtest(
    new: Annotated[Path, typer.Argument(help="A whole config file with the policy to try.")],
    since: Since = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Replay history under another policy: the refused calls that would run, then the prompts saved."""
    from nodgate.cards.arguments import brief
    from nodgate.cards.escape import line
    from nodgate.config.load import load

    settings = load(new, need_token=False)

    async def replay(approver: Approver) -> None:
        test = await _backtest(approver, settings)
        # On disk, since there may be as many of them as there are requests.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as found:
            separator = ""
            async for call in _calls(approver, "Replaying", since, asked=False):
                if not (verdict := test.replay(call)):
                    continue
                if as_json:
                    found.write(
                        separator
                        + json_line(showing.as_json(call) | {"would_run_by": verdict.entry}).decode()
                    )
                    separator = ","
                else:
                    by = line(call.approver or call.cause or "")
                    found.write(f"{local_time(call.created_at)}  {showing.name(call)}  refused by {by}  ")
                    found.write(f"{brief(call)[0]}  would run by {line(verdict.entry)}\n")
            tally = test.tally
            refused = tally.rejected_would_run + tally.denied_would_run
            if as_json:
                sys.stdout.write('{"would_run":[')
            elif refused:
                print(
                    f"WOULD NOW RUN: {tally.rejected_would_run} that people rejected, "
                    f"{tally.denied_would_run} that the policy denied."
                )
            else:
                print("No call that was rejected or denied would now run.")
            found.seek(0)
            shutil.copyfileobj(found, sys.stdout)
        if as_json:
            sys.stdout.write("]," + json_line(asdict(tally)).decode()[1:])
        else:
            print(f"\nOf {tally.calls} calls, {tally.prompts} asked. Prompts saved: {tally.prompts_saved}.")
            print(f"New prompts: {tally.new_prompts}. Newly denied: {tally.newly_denied}.")

    with_approver(config, replay)


def suggest(
    approvals: Annotated[int, typer.Option(min=2, help="How often something must have been approved.")] = 5,
    since: Since = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Print rules for what people keep approving or rejecting, as TOML to paste. It applies nothing."""
    import tomlkit

    found = with_approver(config, lambda approver: _suggestions(approver, config, approvals, since))
    if as_json:
        print_json([{"rule": rule, "evidence": evidence} for rule, evidence in found])
        return
    print(
        "# Read each rule, paste those you want into your config, and run `nodgate reload`."
        if found
        else "# Nothing to suggest yet."
    )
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
    from nodgate.policy.backtest import was_approved, was_rejected
    from nodgate.policy.entries import Rule
    from nodgate.policy.habits import Habits

    settings, habits = load(config, need_token=False), Habits()
    present = await _backtest(approver, settings)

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

    async for call in _calls(approver, "Reading", since, asked=True):
        if was_approved(call) or was_rejected(call):
            verdict, ruling = present.judge(call)
            # An ask for a chain, a budget or the agent's own doubt is none that a rule should save.
            if ruling.status == "pending" and not verdict.quorums and not ruling.tightened:
                habits.add(call, verdict)

    # A rule stays only if, on all that was ever asked, it saves enough and runs nothing rejected.
    rules = list(islice(filter(valid, map(_named, habits.allowances(approvals))), _MOST_SUGGESTIONS))
    trial = await _backtest(approver, with_rules(rules))
    by_entry = {f'rules."{rule["name"]}"': rule for rule in rules}
    saved: Counter[str] = Counter()
    unsafe: set[str] = set()
    async for call in _calls(approver, "Trying the rules", None, asked=True):
        verdict, ruling = trial.judge(call)
        if ruling.status == "approved":
            involved = [entry for entry in by_entry if entry == verdict.entry or entry in verdict.overridden]
            unsafe.update(involved if was_rejected(call) else ())
            # A rule for one line is needless beside a commoner rule for its prefix.
            wider = [entry for entry in involved if "when" not in by_entry[entry]]
            saved.update((wider or involved) if was_approved(call) else ())
    return [
        *(
            (rule, f"Approved {saved[entry]} times, and never rejected.")
            for entry, rule in by_entry.items()
            if saved[entry] >= approvals and entry not in unsafe
        ),
        *(
            (_named(rule), f"Rejected {habit.rejected} times of {habit.rejected + habit.approved}.")
            for rule, habit in islice(habits.warnings(), _MOST_SUGGESTIONS)
            if valid(rule)
        ),
    ]
