"""`nodgate init`, `demo` and `doctor`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from nodgate.cli.common import Channel, Config, Json, Workspaces, harmless, padded, print_json
from nodgate.cli.wording import say, speak, term, translate, words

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
    proxy: Annotated[str | None, Option(help="A proxy for the bot: HOST:PORT, or a socks5:// URL.")] = None,
    api_url: Annotated[str | None, Option(help="Another address of the platform's API.")] = None,
    chat_id: Annotated[str | None, Option(help="A group or channel that gets all cards.")] = None,
    topic_id: Annotated[
        str | None, Option(help="A topic of that group, where the platform has them.")
    ] = None,
    app_id: Annotated[str | None, Option(help="The app's ID, on Feishu. --token is then its secret.")] = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="Where the service listens.")] = None,
    preset: Annotated[
        list[str] | None, Option(help="A preset to switch on, or none. Default: coding.")
    ] = None,
    workspace: Workspaces = None,
    test_card: Annotated[bool, Option(help="Send a test card.")] = True,
    hooks: Annotated[
        bool | None, Option(help="Install the hook of each coding agent found. Default: ask.")
    ] = None,
    service: Annotated[bool | None, Option(help="Install and start the service. Default: ask.")] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Ask nothing. Only flags then install anything.")
    ] = False,
) -> None:
    """Connect a chat bot, pair your phone, write the config and send a test card."""
    from nodgate.cli.setup import wizard

    flags = wizard.Flags(
        channel=channel,
        token=token,
        approvers=approver or [],
        language=language,
        table={"proxy": proxy, "api_url": api_url, "app_id": app_id},
        group=(chat_id, topic_id),
        listen=listen,
        presets=preset or [],
        workspaces=workspace or [],
        test_card=test_card,
        hooks=hooks,
        service=service,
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
        bool, Option("--probe", help="If the service is stopped, listen for up to 35 s for a rival program.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check all that a card depends on, and give the remedy for each fault. Exits with 1 if there is one."""
    raise typer.Exit(asyncio.run(_report(config, PROBE_SECONDS if probe else 0, as_json)))


async def _report(config: Path | None, probe_seconds: int, as_json: bool) -> int:
    from nodgate.cli.setup import checks

    if as_json:
        speak("en")
    found = []
    async for finding in checks.findings(config, probe_seconds):
        found.append(finding)
        if not as_json:
            label = padded(words(f"result.{finding.result}"), 8) + padded(
                term(finding.check, "check_name"), 11
            )
            print(label + harmless(translate(finding.detail)), flush=True)
    faults = sum(finding.result == "fault" for finding in found)
    if as_json:
        print_json(found)
    else:
        say({0: "doctor.no_faults", 1: "doctor.one_fault"}.get(faults, "doctor.faults"), count=faults)
    return 1 if faults else 0
