"""Adding and removing approvers and the group, for `init` and `approver`."""

import asyncio

from nodgate.cli.common import complain
from nodgate.cli.setup import access, pairing
from nodgate.cli.setup.connection import Connection, stored_token
from nodgate.cli.setup.dialog import Dialog
from nodgate.config import load
from nodgate.config.edit import CHANNELS, Draft
from nodgate.config.settings import Settings
from nodgate.core.errors import NodgateError
from nodgate.policy.values import nearest

CHAT_ID, TOPIC_ID = ("telegram", "chat_id"), ("telegram", "topic_id")


def set_person(draft: Draft, name: str, telegram_id: object) -> None:
    draft.set(("approvers", name, "telegram_id"), telegram_id)


def use_telegram(draft: Draft) -> None:
    channels = draft.settings().notification.channels
    if "telegram" not in channels:
        draft.changes[CHANNELS] = ["telegram", *channels]


def pair(draft: Draft, connection: Connection, name: str | None, *, group: bool = False) -> None:
    dialog = connection.dialog
    if name:
        draft.check(("approvers", name), {})  # Before anybody picks up a phone.
    if not dialog.prompts:
        raise dialog.error("pairing.needs_terminal")
    sender = asyncio.run(pairing.pair(Draft(draft.path).settings(), connection, name, group=group))
    if group:
        draft.changes |= {CHAT_ID: sender.chat_id, TOPIC_ID: sender.topic_id}
    known_as = draft.settings().approver_of(sender.user_id)
    if name and known_as not in (None, name):
        dialog.say("pairing.known", id=sender.user_id, known=known_as, name=name)
    elif name:
        set_person(draft, name, sender.user_id)


async def unreachable(settings: Settings, connection: Connection) -> dict[str | None, str]:
    """What is wrong, by approver. With a group, which has no name, only the group gets cards."""
    group, topic = settings.telegram.chat_id, settings.telegram.thread_id
    chats: dict[str | None, int | None] = (
        {None: group} if group else {name: person.telegram_id for name, person in settings.approvers.items()}
    )
    return {
        name: fault
        for name, chat in chats.items()
        if chat and (fault := await connection.chat_fault(name, chat, topic))
    }


def add(draft: Draft, name: str | None, telegram_id: int | None, group: bool, chat: tuple[int, int]) -> None:
    """`chat` is the group's ID and topic, with zero for what was not given."""
    before = load.load(draft.path, need_token=False)
    dialog = Dialog(before.notification.language)
    if name and telegram_id is not None:
        set_person(draft, name, telegram_id)
    if any(chat):
        draft.changes |= {CHAT_ID: chat[0] or before.telegram.chat_id, TOPIC_ID: chat[1] or None}
    unpaired = name if telegram_id is None else None
    if unpaired or (group and not any(chat)):
        try:
            connection = Connection(before.telegram.token(), before.telegram, dialog)
        except ValueError as fault:
            raise dialog.error("people.no_token", cause=fault) from None
        pair(draft, connection, unpaired, group=group and not any(chat))
        use_telegram(draft)
    elif telegram_id and not before.chats() and stored_token(before.telegram):
        use_telegram(draft)
    if not draft.changes:
        raise dialog.error("people.nothing")
    after = draft.save()
    if name in after.approvers:
        dialog.say("people.added", name=name, id=after.approvers[name].telegram_id)
    if CHAT_ID in draft.changes:
        dialog.say("people.group_added", id=after.telegram.chat_id)
    _apply(after, dialog)
    if telegram_id or any(chat):
        dialog.say("people.untried")


def remove(draft: Draft, name: str | None, group: bool) -> None:
    before = load.load(draft.path, need_token=False)
    dialog = Dialog(before.notification.language)
    if name and name not in before.approvers:
        hint = nearest(name, before.approvers) or f"; it lists {', '.join(before.approvers) or 'nobody'}."
        raise NodgateError("not_found", f"{draft.path} has no approver of that name{hint}")
    if name:
        draft.changes["approvers", name] = None
    if group:
        draft.changes |= {CHAT_ID: None, TOPIC_ID: None}
    channels = before.notification.channels
    last = "telegram" in channels and not any(p.telegram_id for p in draft.settings().approvers.values())
    if last:
        # A lost phone must be removable at once, but not by opening a channel that was closed.
        if not (others := [channel for channel in channels if channel != "telegram"]):
            raise dialog.error("people.only_one", name=name)
        draft.changes[CHANNELS] = others
    after = draft.save()
    for key, holds in (("removed", name), ("group_removed", group), ("telegram_off", last)):
        if holds:
            dialog.say(f"people.{key}", name=name)
    _apply(after, dialog)


def _apply(settings: Settings, dialog: Dialog) -> None:
    for warning in load.warnings(settings):
        complain(warning)
    dialog.say("people.applied" if asyncio.run(access.apply(settings)) else "people.at_start")
