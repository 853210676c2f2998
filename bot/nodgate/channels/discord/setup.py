"""Discord's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Self
from urllib.parse import urlsplit

import hikari
from hikari import Permissions

from nodgate.cards.text import Text
from nodgate.channels.discord.api import Api
from nodgate.channels.discord.platform import typed_command
from nodgate.chat.calls import Denied, Refused
from nodgate.chat.platform import Place
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation, Setup
from nodgate.config.edit import Draft
from nodgate.config.platforms.discord import TOKEN, bot_id
from nodgate.config.platforms.table import Tokens
from nodgate.config.settings import Settings
from nodgate.delivery.errors import TryAgain
from nodgate.protocol.status import ChannelState

POLL_SECONDS = 1.0

_TOKEN = "token_file"
_NEEDED = Permissions.VIEW_CHANNEL | Permissions.ATTACH_FILES | Permissions.READ_MESSAGE_HISTORY
_ASKED_FOR = _NEEDED | Permissions.SEND_MESSAGES | Permissions.SEND_MESSAGES_IN_THREADS


def _token_in(text: str) -> str | None:
    return next(filter(bot_id, TOKEN.findall(text)), None)


def _invite_link(application: hikari.Application) -> Text:
    query = f"client_id={application.id}&scope=bot+applications.commands&permissions={int(_ASKED_FOR)}"
    return Text(f"https://discord.com/oauth2/authorize?{query}")


async def _lacking(rest: hikari.api.RESTClient, channel_id: int, bot: int) -> Permissions | None:
    """The permissions that the bot lacks there, or None if it is no place for messages."""
    channel = await rest.fetch_channel(channel_id)
    if not isinstance(channel, hikari.TextableGuildChannel):
        return None
    ruling: hikari.PartialChannel = channel
    needed = _NEEDED | Permissions.SEND_MESSAGES
    if isinstance(channel, hikari.GuildThreadChannel):
        ruling, needed = (
            await rest.fetch_channel(channel.parent_id),
            _NEEDED | Permissions.SEND_MESSAGES_IN_THREADS,
        )
    server = channel.guild_id
    roles = set((await rest.fetch_member(server, bot)).role_ids)
    held = Permissions.NONE
    for role in await rest.fetch_roles(server):
        held |= role.permissions if role.id in roles else Permissions.NONE
    if held & Permissions.ADMINISTRATOR or not isinstance(ruling, hikari.PermissibleGuildChannel):
        return Permissions.NONE
    # The channel's rules for everyone yield to those for the bot's roles, and those to its own.
    for subjects in ({server}, roles - {server}, {bot}):
        rules = [rule for subject, rule in ruling.permission_overwrites.items() if subject in subjects]
        for rule in rules:
            held &= ~rule.deny
        for rule in rules:
            held |= rule.allow
    return needed & ~held


async def _shares_a_server(rest: hikari.api.RESTClient, account: int) -> bool:
    async for server in rest.fetch_my_guilds():
        with contextlib.suppress(hikari.NotFoundError):
            return bool(await rest.fetch_member(server.id, account))
    return False


class DiscordSetup(Setup):
    NAME = "discord"

    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        super().__init__(settings, tokens, dialog)
        self._bot_id = bot_id(tokens[_TOKEN]) or ""
        self._api = Api(self.settings.api_url, tokens[_TOKEN])

    @classmethod
    def _asked_for(cls, draft: Draft, dialog: Dialog, given: str | None, known: Tokens) -> Self:
        token = cls._ask_for_token(dialog, given or known.get(_TOKEN), _token_in)
        return cls(draft.settings(), {_TOKEN: token}, dialog)

    async def _first_contact(self, draft: Draft) -> None:
        """A bot can write only to those with whom it shares a server."""
        await super()._first_contact(draft)
        dialog = self._dialog
        async with self._open() as rest:
            application = await rest.fetch_application()
            self._refuse_endpoint()
            self.creator = str(application.team.owner_id if application.team else application.owner.id)
            if await rest.fetch_my_guilds().limit(1):
                return
            link = _invite_link(application)
            if not dialog.prompts:
                raise dialog.error("discord.no_server", link=link)
            dialog.show_qr(link)
            dialog.say("discord.invite", link=link)
            while not await rest.fetch_my_guilds().limit(1):
                await asyncio.sleep(POLL_SECONDS)

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[hikari.api.RESTClient]:
        try:
            async with self._api.opened():
                with self._api.calling() as rest:
                    yield rest
        except Refused:
            raise BadToken(self._words("bad_token"), _TOKEN) from None
        except (TryAgain, Denied) as failure:
            raise self._unavailable("unreachable", cause=str(failure)) from None

    def _refuse_endpoint(self) -> None:
        if url := self._api.endpoint:  # Its path may hold a secret.
            raise self._unavailable("endpoint", host=urlsplit(url).hostname)

    def is_same_bot(self, tokens: Tokens) -> bool:
        return bot_id(tokens[_TOKEN]) == self._bot_id

    async def bot_name(self) -> str:
        async with self._open() as rest:
            return f"@{(await rest.fetch_my_user()).username}"

    async def invitation(self, code: str, *, group: bool) -> Invitation:
        async with self._open() as rest:
            application = await rest.fetch_application()
        link = _invite_link(application) if group else f"https://discord.com/users/{self._bot_id}"
        return Invitation(link, typed_command(self._bot_id, f"start {code}", group=group))

    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        words, number = self._words, int(place.chat)
        async with self._open() as rest:
            link = _invite_link(await rest.fetch_application())
            if not place.is_group:
                reached = await _shares_a_server(rest, number)
                return None if reached else words("no_person", name=Text(approver), id=place.chat, link=link)
            try:
                lacking = await _lacking(rest, number, int(self._bot_id))
            except (hikari.ForbiddenError, hikari.NotFoundError):
                return words("no_channel", id=place.chat, link=link)
        if lacking is None:
            return words("not_for_text", id=place.chat)
        names = ", ".join(self._dialog.words(f"permission.{str(each).lower()}") for each in lacking)
        return words("permissions", id=place.chat, names=Text(names)) if lacking else None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """Another program shows only by answering a click, so no probe could find it."""
        async with self._open() as rest:
            await rest.fetch_application()
        self._refuse_endpoint()
        if channel is None:
            return self._listening("warning", "rival_unknown")
        if channel.state == "conflict" or channel.conflict:
            return self._listening("fault", "rival")
        return self._listening("ok", "no_rival")
