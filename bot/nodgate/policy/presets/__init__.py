"""Ready-made policies: one TOML file each, beside this module.

They are written like `[security.approval]`, with three additions: `why` has a text for each language,
"@name" in a rule's `tools` stands for a list in tools.toml, and `inspect` has the disk look into a file.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nodgate.policy.entries import PolicySettings

NAMES = ("coding", "common", "testing")


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def available(language: str = "en") -> dict[str, str]:
    """Each preset's name, and what it does in a line."""
    return {name: _read(name)["description"][language] for name in NAMES}


def entry_names() -> list[str]:
    """What `disable` may hold."""
    return [
        f"{name}.{entry['name'] if table == 'rules' else entry}"
        for name in NAMES
        for table in ("rules", "tools", "patterns")
        for entry in _read(name).get(table, ())
    ]


def secret_paths(not_secret: tuple[str, ...]) -> list[str]:
    """The `paths` of `coding.secrets`."""
    [paths] = [rule["paths"] for rule in _read("coding")["rules"] if rule["name"] == "secrets"]
    return _less(paths, not_secret)


def _less(paths: list[str], not_secret: tuple[str, ...]) -> list[str]:
    return [*paths, *(f"!{path.rstrip('/')}{end}" for path in not_secret for end in ("", "/**"))]


@cache
def settings(name: str, language: str, not_secret: tuple[str, ...] = ()) -> "PolicySettings":
    from nodgate.policy.entries import PolicySettings, PresetRule

    def rule(written: dict[str, Any]) -> PresetRule:
        lists = (_read("tools")[tool[1:]] if tool.startswith("@") else [tool] for tool in written["tools"])
        why = written.get("why", {}).get(language)
        written = written | {"tools": [tool for tools in lists for tool in tools], "why": why}
        if written["name"] in ("secrets", "credentials"):
            written["paths"] = _less(written["paths"], not_secret)
        return PresetRule.model_validate(written)

    tables = {key: value for key, value in _read(name).items() if key != "description"}
    return PolicySettings.model_validate(tables | {"rules": [rule(r) for r in tables.get("rules", ())]})
