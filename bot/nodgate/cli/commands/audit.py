"""`nodgate audit`."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from nodgate.cli.common import Config, Json, complain, print_json, with_approver
from nodgate.cli.progress import progress
from nodgate.cli.prune import prune
from nodgate.cli.verification import verified
from nodgate.client.approver import Approver
from nodgate.errors import NodgateError
from nodgate.protocol.audit import Exported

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


app.command()(prune)
