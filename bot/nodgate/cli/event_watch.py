"""Follows the audit log, for `nodgate approval watch`."""

from pathlib import Path

from nodgate.cards import arguments, escape
from nodgate.cli import display
from nodgate.cli.common import complain, local_time, print_json
from nodgate.client.approver import Approver
from nodgate.client.remote import Remote
from nodgate.config import locate
from nodgate.core.history.audit import Event
from nodgate.core.request import Detail
from nodgate.text import jsonvalue

PATIENCE = 600


def _print(event: Event, request: Detail | None, as_json: bool) -> None:
    if as_json:
        print_json(display.event_json(event) | {"request": request and display.as_json(request)})
        return
    if request:
        line, enough = arguments.summary(request)
        unread = f"  (nodgate approval show {request.code})" if request.code and not enough else ""
        unasked = "" if request.code else f"{request.status} "
        words = f"{unasked}{request.risk_level} {escape.line(request.agent, 40)}: {line}{unread}"
    else:
        words = f"by {escape.line(event.actor)} {display.facts(event)}".rstrip()
    name = jsonvalue.decode(event.data).get("code") or event.request_id or "-"
    print(f"{local_time(event.at)}  {name:<6}  {event.type:<9}  {words}", flush=True)


def _is_routine(event: Event) -> bool:
    """About a call that ran unasked."""
    data = jsonvalue.decode(event.data)
    return bool(event.request_id) and "code" not in data and data.get("status") != "denied"


async def watch(config: Path | None, everything: bool, as_json: bool) -> None:
    remote = Remote(None, None, config, locate.OPERATOR_TOKEN_FILE, PATIENCE, first_patience=0)
    async with Approver(remote) as approver:
        seen = (await approver.status()).audit_seq
        async for waiting in approver.each("pending"):
            requested = (await approver.call("story", list[Event], id=waiting.id))[0]
            if requested.seq <= seen:
                _print(requested, waiting, as_json)
        complain("Watching. Ctrl-C ends it.")
        while True:
            for event in await approver.call("events", list[Event], after=seen, seconds=remote.longest_wait):
                seen = event.seq
                if everything or not _is_routine(event):
                    is_new = event.type == "requested"
                    _print(event, await approver.get(event.request_id or "") if is_new else None, as_json)
