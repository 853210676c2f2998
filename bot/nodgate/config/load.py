"""Reads the config file, and reports all its faults at once."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nodgate.config import locate, platforms
from nodgate.config.settings import Settings
from nodgate.errors import ConfigError
from nodgate.policy.paths import WORKSPACE
from nodgate.policy.review import failed_examples
from nodgate.policy.values import nearest

Location = tuple[int | str, ...]
Fault = tuple[str, str, str]
"""The key, the fault, and the key without which it cannot be judged."""

APPROVER_NAME = re.compile(r"\w[\w.@-]{0,31}")
RESERVED_NAMES = ("operator", "nodgate", "terminal")

_RULES = ("security", "approval", "rules")
_EXPECTED = {
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "string": "text in quotes",
    "path": "a path in quotes",
    "dict": "a table",
    "model": "a table",
    "tuple": "a list",
    "list": "a list",
}


def load(given: locate.ConfigPath = None, *, need_token: bool = True) -> Settings:
    """With no file, the defaults: everything asks at the terminal."""
    path = locate.config_file(given)
    return parse(locate.read_toml(path) if path else {}, path, need_token=need_token)


def parse(
    data: dict[str, Any], path: Path | None, *, need_token: bool = True, need_people: bool = True
) -> Settings:
    """Takes faulty keys out of `data` as it goes, so that one fault hides no other."""
    faults: list[str] = []
    dropped: set[Location] = set()
    while True:
        try:
            settings = Settings.model_validate(data, context={"path": path})
            break
        except ValidationError as error:
            errors = error.errors()
        for found in errors:
            location = found["loc"]
            # A table that lost a key in an earlier round may now only seem wrong.
            lost = [str(gone[-1]) for gone in dropped if gone[:-1] == location]
            if location not in dropped and not any(key in found["msg"] for key in lost):
                faults.append(f"{_key(location)}: {_explain(found)}")
        # A table that lacks a key goes in a later round, once its other faults are out.
        present = [found for found in errors if found["type"] != "missing"] or errors
        for holder, location in [_holder(data, found["loc"]) for found in present]:
            if isinstance(holder, list):
                holder[int(location[-1])] = {}  # The rules after it keep their numbers.
            else:
                holder.pop(location[-1], None)
            dropped.add(location)

    for key, fault, rests_on in [
        *_channel_faults(settings, need_token, need_people),
        *_contradictions(settings),
    ]:
        if not any(rests_on in gone for gone in dropped):
            faults.append(f"{key}: {fault}")
    faults += _rule_faults(settings, dropped)
    if faults:
        raise ConfigError(path or "The configuration", list(dict.fromkeys(faults)))
    return settings


def warnings(settings: Settings) -> list[str]:
    """What does not stop the start, but will not work as it is written."""
    approval = settings.approval
    lists = {**approval.entries(), **{f'chains."{name}"': chain for name, chain in approval.chains.items()}}
    found = [
        f'security.approval.{key}: "{name}" is not paired, so cannot vote; run `nodgate approver add {name}`'
        for key, entry in lists.items()
        for name in (*entry.approvers, *entry.escalate_to)
        if name not in settings.approvers
    ]
    if not settings.approvers:
        found += [
            f"security.approval.{key}.second_factor: only an approver has one; add [approvers.NAME]"
            for key, entry in lists.items()
            if entry.second_factor
        ]
    if "channels" not in settings.notification.model_fields_set:
        found += [
            f'security.approval.notification.channels: add "{platform}", or no card reaches a phone'
            for platform in settings.platforms
            if settings.accounts(platform)
        ]
    if not approval.enabled:
        found.append("security.approval.enabled is false: nodgate only watches, and what would ask runs")
    return found


def _channel_faults(settings: Settings, need_token: bool, need_people: bool) -> Iterator[Fault]:
    for name in settings.approvers:
        if not APPROVER_NAME.fullmatch(name) or name.lower() in RESERVED_NAMES:
            fault = f"a name is one word of up to 32 letters, and none of {', '.join(RESERVED_NAMES)}"
            yield _key(("approvers", name)), f"{fault}; rename it", ""
    for platform in settings.platforms:
        for name, account in settings.accounts(platform).items():
            if (first := settings.approver_of(platform, account)) != name:
                key = _key(("approvers", name, platforms.account_key(platform)))
                yield key, f"{first} has the same ID, and one person has one vote; remove one", ""

    key = "security.approval.notification.channels"
    if not settings.notification.channels:
        yield key, f'is empty, so nobody could approve; add "{platforms.DEFAULT}" or "cli"', "channels"
    for platform, table in settings.platforms_in_use.items():
        if need_people and not settings.accounts(platform):
            remedy = f"add [approvers.NAME] with a {platforms.account_key(platform)}, or run `nodgate init`"
            yield key, f'"{platform}" has no approvers; {remedy}', "approvers"
        try:
            if need_token:
                table.tokens()
        except ValueError as error:
            yield platform, str(error), next(iter(table.TOKEN_VARIABLES))


def _contradictions(settings: Settings) -> Iterator[Fault]:
    chains = settings.approval.chains
    for key, entry in settings.approval.entries().items():
        if entry.chain is not None and entry.chain not in chains:
            hint = nearest(entry.chain, chains) or f'; add [security.approval.chains."{entry.chain}"]'
            yield f"security.approval.{key}.chain", f"there is no such chain{hint}", "chains"
    for name, entry in settings.approval.tools.items():
        key = _key(("security", "approval", "tools", name))
        if "*" in name:
            yield key, "tools takes exact names; move it to security.approval.patterns", ""
        if name in chains and entry.policy == "auto_approve":
            yield key, '"auto_approve" contradicts the chain of that name; remove one of them', ""


def _rule_faults(settings: Settings, dropped: set[Location]) -> Iterator[str]:
    rules = settings.approval.rules
    damaged = {gone[3] for gone in dropped if gone[:3] == _RULES and len(gone) > 3}
    no_workspaces = any("workspaces" in gone for gone in dropped)
    policy = settings.policy() if any(rule.match or rule.not_match for rule in rules) else None
    numbers: dict[str, int] = {}
    for number, rule in enumerate(rules):
        key = _key((*_RULES, number))
        if rule.name and (first := numbers.setdefault(rule.name, number)) != number:
            yield f"{key}.name: rule {first + 1} has the same name; rename one"
        if policy and number not in damaged and not (no_workspaces and WORKSPACE in "".join(rule.paths)):
            yield from (f"{key}.{fault}" for fault in failed_examples(policy, rule))


def _key(location: Location) -> str:
    key = ""
    for part in location:
        if isinstance(part, int):
            key += f"[{part + 1}]"
        else:
            key += "." + (part if re.fullmatch(r"[\w-]+", part) else f'"{part}"')
    return key[1:]


def _explain(error: ErrorDetails) -> str:
    kind, location = error["type"], error["loc"]
    if kind == "extra_forbidden":
        return _unknown_key(location, error["input"])
    if kind == "missing":
        return "is missing; add it"
    if kind == "too_short":
        return "is empty, so nothing would match; fill it or remove it"
    if location == _RULES:
        return "must be a list of tables; head each rule with [[security.approval.rules]], in double brackets"
    expected = _EXPECTED.get(kind.partition("_")[0])
    if expected and kind.endswith(("type", "parsing", "float")):
        return f"must be {expected}"
    return error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")


def _unknown_key(location: Location, value: object) -> str:
    word = str(location[-1])
    if (table := Settings().platforms.get(str(location[0]))) and word in ("token", "bot_token"):
        ways = "; and ".join(f"{variable}, or {key}" for key, variable in table.TOKEN_VARIABLES.items())
        return f"the token does not belong in this file; set {ways}"
    if isinstance(value, dict) and len(location) == 5 and location[2] in ("tools", "patterns", "chains"):
        return f'unknown key; a name with a dot needs quotes: {location[2]}."{location[3]}.{word}"'
    tables = dict(_tables(Settings, ()))
    known = next(
        keys
        for place, keys in tables.items()
        if len(place) == len(location) - 1
        and all(a in ("*", b) for a, b in zip(place, location, strict=False))
    )
    homes = [".".join(place) for place, keys in tables.items() if word in keys and place]
    homes.sort(key=lambda home: "rules" in home)
    home = re.sub(r"(.*rules)\.\*$", r"[\1]", homes[0]).replace("*", "NAME") if homes else None
    hint = f"; it belongs under [{home}]" if home else nearest(word, known)
    return "unknown key" + (hint or f"; the keys here are {', '.join(known)}")


def _tables(annotation: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Every table that the file may have, with its keys. A star stands for any name or position."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield place, list(annotation.model_fields)
        for name, field in annotation.model_fields.items():
            yield from _tables(field.annotation, (*place, name))
    many = getattr(annotation, "__origin__", None) in (dict, list, tuple)
    for inner in get_args(annotation):
        yield from _tables(inner, (*place, "*") if many else place)


def _holder(data: dict[str, Any], location: Location) -> tuple[Any, Location]:
    """The deepest key on the way to `location`, and its table. Lists go whole, except that of rules."""
    holder: Any = data
    depth = 1
    while depth < len(location):
        inner = holder[location[depth - 1]]
        rules = location[:depth] == _RULES and isinstance(inner, list)
        if not rules and (not isinstance(inner, dict) or location[depth] not in inner):
            break
        holder, depth = inner, depth + 1
    return holder, location[:depth]
