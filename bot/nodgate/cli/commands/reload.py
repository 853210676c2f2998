"""`nodgate reload`."""

import typer

from nodgate.cli.common import Config, Json, call, harmless, print_json
from nodgate.errors import NodgateError

app = typer.Typer()


def reloaded(changed: list[str]) -> str:
    """A new token or proxy is taken up too, but is not among the logged settings."""
    return harmless(f"Reloaded. Changed: {', '.join(changed) or 'no policy and no approver'}.")


@app.command()
def reload(config: Config = None, as_json: Json = False) -> None:
    """Have the service read its config again. If the file is bad, the old settings stay."""
    try:
        changed = call(config, "reload", list[str])
    except NodgateError as refusal:
        if refusal.code != "invalid_config":
            raise
        raise NodgateError(refusal.code, f"The old settings stay. {refusal}") from None
    if as_json:
        print_json(changed)
    else:
        print(reloaded(changed))
