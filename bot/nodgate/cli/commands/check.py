"""`nodgate check`."""

import sys
from pathlib import Path

import click

from nodgate.cli.common import harmless, print_json
from nodgate.cli.config_check import examine
from nodgate.cli.options import config_option, json_option
from nodgate.cli.wording import translate, words
from nodgate.config import locate


@click.command()
@config_option
@json_option
def check(config: Path | None, as_json: bool) -> None:
    """Check the settings, the policy and the templates. Needs no service, and calls nobody."""
    path, (faults, warnings) = locate.config_file(config), examine(config)
    if as_json:
        print_json({"config": path and str(path), "ok": not faults, "faults": faults, "warnings": warnings})
    else:
        lines = [words("check.fault", text=translate(fault)) for fault in faults]
        lines += [words("check.warning", text=translate(warning)) for warning in warnings]
        verdict = "no_config" if not path else "unusable" if faults else "valid"
        lines.append(words(f"check.{verdict}", path=path or locate.default_config()))
        print(harmless("\n".join(lines)))
    sys.exit(1 if faults else 0)
