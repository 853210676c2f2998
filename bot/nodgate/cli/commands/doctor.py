"""`nodgate doctor`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from nodgate.cli.common import Config, Json, harmless, print_json

# Longer than the half minute for which common libraries back off.
PROBE_SECONDS = 35

app = typer.Typer()


@app.command()
def doctor(
    config: Config = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="If the service is stopped, poll for 35 s to find a rival poller.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check all that a card depends on, and tell the remedy for each fault. Exits with 1 if there is one."""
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
