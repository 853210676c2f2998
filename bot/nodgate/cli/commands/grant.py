"""`nodgate grant`."""

from typing import Any, get_args

import click
import msgspec

from nodgate.cards import escape
from nodgate.cli import completion, display
from nodgate.cli.common import (
    call,
    failure,
    local_time,
    print_json,
    print_table,
)
from nodgate.cli.group import Group
from nodgate.cli.options import json_option, yes_option
from nodgate.cli.wording import columns, language, say, term, words
from nodgate.core import lifecycle
from nodgate.core.grants import Grant, Scope
from nodgate.core.request import Detail
from nodgate.text import secrets

group = Group("grant", help="Standing answers: allow or deny calls like this one.")


def _as_json(grant: Grant) -> Any:
    return secrets.mask_value(msgspec.structs.asdict(grant))


def _covers(grant: Grant) -> str:
    from nodgate.cards import catalogue, offers, plain

    named = escape.line(" ".join([grant.tool, *grant.prefix]))
    if grant.scope == "effect":
        return f"{named}: {plain.words(offers.covers(catalogue.shipped(language(), 'locales'), grant))}"
    return (
        words("grant.as_in", call=named, code=grant.request_code)
        if grant.scope in ("call", "deny")
        else named
    )


def _print(grants: list[Grant]) -> None:
    rows = (
        (
            grant.id,
            escape.line(grant.agent, 24),
            term(grant.scope),
            local_time(grant.expires_at) if grant.expires_at else words("grant.forever"),
            escape.line(grant.session_id or words("grant.any"), 24),
            escape.line(grant.approver),
            _covers(grant),
        )
        for grant in grants
    )
    print_table(columns("grant.heading"), rows, words("grant.none"))


@group.command()
@click.argument("code", shell_complete=completion.codes, help="A request that waits.")
@click.option(
    "--scope",
    default="call",
    type=click.Choice(get_args(Scope)),
    help="What it does, this exact call, its prefix, its tool; or always deny.",
)
@click.option("--for", "duration", help="Such as 1h. Default: its session; a denial, until revoked.")
@yes_option
@json_option
def add(code: str, scope: Scope, duration: str | None, yes: bool, as_json: bool) -> None:
    """Answer a request, and calls like it from now on. The terms are shown and confirmed first."""
    from nodgate.cards import offers, plain

    request = call("get", Detail, id=code)
    lifecycle.require_pending(request)
    if scope != "deny":
        if scope not in request.grant_scopes:
            possible = ", ".join(request.grant_scopes) or words("grant.no_scopes")
            raise failure("not_grantable", "grant.not_offered", scopes=possible)
        if not (duration or request.session_id):
            raise failure("not_grantable", "grant.no_session")
        renderer = display.renderer()
        shown = [
            display.card(renderer, request, display.screen()),
            plain.words(renderer.t("grant.intro", agent=request.agent)),
            plain.words(offers.terms(renderer.t, request, scope)),
        ]
        key = "grant.for_time" if duration else "grant.for_session"
        display.confirm("\n".join(shown), words(key, duration=escape.line(duration or "")), yes)
    grant = call("grant", Grant, id=request.id, scope=scope, duration=duration)
    if as_json:
        print_json(_as_json(grant))
    else:
        _print([grant])


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """The grants and standing denials that hold now."""
    grants = call("grants", list[Grant])
    if as_json:
        print_json([_as_json(grant) for grant in grants])
    else:
        _print(grants)


@group.command()
@click.argument(
    "ids", nargs=-1, required=True, shell_complete=completion.grants, help="As `grant list` shows."
)
def revoke(ids: tuple[str, ...]) -> None:
    """End grants or standing denials."""
    for grant_id in ids:
        say("grant.revoked", id=call("revoke", Grant, id=grant_id).id)
