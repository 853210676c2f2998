"""`--since` and `--until`."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Annotated

import typer

from nodgate.cli.common import failure, moment

Since = Annotated[str | None, typer.Option(help="A span such as 2h, or a local date and time.")]
Until = Annotated[str | None, typer.Option(help="As --since. A date alone takes in that whole day.")]


def _end(until: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(until.strip()) + timedelta(days=1), time()).astimezone()
    return moment(until)


def span_of(since: str | None, until: str | None) -> dict[str, datetime | None]:
    start, end = moment(since) if since else None, _end(until) if until else None
    if start and end and end <= start:
        raise failure("invalid_request", "general.empty_span")
    return {"since": start, "until": end}
