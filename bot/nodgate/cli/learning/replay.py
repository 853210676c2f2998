"""`nodgate policy backtest`."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from nodgate.cli import display
from nodgate.cli.common import Config, Json, json_line, local_time, with_approver
from nodgate.cli.learning.history import Since, backtest_of, calls
from nodgate.cli.wording import say, term, words
from nodgate.client.approver import Approver
from nodgate.core.effects import EFFECTS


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
        test = await backtest_of(approver, settings)
        # On disk, since there may be as many of them as there are requests.
        with tempfile.TemporaryFile("w+", encoding="utf-8") as found:
            separator = ""
            async for call in calls(approver, words("backtest.replaying"), since, asked=False):
                if not (verdict := test.replay(call)):
                    continue
                if as_json:
                    found.write(
                        separator
                        + json_line(
                            display.as_json(call) | {"would_run_by": verdict.entry, "effect": verdict.effect}
                        ).decode()
                    )
                    separator = ","
                else:
                    told = words(
                        "backtest.refused",
                        time=local_time(call.created_at),
                        code=call.name,
                        by=line(call.approver or term(call.cause or "", "cause")),
                        call=brief(call)[0],
                        effect=verdict.effect,
                        entry=line(verdict.entry),
                    )
                    found.write(told + "\n")
            tally = test.tally
            refused = tally.rejected_would_run + tally.denied_would_run
            if as_json:
                sys.stdout.write('{"would_run":[')
            elif refused:
                say("backtest.would_run", rejected=tally.rejected_would_run, denied=tally.denied_would_run)
            else:
                say("backtest.safe")
            found.seek(0)
            shutil.copyfileobj(found, sys.stdout)
        if as_json:
            sys.stdout.write("]," + json_line(asdict(tally)).decode()[1:])
        else:
            say("backtest.saved", calls=tally.calls, prompts=tally.prompts, saved=tally.prompts_saved)
            if saved := ", ".join(
                f"{e} {tally.saved_by_effect[e]}" for e in EFFECTS if e in tally.saved_by_effect
            ):
                say("backtest.by_effect", counts=saved)
            say("backtest.new", prompts=tally.new_prompts, denied=tally.newly_denied)

    with_approver(config, replay)
