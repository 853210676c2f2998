"""`nodgate audit`."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer
from msgspec.structs import asdict

from nodgate.cli.common import Config, Json, complain, local_time, print_json, with_approver
from nodgate.cli.progress import progress
from nodgate.cli.verification import verified
from nodgate.client.approver import Approver
from nodgate.errors import NodgateError
from nodgate.protocol.audit import Exported
from nodgate.protocol.retention import Pruned

app = typer.Typer(name="audit", help="Verify, export and prune the audit log.", no_args_is_help=True)


@app.command()
def verify(
    head: Annotated[
        str | None, typer.Option(help="An earlier head hash, which the log must still hold.")
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Check every event's hash, and every request's arguments."""
    if head is not None and not re.fullmatch(r"[0-9a-f]{16,64}", head := head.strip().rstrip("….").lower()):
        raise NodgateError("invalid_request", "--head takes at least the first 16 characters of a head hash.")
    result = with_approver(config, lambda approver: verified(approver, head))
    if as_json:
        print_json({"ok": not result.fault, "events": result.seq, "head": result.head, "fault": result.fault})
    elif result.fault:
        complain(f"The audit log does NOT verify. {result.fault}")
    else:
        print(f"All {result.seq} events verify. The head is {result.head}")
        print("The earlier head is in the log." if head else "Keep it: only --head can show a cut tail.")
    raise typer.Exit(1 if result.fault else 0)


@contextmanager
def _opened(path: Path | None) -> Iterator[BinaryIO]:
    """An earlier export may be the only true copy, so none is replaced; and no half of one is left."""
    if path is None:
        yield sys.stdout.buffer
        return
    try:
        path.touch(0o600, exist_ok=False)
        try:
            with path.open("wb") as file:
                yield file
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise NodgateError("invalid_request", f"{path} cannot be written: {error.strerror}.") from None


@app.command()
def export(
    form: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="Default: csv for a .csv file, else jsonl."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file. Default: standard output.")
    ] = None,
    after: Annotated[int, typer.Option(min=0, help="Only events after this number.")] = 0,
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write the events, with each request's masked arguments."""
    from nodgate.cli import export as formats

    named_csv = output and output.suffix.lower() == ".csv"
    as_csv = not as_json and (form == "csv" or (form is None and named_csv))
    encode = formats.csv_rows if as_csv else formats.json_lines

    async def write(approver: Approver) -> None:
        seq, last = after, (await approver.status()).audit_seq
        with _opened(output) as file, progress("Exporting", wanted=not file.isatty()) as advance:
            file.write(formats.csv_heading() if as_csv else b"")
            while seq < last and (events := await approver.call("export", list[Exported], after=seq)):
                file.write(encode(events))
                seq = events[-1].seq
                advance(seq - after, last - after)
            file.flush()

    with_approver(config, write)


async def _prune_all(approver: Approver, older_than: str | None, dry_run: bool, expected: int = 0) -> Pruned:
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


def _describe(result: Pruned) -> str:
    count = f"{result.pruned:,} request{'s' * (result.pruned != 1)}"
    return f"the arguments of {count} that ended before {local_time(result.before)}"


def _confirm_pruning(found: Pruned) -> None:
    from nodgate.channels import keyboard

    if not keyboard.screen():
        raise NodgateError(
            "not_approved", f"This would drop {_describe(found)}, for good. Repeat it with --yes."
        )
    if not typer.confirm(f"Drop {_describe(found)}, for good?", err=True):
        raise NodgateError("not_approved", "Nothing was pruned.")


@app.command()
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
    result = with_approver(config, lambda approver: _prune_all(approver, older_than, dry_run or not yes))
    if (expected := result.pruned) and not (dry_run or yes):
        _confirm_pruning(result)
        result = with_approver(config, lambda approver: _prune_all(approver, older_than, False, expected))
    if as_json:
        print_json({"dry_run": dry_run} | {k: v for k, v in asdict(result).items() if k != "after"})
    else:
        print(f"{'Would drop' if dry_run else 'Dropped'} {_describe(result)}.")
        if result.unfinished:
            print(f"Left as they are, since they had not ended by then: {result.unfinished:,}.")
    if result.damaged:
        complain(
            f"Left as evidence, since they are not what the log recorded: {len(result.damaged):,}, "
            f"the first being {result.damaged[0]}. Run `nodgate audit verify`."
        )
        raise typer.Exit(1)
