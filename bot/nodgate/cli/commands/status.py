"""`nodgate status`."""

import typer

from nodgate.cards import escape
from nodgate.cli.common import Config, Json, call, print_json, print_paused, print_stopped
from nodgate.core.autonomy import LEVELS
from nodgate.protocol.status import ServiceStatus

app = typer.Typer()


@app.command()
def status(config: Config = None, as_json: Json = False) -> None:
    """How the service stands, with the head of the audit log."""
    now = call(config, "status", ServiceStatus)
    if as_json:
        print_json(now)
        return
    if now.stopped:
        print_stopped()
    if now.paused:
        print_paused(now.paused_until)
    if now.watching:
        print("Only watching: what would ask runs.")
    print(f"Waiting: {now.pending}")
    print(f"Default level: {now.level} {LEVELS[now.level].name}")
    for name, channel in now.channels.items():
        print(f"Channel {name}: {channel.state}. {escape.line(channel.detail or '', 500)}".rstrip())
    print(f"Policy: {now.policy_version}")
    print(f"Audit log: {now.audit_seq} events, head {now.audit_head}")
