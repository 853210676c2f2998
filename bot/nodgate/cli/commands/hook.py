"""`nodgate hook`: puts a coding agent behind nodgate."""

from typing import Annotated, Literal

import typer

from nodgate.cli import wording
from nodgate.cli.common import Config, Json, Workspaces, padded, print_json
from nodgate.protocol.hosts import HOSTS

app = typer.Typer(
    name="hook", help="Put Claude Code, Codex or Gemini CLI behind nodgate.", no_args_is_help=True
)


HostName = Literal["claude", "codex", "gemini"]
Host = Annotated[HostName, typer.Argument(case_sensitive=False)]
Project = Annotated[bool, typer.Option("--project", help="This folder's settings, in place of the user's.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the change.")]


@app.command()
def install(
    host: Host,
    enforce: Annotated[
        bool, typer.Option("--enforce", help="Gate every call, and block it on any failure.")
    ] = False,
    project: Project = False,
    delay: Annotated[
        str | None,
        typer.Option(help="Time to answer locally before the phone is asked. Default: 15s."),
    ] = None,
    wait: Annotated[
        str | None, typer.Option(help="The longest that a call waits for a person. Default: 1h.")
    ] = None,
    tell_stop: Annotated[
        bool | None,
        typer.Option(help="Say when the agent has stopped, and take your reply while you are away."),
    ] = None,
    preset: Annotated[
        bool | None, typer.Option(help="Add the `coding` preset to the config. Default: ask.")
    ] = None,
    workspace: Workspaces = None,
    dry_run: DryRun = False,
    config: Config = None,
) -> None:
    """Forward the agent's permission prompts to your phone or, with --enforce, gate all its calls."""
    from nodgate.cli.hooks import installation, places

    choices = installation.choose(host, enforce, wait, delay, tell_stop)
    installation.install(places.find(host, project), choices, config, dry_run)
    if not dry_run:
        from nodgate.cli.hooks.preset import offer  # Slow to import.

        offer(config, preset, workspace or [])


@app.command()
def uninstall(host: Host, project: Project = False, dry_run: DryRun = False) -> None:
    """Take nodgate's entries out of the agent's settings, and leave all else."""
    from nodgate.cli.hooks import installation, places

    installation.uninstall(places.find(host, project), dry_run)


@app.command()
def status(
    host: Annotated[HostName | None, typer.Argument(case_sensitive=False)] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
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
    raise typer.Exit(0 if findings and all(finding.ok for finding in findings) else 1)
