"""Ready-made policies: one TOML file each, beside this module.

They are written like `[security.approval]`, with three additions: `why` has a text for each language,
"@name" in a rule's `tools` stands for a list in tools.toml, and `inspect` names a check of the file itself.
"""

import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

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


def tool_kind(tool: str) -> str | None:
    """`read` or `edit`, for a tool that is known to do that to the files that it names."""
    for name, kind in (("read", "read"), ("edit", "edit"), ("move", "edit")):
        if any(fnmatchcase(tool, known) if "*" in known else tool == known for known in _read("tools")[name]):
            return kind
    return None


def coding_rule(name: str, not_secret: tuple[str, ...] = ()) -> dict[str, Any]:
    return next(_less(rule, not_secret) for rule in _read("coding")["rules"] if rule["name"] == name)


def _less(rule: dict[str, Any], not_secret: tuple[str, ...]) -> dict[str, Any]:
    excluded = [f"!{path.rstrip('/')}{end}" for path in not_secret for end in ("", "/**")]
    return rule | {"paths": rule["paths"] + excluded} if rule["name"] in ("secrets", "credentials") else rule


def tables(name: str, language: str, not_secret: tuple[str, ...]) -> dict[str, Any]:
    """As they would stand in a config file."""

    def rule(written: dict[str, Any]) -> dict[str, Any]:
        lists = (_read("tools")[tool[1:]] if tool.startswith("@") else [tool] for tool in written["tools"])
        why = written.get("why", {}).get(language)
        return _less(written, not_secret) | {"tools": [tool for tools in lists for tool in tools], "why": why}

    written = {key: value for key, value in _read(name).items() if key != "description"}
    return written | {"rules": list(map(rule, written.get("rules", ())))}
