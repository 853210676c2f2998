"""`--since` and `--until`."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import click

from nodgate.cli.common import failure
from nodgate.core import times
from nodgate.protocol.trust import is_bare_number

since_option = click.option("--since", help="A span such as 2h, or a local date and time.")
until_option = click.option("--until", help="As --since. A date alone takes in that whole day.")


def _moment(typed: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(typed.strip()).astimezone()
    # Taken for seconds, a year or a number of days would silently leave out nearly everything.
    if not is_bare_number(span := typed.strip().removesuffix("ago")):
        with suppress(ValueError, OverflowError):
            return datetime.now(UTC) - timedelta(seconds=times.seconds(span))
    raise failure("invalid_request", "general.since")


def _end(until: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(until.strip()) + timedelta(days=1), time()).astimezone()
    return _moment(until)


def span_of(since: str | None, until: str | None) -> dict[str, datetime | None]:
    start, end = _moment(since) if since else None, _end(until) if until else None
    if start and end and end <= start:
        raise failure("invalid_request", "general.empty_span")
    return {"since": start, "until": end}
