"""`nodgate init`, `demo` and `doctor`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from nodgate.cli.common import Channel, Config, Json, harmless, print_json

# Longer than the half minute for which common libraries back off.
PROBE_SECONDS = 35

app = typer.Typer()


@app.command()
def init(
    config: Config = None,
    channel: Channel = None,
    token: Annotated[
        str | None,
        Option(help="The bot's token. Other users can see a flag, but not a variable."),
    ] = None,
    approver: Annotated[
        list[str] | None,
        Option(metavar="NAME[=ID]", help="An approver, who is paired unless the ID is given."),
    ] = None,
    language: Annotated[str | None, Option(help="en or zh.")] = None,
    proxy: Annotated[str | None, Option(help="An http:// or socks5:// proxy for the bot.")] = None,
    api_url: Annotated[str | None, Option(help="Another address of the platform's API.")] = None,
    chat_id: Annotated[str | None, Option(help="A group or channel that gets all cards.")] = None,
    topic_id: Annotated[str | None, Option(help="A topic of that group, on Telegram.")] = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Where the service listens.")] = None,
    preset: Annotated[list[str] | None, Option(help="A preset to switch on, or none.")] = None,
    workspace: Annotated[list[Path] | None, Option(help="A folder in which agents work.")] = None,
    test_card: Annotated[bool, Option(help="Send a test card.")] = True,
    yes: Annotated[bool, Option("--yes", "-y", help="Ask nothing, and take the defaults.")] = False,
) -> None:
    """Connect a chat bot, pair your phone, write the config and send a test card."""
    from nodgate.cli.setup import wizard

    flags = wizard.Flags(
        channel=channel,
        token=token,
        approvers=approver or [],
        language=language,
        table={"proxy": proxy, "api_url": api_url},
        group=(chat_id, topic_id),
        listen=listen,
        presets=preset or [],
        workspaces=workspace or [],
        test_card=test_card,
        prompts=not yes,
    )
    wizard.run(config, flags)


@app.command()
def demo(
    config: Config = None,
    language: Annotated[str | None, Option(help="en or zh. Default: the config's.")] = None,
) -> None:
    """Watch a small agent work on scratch files. It asks here, or on the phone if a chat is set up."""
    from nodgate.cli.demo import run

    asyncio.run(run(config, language))


@app.command()
def doctor(
    config: Config = None,
    probe: Annotated[
        bool, Option("--probe", help="If the service is stopped, poll for 35 s to find a rival poller.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check all that a card depends on, and give the remedy for each fault. Exits with 1 if there is one."""
    raise typer.Exit(asyncio.run(_report(config, PROBE_SECONDS if probe else 0, as_json)))


async def _report(config: Path | None, probe_seconds: int, as_json: bool) -> int:
    from nodgate.cli.setup import checks

    found = []
    async for finding in checks.findings(config, probe_seconds):
        found.append(finding)
        if not as_json:
            result = "FAULT" if finding.result == "fault" else finding.result
            print(f"{result:8}{finding.check:11}{harmless(finding.detail)}", flush=True)
    faults = sum(finding.result == "fault" for finding in found)
    if as_json:
        print_json(found)
    else:
        print(f"\n{faults or 'No'} fault{'s' * (faults != 1)} found.")
    return 1 if faults else 0
