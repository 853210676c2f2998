"""The settings as flat keys, which are stored, compared and logged."""

from collections.abc import Iterator
from typing import Any

from nodgate.config.settings import Settings
from nodgate.service.outbox import routing
from nodgate.text import jsonvalue, secrets


def _flatten(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        # By content, since the order of entries means nothing.
        yield from (
            (f"{key}.{entry.get('name') or ''}#{jsonvalue.digest(entry)[:6]}", entry) for entry in value
        )
    elif value is not None and value != {}:
        yield key, value


def _accounts(settings: Settings) -> Iterator[tuple[str, object]]:
    """The first platform's account, or 0, goes under the name alone, as format 1 stored it."""
    for name, person in settings.approvers.items():
        first, *others = person.model_dump(exclude={"hours", "timezone"}).items()
        yield name, first[1] or 0
        yield from ((f"{name}/{key}", account) for key, account in others)


def of(settings: Settings, policy_version: str) -> dict[str, Any]:
    """All that bears on who decides and what runs. URLs may hold secrets, so they appear as hashes."""
    approval = settings.approval.model_dump(mode="json", exclude_none=True)
    approval["notification"]["urls"] = [routing.url_address(url) for url in settings.notification.urls]
    return dict(
        _flatten(
            {
                **secrets.mask_value(approval),
                "policy_version": policy_version,
                "approvers": dict(_accounts(settings)),
                "hours": {
                    name: [*person.hours, person.timezone]
                    for name, person in settings.approvers.items()
                    if person.hours
                },
                "server": settings.server.model_dump(include={"max_pending", "retention"})
                | {"webhook_origins": list(settings.server.webhook_origins) or None},
                **{
                    name: table.model_dump(include=set(table.GROUP_KEYS))
                    | {"api_url": secrets.mask(table.api_url)}
                    for name, table in settings.platforms.items()
                },
            },
            "",
        )
    )


def changes(old: dict[str, Any], new: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The new values, and the keys to announce. A key that an earlier version lacked was at its default."""
    old = old and of(Settings(), "") | old
    changed = {key: new.get(key) for key in sorted({*new, *old}) if old.get(key) != new.get(key)}
    if urls := changed.get("notification.urls"):  # They are logged, and a hash lets a password be guessed.
        changed["notification.urls"] = len(urls)
    return changed, [key for key in changed if key != "policy_version"] or list(changed)
