"""The commands that show or change how much asks, and who answers."""

import click

from nodgate.cards import escape
from nodgate.cli import completion
from nodgate.cli.common import (
    call,
    harmless,
    local_time,
    print_json,
    print_table,
)
from nodgate.cli.options import Command, json_option
from nodgate.cli.wording import columns, language, say, term, translate, words
from nodgate.core import times
from nodgate.core.autonomy import LEVELS
from nodgate.errors import NodgateError
from nodgate.protocol.sessions import Sessions
from nodgate.protocol.status import ServiceStatus
from nodgate.protocol.trust import Controls, Levels, typed_pause
from nodgate.protocol.wire import Nothing

_COUNTS = ("executions", "successes", "failures", "overrides")


def _named(level: int) -> str:
    return f"{level} {term(LEVELS[level].name)}"


def _print_paused(until: int | None) -> None:
    say("status.paused_until" if until else "status.paused", time=until and local_time(until))


@click.command(cls=Command)
@json_option
def status(as_json: bool) -> None:
    """How the service stands, with the head of the audit log."""
    now = call("status", ServiceStatus)
    if as_json:
        print_json(now)
        return
    if now.stopped:
        say("status.stopped")
    if now.paused:
        _print_paused(now.paused_until)
    if now.watching:
        say("status.watching")
    say("status.waiting", count=now.pending)
    say("status.level", level=_named(now.level))
    for name, channel in now.channels.items():
        detail = escape.line(translate(channel.detail), 500) if channel.detail else ""
        print(words("status.channel", name=name, state=term(channel.state), detail=detail).rstrip())
    say("status.policy", version=now.policy_version)
    say("status.audit", count=now.audit_seq, head=now.audit_head)
    if (live := call("sessions", Sessions)).sessions or live.away or now.access_news:
        from nodgate.cards import catalogue, sessions, text

        t = catalogue.shipped(language(), "locales")
        for news in now.access_news:
            print(local_time(news.at), text.plain(t(f"notice.{news.notice.kind}", **news.notice.fields)))
        if overview := sessions.overview(t, live, times.now()):
            print(text.plain(overview))


@click.command(cls=Command)
def stop() -> None:
    """Deny all that waits, and every new call until `resume`. The service keeps running."""
    call("stop", Controls)
    say("status.stopped")


@click.command(cls=Command)
@click.argument("duration", nargs=-1, help="Minutes, or such as 2h. Default: until resumed.")
def pause(duration: tuple[str, ...]) -> None:
    """Make every call ask, grants or not."""
    until = call("pause", Controls, duration=typed_pause(" ".join(duration))).paused_until
    _print_paused(until)


@click.command(cls=Command)
def resume() -> None:
    """End a pause or a stop."""
    call("resume", Controls)
    say("status.resumed")


@click.command(cls=Command)
@click.argument(
    "agent", required=False, shell_complete=completion.agents, help="Leave it out to set the default."
)
@click.argument(
    "level", required=False, help="1 to 5, a name such as assisted, or `default` to follow the default."
)
@json_option
def level(agent: str | None, level: str | None, as_json: bool) -> None:
    """Show the autonomy levels. `level 4` sets the default, and `level AGENT 4` one agent's."""
    if level is None:
        agent, level = None, agent
    if level is not None:
        call("set_level", Nothing, level=level, agent=agent)
    levels = call("levels", Levels)
    if as_json:
        agents = [
            {"id": a.id, "name": a.name, "level": a.record.level, "follows_default": a.level is None}
            | {count: getattr(a.record, count) for count in _COUNTS}
            for a in levels.agents
        ]
        print_json({"default": levels.default, "agents": agents})
        return
    say("status.level", level=_named(levels.default))
    rows = (
        (
            escape.line(a.name, 40),
            _named(a.record.level) + words("status.default") * (a.level is None),
            *(str(getattr(a.record, count)) for count in _COUNTS),
        )
        for a in levels.agents
    )
    print_table(columns("status.levels"), rows, words("agent.none"))


@click.command(cls=Command)
@click.argument("name", help="Another approver, or `off` to take your vote back.")
@click.argument("duration", default="1h", help="For how long.")
def delegate(name: str, duration: str) -> None:
    """Lend your vote to another approver. Takes an approver's token in NODGATE_TOKEN."""
    holder = None if name.lower() == "off" else name
    try:
        call("delegate", Nothing, to=holder, duration=duration)
    except NodgateError as error:
        if error.code == "forbidden":
            error.message += " " + words("status.needs_token")
        raise
    print(
        harmless(words("status.delegated" if holder else "status.vote_back", name=holder, duration=duration))
    )
