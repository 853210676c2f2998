"""Adding and removing approvers and the group, for `init` and `approver`."""

import asyncio
from pathlib import Path

from nodgate.channels import adapters
from nodgate.chat.platform import Place
from nodgate.chat.setup import Setup
from nodgate.cli.common import complain
from nodgate.cli.setup import access, pairing
from nodgate.cli.setup.dialog import Dialog
from nodgate.config import load, platforms
from nodgate.config.edit import CHANNELS, Draft
from nodgate.config.settings import Settings
from nodgate.errors import NodgateError
from nodgate.policy.values import nearest


def set_account(draft: Draft, platform: str, name: str, account: str) -> None:
    """It is written as the platform's own type of ID, so a number stands without quotes."""
    key = platforms.account_key(platform)
    draft.changes["approvers", name, key] = account
    draft.changes["approvers", name, key] = getattr(draft.settings().approvers[name], key)


def set_group(draft: Draft, platform: str, chat: str | None, thread: str | None) -> None:
    keys = draft.settings().platforms[platform].GROUP_KEYS
    draft.changes |= {(platform, key): value for key, value in zip(keys, (chat, thread), strict=False)}
    table = draft.settings().platforms[platform]
    draft.changes |= {(platform, key): getattr(table, key) for key in keys}


def list_as_channel(draft: Draft, platform: str) -> None:
    channels = draft.settings().notification.channels
    if platform not in channels:
        draft.changes[CHANNELS] = [platform, *channels]


def pair(
    draft: Draft, platform: str, bot: Setup, dialog: Dialog, name: str | None, *, group: bool = False
) -> None:
    if name:
        draft.check(("approvers", name), {})  # Before anybody picks up a phone.
    if not dialog.prompts:
        raise dialog.error("pairing.needs_terminal")
    sender = asyncio.run(pairing.pair(Draft(draft.path).settings(), platform, bot, dialog, name, group=group))
    account = str(sender.user_id)
    if group:
        set_group(draft, platform, str(sender.chat_id), str(sender.topic_id or "") or None)
    known_as = draft.settings().approver_of(platform, account)
    if name and known_as not in (None, name):
        dialog.say("pairing.known", id=account, known=known_as, name=name)
    elif name:
        set_account(draft, platform, name, account)


async def unreachable(settings: Settings, platform: str, bot: Setup) -> dict[str | None, str]:
    """Why no card would arrive, by approver. If a group gets the cards, only it is checked, under None."""
    table = settings.platforms[platform]
    own: dict[str | None, Place] = {
        name: Place(account) for name, account in settings.accounts(platform).items()
    }
    places = {None: Place(table.group, True, table.thread)} if table.group else own
    return {name: fault for name, place in places.items() if (fault := await bot.chat_fault(name, place))}


def add(
    config: Path | None, name: str | None, account: str | None, group: bool, chat: tuple[str, str]
) -> None:
    """`chat` is the group's ID and thread, empty for what was not given."""
    draft, platform = Draft(config), platforms.DEFAULT
    before = load.load(draft.path, need_token=False)
    table = before.platforms[platform]
    dialog = Dialog(table, before.notification.language)
    if name and account is not None:
        set_account(draft, platform, name, account)
    if any(chat):
        set_group(draft, platform, chat[0] or table.group, chat[1] or None)
    unpaired = name if account is None else None
    if unpaired or (group and not any(chat)):
        try:
            bot = adapters.setup(platform)(before, table.tokens(), dialog)
        except ValueError as fault:
            raise dialog.error("people.no_token", cause=fault) from None
        pair(draft, platform, bot, dialog, unpaired, group=group and not any(chat))
        list_as_channel(draft, platform)
    elif account and not (table.group or before.accounts(platform)) and table.stored_tokens():
        list_as_channel(draft, platform)
    if not draft.changes:
        raise dialog.error("people.nothing")
    after = draft.save()
    if name in after.approvers:
        dialog.say("people.added", name=name, id=after.approvers[name].account(platform))
    if group or any(chat):
        dialog.say("people.group_added", id=after.platforms[platform].group)
    _apply(after, dialog)
    if account or any(chat):
        dialog.say("people.untried")


def remove(config: Path | None, name: str | None, group: bool) -> None:
    """Removes a person from every platform, and the group from the default one."""
    draft, platform = Draft(config), platforms.DEFAULT
    before = load.load(draft.path, need_token=False)
    language = before.notification.language
    dialog = Dialog(before.platforms[platform], language)
    if name and name not in before.approvers:
        hint = nearest(name, before.approvers) or f"; it lists {', '.join(before.approvers) or 'nobody'}."
        raise NodgateError("not_found", f"{draft.path} has no approver of that name{hint}")
    if name:
        draft.changes["approvers", name] = None
    if group:
        set_group(draft, platform, None, None)
    if emptied := [chat for chat in before.platforms_in_use if not draft.settings().accounts(chat)]:
        # A lost phone must be removable at once, but not by opening a channel that was closed.
        if not (others := [channel for channel in before.notification.channels if channel not in emptied]):
            raise dialog.error("people.only_one", name=name)
        draft.changes[CHANNELS] = others
    after = draft.save()
    if name:
        dialog.say("people.removed", name=name)
    if group:
        dialog.say("people.group_removed")
    for chat in emptied:
        Dialog(before.platforms[chat], language).say("people.channel_off")
    _apply(after, dialog)


def _apply(settings: Settings, dialog: Dialog) -> None:
    for warning in load.warnings(settings):
        complain(warning)
    dialog.say("people.applied" if asyncio.run(access.apply(settings)) else "people.at_start")
