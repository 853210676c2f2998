"""`nodgate audit prune`."""

import re
import unicodedata
from typing import Annotated

import typer
from msgspec.structs import asdict

from nodgate.cli.common import Config, Json, complain, local_time, print_json, with_approver
from nodgate.cli.progress import progress
from nodgate.client.approver import Approver
from nodgate.errors import NodgateError
from nodgate.protocol.retention import Pruned


async def _all_of(approver: Approver, older_than: str | None, dry_run: bool, expected: int = 0) -> Pruned:
    total = Pruned(0, None)
    with progress("Counting" if dry_run else "Pruning") as advance:
        while True:
            part = await approver.call(
                "prune", Pruned, older_than=older_than, after=total.after, dry_run=dry_run
            )
            total.before, total.after = part.before, part.after
            total.pruned += part.pruned
            total.unfinished += part.unfinished
            total.damaged += part.damaged
            if expected:
                advance(total.pruned, expected)
            if part.after is None:
                return total


def _which(result: Pruned) -> str:
    count = f"{result.pruned:,} request{'s' * (result.pruned != 1)}"
    return f"the arguments of {count} that ended before {local_time(result.before)}"


def _confirm(found: Pruned) -> None:
    from nodgate.channels import keyboard

    if not keyboard.screen():
        raise NodgateError(
            "not_approved", f"This would drop {_which(found)}, for good. Repeat it with --yes."
        )
    if not typer.confirm(f"Drop {_which(found)}, for good?", err=True):
        raise NodgateError("not_approved", "Nothing was pruned.")


def prune(
    older_than: Annotated[str | None, typer.Option(help="Such as 90d. Default: server.retention.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Drop the arguments of old, finished requests. The log still verifies."""
    # Whoever types 90 or 6m may well mean days or months, and would lose nearly everything.
    if re.fullmatch(r"[\d.]+ *m?", unicodedata.normalize("NFKC", older_than or "").strip().lower()):
        raise NodgateError("invalid_request", "--older-than needs a clear unit, such as 90d, 26w or 30min.")
    result = with_approver(config, lambda approver: _all_of(approver, older_than, dry_run or not yes))
    if (expected := result.pruned) and not (dry_run or yes):
        _confirm(result)
        result = with_approver(config, lambda approver: _all_of(approver, older_than, False, expected))
    if as_json:
        print_json({"dry_run": dry_run} | {k: v for k, v in asdict(result).items() if k != "after"})
    else:
        print(f"{'Would drop' if dry_run else 'Dropped'} {_which(result)}.")
        if result.unfinished:
            print(f"Left as they are, since they had not ended by then: {result.unfinished:,}.")
    if result.damaged:
        complain(
            f"Left as evidence, since they are not what the log recorded: {len(result.damaged):,}, "
            f"the first being {result.damaged[0]}. Run `nodgate audit verify`."
        )
        raise typer.Exit(1)
