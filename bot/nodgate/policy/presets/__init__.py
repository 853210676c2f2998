"""Ready-made policies: one TOML file each, beside this module.

They are written like `[security.approval]`, with additions: `why` has a text for each language, several
rules may share a name, and a rule has the further fields of `PresetRule`.
"""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from nodgate.core.effects import ALARMING

NAMES = ("coding", "common", "testing")

# The effect table says what is alarming. Where it says so of one of these commands, the alarm has a name of
# its own, and asks even if the user allows the command: `git push` should not mean `git push --force`.
NAMED_ALARMS = {
    "superuser": (ALARMING, ("sudo", "doas", "su", "pkexec", "chmod -R", "chown -R")),
    "recursive-delete": ({"destroy"}, ("rm -r", "find", "git clean", "shred", "rsync")),
    "force-push": ({"destroy"}, ("git push",)),
    "discard-work": (
        {"destroy"},
        ("git reset", "git stash", "git branch",
         "git checkout .", "git checkout -f", "git restore ."),
    ),
    "infrastructure": (
        {"destroy", "publish"},
        ("terraform", "kubectl delete", "helm uninstall", "docker system", "docker volume", "aws s3",
         "gh repo delete", "mkfs", "wipefs", "dd of=/dev/*", "dropdb"),
    ),
}  # fmt: skip


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def available(language: str = "en") -> dict[str, str]:
    """Each preset's name, and what it does in a line."""
    return {name: _read(name)["description"][language] for name in NAMES}


def entry_names() -> list[str]:
    """What `disable` may hold."""
    alarms = (*sorted(ALARMING), *NAMED_ALARMS, "download-and-run", "drop-tables")
    by_effect = [f"coding.{name}" for name in ("shell-edit", *alarms)]
    return [*by_effect, "common.destroy", "common.publish"] + [
        f"{name}.{entry['name'] if table == 'rules' else entry}"
        for name in NAMES
        for table in ("rules", "tools", "patterns")
        for entry in _read(name).get(table, ())
    ]


def groups() -> list[str]:
    return [f"@{name}" for name in _read("tools")]


def expanded(tools: Iterable[str]) -> list[str]:
    """With the tools of a group in place of its name, such as `@shell`."""
    return [name for tool in tools for name in (_read("tools")[tool[1:]] if tool in groups() else [tool])]


@lru_cache(4096)
def in_group(tool: str, group: str) -> bool:
    return any(fnmatchcase(tool, known) if "*" in known else tool == known for known in _read("tools")[group])


def tool_kind(tool: str) -> str | None:
    """`read` or `edit`, for a tool that is known to do that to the files that it names."""
    for name, kind in (("read", "read"), ("edit", "edit"), ("move", "edit")):
        if in_group(tool, name):
            return kind
    return None


def coding_rule(name: str, not_secret: tuple[str, ...] = ()) -> dict[str, Any]:
    return _without(coding_rules(name)[0], not_secret)


def coding_rules(name: str) -> list[dict[str, Any]]:
    return [rule for rule in _read("coding")["rules"] if rule["name"] == name]


def _without(rule: dict[str, Any], not_secret: tuple[str, ...]) -> dict[str, Any]:
    excluded = [f"!{path.rstrip('/')}{end}" for path in not_secret for end in ("", "/**")]
    is_of_secrets = rule["name"] in ("secrets", "credentials", "contents")
    return rule | {"paths": rule["paths"] + excluded} if is_of_secrets else rule


def tables(name: str, language: str, not_secret: tuple[str, ...]) -> dict[str, Any]:
    """As they would stand in a config file."""

    def rule(written: dict[str, Any]) -> dict[str, Any]:
        why = written.get("why", {}).get(language)
        return _without(written, not_secret) | {"tools": expanded(written["tools"]), "why": why}

    written = {key: value for key, value in _read(name).items() if key != "description"}
    return written | {"rules": list(map(rule, written.get("rules", ())))}
