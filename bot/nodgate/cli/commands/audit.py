"""`nodgate audit`."""

import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import click
from msgspec.structs import asdict

from nodgate.cli import credentials
from nodgate.cli.common import (
    call,
    complain,
    confirmed,
    failure,
    json_line,
    local_time,
    print_json,
    print_result,
    tell,
    with_approver,
)
from nodgate.cli.group import Group
from nodgate.cli.options import PATH, json_option
from nodgate.cli.progress import progress
from nodgate.cli.span import since_option, span_of, until_option
from nodgate.cli.verification import verified
from nodgate.cli.wording import say, words
from nodgate.client.approver import Approver, span
from nodgate.protocol.accounts import Credential
from nodgate.protocol.audit import Exported
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.retention import Pruned
from nodgate.protocol.wire import Nothing

group = Group("audit", help="Verify, export and prune the audit log, and let auditors in.")

name_argument = click.argument("name", help="The auditor's name.")


@group.command()
@click.option("--head", help="An earlier head hash, which the log must still hold.")
@json_option
def verify(head: str | None, as_json: bool) -> None:
    """Check every event's hash, and every request's arguments."""
    if head is not None and not re.fullmatch(r"[0-9a-f]{16,64}", head := head.strip().rstrip("….").lower()):
        raise failure("invalid_request", "audit.short_head")
    result = with_approver(lambda approver: verified(approver, head))
    if as_json:
        print_json({"ok": not result.fault, "events": result.seq, "head": result.head, "fault": result.fault})
    elif result.fault:
        complain(words("audit.broken", cause=result.fault))
    else:
        say("audit.verified", count=result.seq, head=result.head)
        say("audit.head_found" if head else "audit.keep_head")
    sys.exit(1 if result.fault else 0)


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
        raise failure("invalid_request", "general.cannot_write", path=path, cause=error.strerror) from None


@group.command()
@click.option(
    "--format", "form", type=click.Choice(["jsonl", "csv"]), help="Default: csv for a .csv file, else jsonl."
)
@click.option("--output", "-o", type=PATH, help="A new file. Default: standard output.")
@click.option("--after", default=0, type=click.IntRange(min=0), help="Only events after this number.")
@click.option("--requests", is_flag=True, help="A row for each request, with its decision and outcome.")
@since_option
@until_option
@click.option("--json", "as_json", is_flag=True, help="The same as --format jsonl.")
def export(
    form: Literal["jsonl", "csv"] | None,
    output: Path | None,
    after: int,
    requests: bool,
    since: str | None,
    until: str | None,
    as_json: bool,
) -> None:
    """Write the events, with each request's masked arguments."""
    from nodgate.cli import export as formats

    named_csv = output and output.suffix.lower() == ".csv"
    as_csv = not as_json and (form == "csv" or (form is None and named_csv))
    encode = formats.csv_rows if as_csv else formats.json_lines

    within = span_of(since, until)
    if requests and after:
        raise click.UsageError(words("audit.after_or_requests"))

    async def write_requests(approver: Approver) -> None:
        with _opened(output) as file:
            file.write(formats.csv_heading(formats.REQUEST_COLUMNS) if as_csv else b"")
            async for row in approver.export(**within):
                file.write(formats.request_csv(row) if as_csv else json_line(row))
            file.flush()

    async def write(approver: Approver) -> None:
        seq, last = after, (await approver.status()).audit_seq
        with _opened(output) as file, progress(words("audit.exporting"), wanted=not file.isatty()) as advance:
            file.write(formats.csv_heading() if as_csv else b"")
            while seq < last and (
                events := await approver.call("export", list[Exported], after=seq, **span(**within))
            ):
                file.write(encode(events))
                seq = events[-1].seq
                advance(seq - after, last - after)
            file.flush()

    with_approver(write_requests if requests else write)


async def _prune_all(approver: Approver, older_than: str | None, dry_run: bool, expected: int = 0) -> Pruned:
    total = Pruned(0, None)
    with progress(words("audit.counting" if dry_run else "audit.pruning")) as advance:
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
    key = "audit.one_request" if result.pruned == 1 else "audit.requests"
    return words(key, count=result.pruned, time=local_time(result.before))


def _confirm_pruning(found: Pruned) -> None:
    from nodgate.channels import keyboard

    if not keyboard.screen():
        raise failure("not_approved", "audit.needs_yes", what=_describe(found))
    if not confirmed(words("audit.drop", what=_describe(found)), err=True):
        raise failure("not_approved", "audit.not_pruned")


@group.command()
@click.option("--older-than", help="Such as 90d. Default: server.retention.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def prune(older_than: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Drop the arguments of old, finished requests. The log still verifies."""
    # Whoever types 90 or 6m may well mean days or months, and would lose nearly everything.
    if re.fullmatch(r"[\d.]+ *m?", unicodedata.normalize("NFKC", older_than or "").strip().lower()):
        raise failure("invalid_request", "audit.unit")
    result = with_approver(lambda approver: _prune_all(approver, older_than, dry_run or not yes))
    if (expected := result.pruned) and not (dry_run or yes):
        _confirm_pruning(result)
        result = with_approver(lambda approver: _prune_all(approver, older_than, False, expected))
    if as_json:
        print_json({"dry_run": dry_run} | {k: v for k, v in asdict(result).items() if k != "after"})
    else:
        say("audit.would_drop" if dry_run else "audit.dropped", what=_describe(result))
        if result.unfinished:
            say("audit.unfinished", count=result.unfinished)
    if result.damaged:
        tell(words("audit.damaged", count=len(result.damaged), first=result.damaged[0]))
        sys.exit(1)


@group.command()
@name_argument
@json_option
def token(name: str, as_json: bool) -> None:
    """Print a new token that only reads, with secrets masked. That auditor's old one stops."""
    issued = call("auditor_token", Credential, name=name)
    print_result(issued, issued.token, as_json)


@group.command()
@name_argument
@json_option
def invite(name: str, as_json: bool) -> None:
    """Print a one-time link that signs an auditor in to the panel."""
    credentials.print_link(call("invite_auditor", SignInLink, name=name), as_json)
    tell(words("approver.invited"))


@group.command()
@json_option
def auditors(as_json: bool) -> None:
    """List the auditors."""
    names = call("auditors", list[str])
    print_result(names, "\n".join(names) or words("audit.no_auditors"), as_json)


@group.command()
@name_argument
def revoke(name: str) -> None:
    """End an auditor's token, link and sessions."""
    call("remove_auditor", Nothing, name=name)
    say("audit.revoked", name=name)
