"""`nodgate check`."""

import typer

from nodgate.cli.common import Config, Json, harmless, print_json
from nodgate.cli.config_check import examine
from nodgate.config import locate

app = typer.Typer()


@app.command()
def check(config: Config = None, as_json: Json = False) -> None:
    """Check the settings, the policy and the templates. Needs no service, and calls nobody."""
    path, (faults, warnings) = locate.config_file(config), examine(config)
    if as_json:
        print_json({"config": path and str(path), "ok": not faults, "faults": faults, "warnings": warnings})
    else:
        lines = [*(f"fault: {fault}" for fault in faults), *(f"warning: {warning}" for warning in warnings)]
        if path:
            lines.append(f"{path} {'cannot be used' if faults else 'is valid'}.")
        else:
            lines.append(f"There is no {locate.default_config()}, so everything asks at the terminal.")
        print(harmless("\n".join(lines)))
    raise typer.Exit(1 if faults else 0)
