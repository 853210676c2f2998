"""`nodgate init`, `demo` and `doctor`."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import click

from nodgate.cli.common import harmless, padded, print_json
from nodgate.cli.options import channel_option, config_option, json_option, workspace_option
from nodgate.cli.wording import say, speak, term, translate, words

# Longer than the half minute for which common libraries back off.
PROBE_SECONDS = 35


@click.command()
@config_option
@channel_option
@click.option("--token", help="The bot's token. Other users can see a flag, but not a variable.")
@click.option(
    "--approver",
    multiple=True,
    metavar="NAME[=ID]",
    help="An approver, who is paired unless the ID is given.",
)
@click.option("--language", help="en or zh.")
@click.option("--proxy", help="A proxy for the bot: HOST:PORT, or a socks5:// URL.")
@click.option("--api-url", help="Another address of the platform's API.")
@click.option("--chat-id", help="A group or channel that gets all cards.")
@click.option("--topic-id", help="A topic of that group, where the platform has them.")
@click.option("--app-id", help="The app's ID, on Feishu. --token is then its secret.")
@click.option("--listen", metavar="HOST:PORT", help="Where the service listens.")
@click.option("--preset", multiple=True, help="A preset to switch on, or none. Default: coding.")
@workspace_option
@click.option("--test-card/--no-test-card", default=True, help="Send a test card.")
@click.option(
    "--hooks/--no-hooks", default=None, help="Install the hook of each coding agent found. Default: ask."
)
@click.option("--service/--no-service", default=None, help="Install and start the service. Default: ask.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing. Only flags then install anything.")
def init(config: Path | None, **flags: Any) -> None:
    """Connect a chat bot, pair your phone, write the config and send a test card."""
    from nodgate.cli.setup import wizard

    wizard.run(config, wizard.Flags(**flags))


@click.command()
@config_option
@click.option("--language", help="en or zh. Default: the config's.")
def demo(config: Path | None, language: str | None) -> None:
    """Watch a small agent work on scratch files. It asks here, or on the phone if a chat is set up."""
    from nodgate.cli.demo import run

    asyncio.run(run(config, language))


@click.command()
@config_option
@click.option(
    "--probe", is_flag=True, help="If the service is stopped, listen for up to 35 s for a rival program."
)
@json_option
def doctor(config: Path | None, probe: bool, as_json: bool) -> None:
    """Check all that a card depends on, and give the remedy for each fault. Exits with 1 if there is one."""
    sys.exit(asyncio.run(_report(config, PROBE_SECONDS if probe else 0, as_json)))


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
