"""Ready-made policies: one TOML file each, beside this module."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent
NAMES = tuple(sorted(path.stem for path in _FOLDER.glob("*.toml")))


@cache
def read(name: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))


def available(language: str = "en") -> dict[str, str]:
    """Each preset's name, and what it does in a line."""
    return {name: read(name)["description"][language] for name in NAMES}
