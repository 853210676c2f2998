"""`nodgate hook`: puts a coding agent behind nodgate."""

import sys
from pathlib import Path

import click

from nodgate.cli import wording
from nodgate.cli.common import padded, print_json
from nodgate.cli.group import Group
from nodgate.cli.options import config_option, json_option, workspace_option
from nodgate.protocol.hosts import HOSTS

group = Group("hook", help="Put Claude Code, Codex or Gemini CLI behind nodgate.")


HOST = click.Choice(HOSTS, case_sensitive=False)
host_argument = click.argument("host", type=HOST)
project_option = click.option(
    "--project", is_flag=True, help="This folder's settings, in place of the user's."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the change.")


@group.command()
@host_argument
@click.option("--enforce", is_flag=True, help="Gate every call, and block it on any failure.")
@project_option
@click.option("--delay", help="Time to answer locally before the phone is asked. Default: 15s.")
@click.option("--wait", help="The longest that a call waits for a person. Default: 1h.")
@click.option(
    "--tell-stop/--no-tell-stop",
    default=None,
    help="Say when the agent has stopped, and take your reply while you are away.",
)
@click.option(
    "--preset/--no-preset", default=None, help="Add the `coding` preset to the config. Default: ask."
)
@workspace_option
@dry_run_option
@config_option
def install(
    host: str,
    enforce: bool,
    project: bool,
    delay: str | None,
    wait: str | None,
    tell_stop: bool | None,
    preset: bool | None,
    workspace: tuple[Path, ...],
    dry_run: bool,
    config: Path | None,
) -> None:
    """Forward the agent's permission prompts to your phone or, with --enforce, gate all its calls."""
    from nodgate.cli.hooks import installation, places

    choices = installation.choose(host, enforce, wait, delay, tell_stop)
    installation.install(places.find(host, project), choices, config, dry_run)
    if not dry_run:
        from nodgate.cli.hooks.preset import offer  # Slow to import.

        offer(config, preset, list(workspace))


@group.command()
@host_argument
@project_option
@dry_run_option
def uninstall(host: str, project: bool, dry_run: bool) -> None:
    """Take nodgate's entries out of the agent's settings, and leave all else."""
    from nodgate.cli.hooks import installation, places

    installation.uninstall(places.find(host, project), dry_run)


@group.command()
@click.argument("host", required=False, type=HOST)
@config_option
@json_option
def status(host: str | None, config: Path | None, as_json: bool) -> None:
    """Show where the hook is installed, and send a sample event through it. Exits 1 unless all is well."""
    from nodgate.cards import escape
    from nodgate.cli.hooks import doctor

    if as_json:
        wording.speak("en")
    findings = doctor.with_workspace_fault(doctor.examine([host] if host else HOSTS, config), config)
    if as_json:
        print_json([finding._asdict() | {"never_shown": finding.never_shown} for finding in findings])
    else:
        for finding in findings:
            print(
                padded(wording.words(f"result.{finding.result}"), 5),
                escape.line(finding.line, 2000),
            )
            for calls in finding.never_shown:
                print(" " * 5, wording.words("hook.never_shown", calls=calls))
        if not findings:
            wording.say("hook.none", name=host or "HOST")
    sys.exit(0 if findings and all(finding.ok for finding in findings) else 1)
