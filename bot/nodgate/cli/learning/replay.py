"""`nodgate policy backtest`."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click
from msgspec.structs import asdict

from nodgate.cards import escape
from nodgate.cli import display
from nodgate.cli.common import json_line, local_time, with_approver
from nodgate.cli.learning.history import backtest_of, calls
from nodgate.cli.options import PATH, Command, json_option
from nodgate.cli.span import since_option
from nodgate.cli.wording import say, term, words
from nodgate.client.approver import Approver
from nodgate.core.effects import EFFECTS
from nodgate.core.request import Detail
from nodgate.core.verdict import Verdict

if TYPE_CHECKING:
    from nodgate.policy.learning.backtest import Tally


@click.command(cls=Command)
@click.argument("new", type=PATH, help="A whole config file with the policy to try.")
@since_option
@json_option
def backtest(new: Path, since: str | None, as_json: bool) -> None:
    """Replay history under another policy: the refused calls that would run, then the prompts saved."""
    from nodgate.config.load import load

    settings = load(new, need_token=False)

    async def replay(approver: Approver, found: TextIO) -> "Tally":
        test, separator = await backtest_of(approver, settings), ""
        async for call in calls(approver, words("backtest.replaying"), since, asked=False):
            if verdict := test.replay(call):
                found.write(separator + _as_json(call, verdict) if as_json else _as_text(call, verdict))
                separator = ","
        return test.tally

    # On disk, since there may be as many of them as there are requests.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as found:
        tally = with_approver(lambda approver: replay(approver, found))
        found.seek(0)
        (_print_json if as_json else _print_text)(tally, found)


def _as_json(call: Detail, verdict: Verdict) -> str:
    fields = display.as_json(call) | {"would_run_by": verdict.entry, "effect": verdict.effect}
    return json_line(fields).decode()


def _as_text(call: Detail, verdict: Verdict) -> str:
    from nodgate.cards.arguments import brief

    told = words(
        "backtest.refused",
        time=local_time(call.created_at),
        code=call.name,
        by=escape.line(call.approver or term(call.cause or "", "cause")),
        call=brief(call)[0],
        effect=verdict.effect,
        entry=escape.line(verdict.entry),
    )
    return told + "\n"


def _print_json(tally: "Tally", would_run: TextIO) -> None:
    sys.stdout.write('{"would_run":[')
    shutil.copyfileobj(would_run, sys.stdout)
    sys.stdout.write("]," + json_line(asdict(tally)).decode().removeprefix("{"))


def _print_text(tally: "Tally", would_run: TextIO) -> None:
    rejected, denied = tally.rejected_would_run, tally.denied_would_run
    say("backtest.would_run" if rejected or denied else "backtest.safe", rejected=rejected, denied=denied)
    shutil.copyfileobj(would_run, sys.stdout)
    say("backtest.saved", calls=tally.calls, prompts=tally.prompts, saved=tally.prompts_saved)
    if saved := tally.saved_by_effect:
        say("backtest.by_effect", counts=", ".join(f"{e} {saved[e]}" for e in EFFECTS if e in saved))
    say("backtest.new", prompts=tally.new_prompts, denied=tally.newly_denied)
