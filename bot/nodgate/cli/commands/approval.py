"""`nodgate approval`."""

import asyncio
import contextlib
import sys
from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial
from itertools import chain, repeat
from typing import Any, TypeVar, get_args

import click

from nodgate.cards import arguments, escape
from nodgate.cli import completion, display
from nodgate.cli.common import (
    call,
    complain,
    failure,
    json_line,
    local_time,
    padded,
    print_json,
    print_result,
    print_table,
    tell,
    with_approver,
)
from nodgate.cli.group import Group
from nodgate.cli.options import given_config, json_option, yes_option
from nodgate.cli.span import since_option, span_of, until_option
from nodgate.cli.wording import columns, say, term, words
from nodgate.client.approver import Approver
from nodgate.config import locate
from nodgate.core import ids, lifecycle, times
from nodgate.core.history.audit import Event
from nodgate.core.request import Detail, Request
from nodgate.core.request_fields import Status
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Authenticator
from nodgate.text import jsonvalue

T = TypeVar("T")

group = Group("approval", help="See and decide requests.")

code_argument = click.argument("code", shell_complete=completion.codes, help="A request's code or ID.")
codes_argument = click.argument(
    "codes", nargs=-1, required=True, shell_complete=completion.codes, help="Codes or IDs."
)

WATCH_PATIENCE = 600


