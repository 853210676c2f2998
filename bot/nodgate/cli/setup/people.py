"""Adding and removing approvers and the group, for `init` and `approver`."""

import asyncio
from pathlib import Path

from nodgate.cards.text import Text
from nodgate.channels import adapters
from nodgate.chat.platform import Place
from nodgate.chat.setup import Setup
from nodgate.cli.common import complain
from nodgate.cli.setup import access, pairing
from nodgate.cli.setup.dialog import Dialog
from nodgate.config import load, platforms
from nodgate.config.edit import CHANNELS, Draft
from nodgate.config.settings import Settings
from nodgate.policy.values import nearest


def choose_platform(settings: Settings, given: str | None, dialog: Dialog) -> str:
    """The one that is given, or else in use. The dialog speaks of it from here on."""
    tables = settings.platforms
    begun = [name for name, table in tables.items() if table.stored_tokens() or settings.accounts(name)]
    known = list(settings.platforms_in_use) or begun
    if given is not None:
        if (chosen := given.strip().lower()) not in tables:
            raise dialog.error("platform.unknown", name=given, names=", ".join(tables))
    elif len(known) == 1:
        chosen = known[0]
    elif known and not dialog.prompts:
        raise dialog.error("platform.several", names=", ".join(known))
    else:
        titles = {name: tables[name].TITLE for name in known or tables}
        chosen = dialog.choose_one("platform.which", titles) or next(iter(known), platforms.DEFAULT)
    dialog.platform = tables[chosen]
    return chosen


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


def name_group(draft: Draft, platform: str, dialog: Dialog, chat: str | None, thread: str | None) -> None:
    """As --chat-id and --topic-id name it."""
    table = draft.settings().platforms[platform]
    if thread and len(table.GROUP_KEYS) < 2:
        raise dialog.error("platform.no_flag", flag=Text("--topic-id"))
    if chat and not table.is_group(chat):
        raise dialog.error("people.not_a_group", id=chat)
    if chat or thread:
        set_group(draft, platform, chat or table.group, thread)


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


def mention_namesakes(before: Settings, after: Settings, platform: str, dialog: Dialog) -> None:
    """Nothing shows that two accounts are one person's, who under two names would have two votes."""
    added = [name for name in after.approvers if name not in before.approvers]
    elsewhere = [name for name in before.approvers if set(before.accounts_of(name)) - {platform}]
    if added and (others := [name for name in elsewhere if name not in after.accounts(platform)]):
        dialog.say("people.one_vote", name=", ".join(added), others=", ".join(others))


def add(
    config: Path | None,
    channel: str | None,
    name: str | None,
    account: str | None,
    group: bool,
    chat: tuple[str | None, str | None],
) -> None:
    """`chat` is the group's ID and thread."""
    draft = Draft(config)
    before = load.load(draft.path, need_token=False)
    dialog = Dialog(None, before.notification.language)
    platform = choose_platform(before, channel, dialog)
    table = before.platforms[platform]
    if name and account is not None:
        set_account(draft, platform, name, account)
    name_group(draft, platform, dialog, *chat)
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
        mention_namesakes(before, after, platform, dialog)
    if group or any(chat):
        dialog.say("people.group_added", id=after.platforms[platform].group)
    _apply(after, dialog)
    if account or any(chat):
        dialog.say("people.untried")


def remove(config: Path | None, channel: str | None, name: str | None, group: bool) -> None:
    """A person goes from every platform, unless one is given."""
    draft = Draft(config)
    before = load.load(draft.path, need_token=False)
    language = before.notification.language
    dialog = Dialog(None, language)
    platform = choose_platform(before, channel, dialog) if channel or group else ""
    if name and name not in before.approvers:
        names = ", ".join(before.approvers) or dialog.words("people.nobody")
        hint = nearest(name, before.approvers) or dialog.words("people.listed", names=names)
        raise dialog.error("people.unknown", path=draft.path, hint=hint)
    if name and channel and name not in before.accounts(platform):
        raise dialog.error("people.no_account", name=name)
    stays = bool(name and channel and len(before.accounts_of(name)) > 1)
    if name and stays:
        draft.changes["approvers", name, platforms.account_key(platform)] = None
    elif name:
        draft.changes["approvers", name] = None
    if group:
        set_group(draft, platform, None, None)
    if emptied := [chat for chat in before.platforms_in_use if not draft.settings().accounts(chat)]:
        # A lost phone must be removable at once, but not by opening a channel that was closed.
        if not (others := [other for other in before.notification.channels if other not in emptied]):
            raise dialog.error("people.only_one", name=name)
        draft.changes[CHANNELS] = others
    after = draft.save()
    if name:
        dialog.say("people.account_removed" if stays else "people.removed", name=name)
    if group:
        dialog.say("people.group_removed")
    for chat in emptied:
        Dialog(before.platforms[chat], language).say("people.channel_off")
    _apply(after, dialog)


def _apply(settings: Settings, dialog: Dialog) -> None:
    for warning in load.warnings(settings):
        complain(warning)
    dialog.say("people.applied" if asyncio.run(access.apply(settings)) else "people.at_start")