def _left(request: Request) -> str:
    days, seconds = divmod(max(0, (request.deadline_at - times.now()) // 1000), 86400)
    clock = str(timedelta(seconds=seconds))
    return words("approval.days", days=days, clock=clock) if days else clock


def _rows(row: Callable[[Detail], T], *which: Any, **filters: Any) -> list[T]:
    """Only the rows are kept, since the requests may be large."""

    async def read(approver: Approver) -> list[T]:
        return [row(request) async for request in approver.each(*which, **filters)]

    return with_approver(read)


def _print_array(*which: Any, **filters: Any) -> None:
    """As JSON, one request at a time."""
    marks = chain([b"["], repeat(b","))

    def put(request: Detail) -> None:
        click.echo(next(marks) + json_line(display.as_json(request))[:-1], nl=False)

    click.echo("]" if _rows(put, *which, **filters) else "[]")


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """What waits for a person, oldest first."""
    if as_json:
        _print_array("pending")
        return

    def row(request: Detail) -> tuple[str, ...]:
        line, enough = arguments.summary(request)
        agent = escape.line(request.agent, 24)
        return request.name, " " if enough else "+", term(request.risk_level), _left(request), agent, line

    rows = _rows(row, "pending")
    print_table(columns("approval.heading"), rows, words("approval.none"))
    if any(mark == "+" for _, mark, *_ in rows):
        say("approval.more")


@group.command()
@code_argument
@json_option
def show(code: str, as_json: bool) -> None:
    """All of one request, and what has happened to it."""
    request = call("get", Detail, id=code)
    story = call("story", list[Event], id=request.id)
    if as_json:
        print_json(display.as_json(request) | {"events": [display.event_json(event) for event in story]})
        return
    print(display.card(display.renderer(), request, sys.stdout, details=True), end="\n\n")
    rows = ((local_time(e.at), term(e.type, "event"), escape.line(e.actor), display.facts(e)) for e in story)
    print_table(columns("approval.story"), rows, "")


def _print_vote(request: Request, as_json: bool) -> None:
    key = "approval.counted" if request.status == "pending" else "approval.stage"
    key = "approval.withdrawn" if request.withdrawn_by else key
    print_result(display.as_json(request), words(key, code=request.name, stage=term(request.stage)), as_json)


def _decide_each(codes: tuple[str, ...], as_json: bool, decide: Callable[[str], Request]) -> None:
    """A refusal does not stop the codes after it."""
    refused = False
    for code in dict.fromkeys(ids.normalise(code) for given in codes for code in given.strip(",").split(",")):
        try:
            _print_vote(decide(code), as_json)
        except NodgateError as error:
            if error.http_status in (401, 503):
                raise
            complain(f"{code}: {error}")
            refused = True
    if refused:
        sys.exit(1)


def _waiting(code: str) -> Detail:
    request = call("get", Detail, id=code)
    lifecycle.require_pending(request)
    return request


@group.command()
@codes_argument
@click.option("--note", help="A comment for the agent and the log.")
@click.option("--otp", help="Your authenticator's code. Default: ask for it.")
@yes_option
@json_option
def approve(codes: tuple[str, ...], note: str | None, otp: str | None, yes: bool, as_json: bool) -> None:
    """Approve. A request that the list marks with + is first shown whole, and confirmed."""
    renderer = cache(display.renderer)

    def has_authenticator() -> bool:
        return call("authenticator", Authenticator).enrolled

    def decide(code: str) -> Request:
        request = _waiting(code)
        if confirmed := request.kind != "question" and not arguments.summary(request)[1]:
            card = display.card(renderer(), request, display.screen())
            display.confirm(card, words("approval.approve", code=request.code), yes)
        vote = partial(call, "approve", Request, id=request.id, note=note, confirmed=confirmed)
        try:
            return vote(otp=otp)
        except NodgateError as error:
            if error.code != "code_needed" or not has_authenticator():
                raise
        if not sys.stdin.isatty():
            raise failure("code_needed", "approval.give_otp")
        return vote(otp=click.prompt(words("approval.otp"), err=True))

    _decide_each(codes, as_json, decide)


@group.command()
@codes_argument
@click.option("--reason", "-r", help="Advice for the agent.")
@json_option
def reject(codes: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Reject, or withdraw an approval that has not been consumed."""
    _decide_each(codes, as_json, lambda code: call("reject", Request, id=code, note=reason))


@group.command()
@code_argument
@click.argument("change", help="The new command, or the changed arguments as JSON, where null removes one.")
@yes_option
@json_option
def edit(code: str, change: str, yes: bool, as_json: bool) -> None:
    """Approve with changes, once you have confirmed the diff."""
    from nodgate.cards import change as changes
    from nodgate.cards import plain

    request = _waiting(code)
    if request.kind != "call":
        raise failure("wrong_kind", "approval.not_a_call")
    if (changed := changes.read(request, change)) is None:
        raise failure("invalid_request", "approval.no_change")
    renderer, screen = display.renderer(), display.screen()
    shown = [
        display.card(renderer, request, screen),
        *plain.block_lines([changed.diff], plain.coloured(screen)),
        *([] if request.accept_edits else [renderer.t("reply.edit_as_note")]),
    ]
    display.confirm("\n".join(shown), words("approval.change", code=request.code), yes)
    result = call("edit", Request, id=request.id, arguments=changed.arguments)
    if as_json:
        print_json(display.as_json(result))
    elif result.replaces:
        say("approval.replaced", code=request.code, new=result.name, status=term(result.status))
    else:
        say("approval.advised", code=request.code)


@group.command()
@code_argument
@click.argument("text", nargs=-1, required=True, help="The answer, or the number of a choice.")
@json_option
def answer(code: str, text: tuple[str, ...], as_json: bool) -> None:
    """Answer a question."""
    request, typed = _waiting(code), " ".join(text)
    _print_vote(call("answer", Request, id=request.id, text=request.answer_meant_by(typed)), as_json)


@group.command()
@click.option("--limit", "-n", default=20, type=click.IntRange(min=1), help="How many at most.")
@click.option("--session", "session_id", help="Only this session's.")
@click.option("--agent", shell_complete=completion.agents, help="Only this agent's.")
@click.option("--tool", help="Only this tool's.")
@click.option("--status", type=click.Choice(get_args(Status)), help="Only those that stand so.")
@since_option
@until_option
@json_option
def history(limit: int, since: str | None, until: str | None, as_json: bool, **filters: Any) -> None:
    """Requests, newest first."""
    filters |= span_of(since, until)
    if as_json:
        _print_array("history", limit, **filters)
        return

    def row(request: Detail) -> tuple[str, ...]:
        return (
            local_time(request.created_at),
            request.name,
            term(request.stage),
            escape.line(request.approver or term(request.cause or "", "cause")),
            escape.line(request.agent, 24),
            arguments.summary(request)[0],
        )

    rows = _rows(row, "history", limit, **filters)
    print_table(columns("approval.history"), rows, words("approval.no_history"))


@group.command()
@click.option("--all", "everything", is_flag=True, help="Also calls that run unasked.")
@json_option
def watch(everything: bool, as_json: bool) -> None:
    """Print what waits, and then each event as it happens."""
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_watch(everything, as_json))


def _print_event(event: Event, request: Detail | None, as_json: bool) -> None:
    if as_json:
        print_json(display.event_json(event) | {"request": request and display.as_json(request)})
        return
    if request:
        line, enough = arguments.summary(request)
        unread = f"  (nodgate approval show {request.code})" if request.code and not enough else ""
        unasked = "" if request.code else f"{term(request.status)} "
        told = f"{unasked}{term(request.risk_level)} {escape.line(request.agent, 40)}: {line}{unread}"
    else:
        told = f"{words('approval.by', actor=escape.line(event.actor))} {display.facts(event)}".rstrip()
    name = jsonvalue.decode(event.data).get("code") or event.request_id or "-"
    print(f"{local_time(event.at)}  {name:<6}  {padded(term(event.type, 'event'), 9)}  {told}", flush=True)


def _is_routine(event: Event) -> bool:
    """About a call that ran unasked."""
    data = jsonvalue.decode(event.data)
    return bool(event.request_id) and "code" not in data and data.get("status") != "denied"


async def _watch(everything: bool, as_json: bool) -> None:
    from nodgate.client.remote import Remote  # Slow to import.

    remote = Remote(None, None, given_config(), locate.OPERATOR_TOKEN_FILE, WATCH_PATIENCE, first_patience=0)
    async with Approver(remote) as approver:
        last_seq = (await approver.status()).audit_seq
        async for waiting in approver.each("pending"):
            requested = (await approver.call("story", list[Event], id=waiting.id))[0]
            if requested.seq <= last_seq:
                _print_event(requested, waiting, as_json)
        tell(words("approval.watching"))
        while True:
            for event in await approver.call(
                "events", list[Event], after=last_seq, seconds=remote.longest_wait
            ):
                last_seq = event.seq
                if everything or not _is_routine(event):
                    is_new = event.type == "requested"
                    _print_event(
                        event, await approver.get(event.request_id or "") if is_new else None, as_json
                    )
