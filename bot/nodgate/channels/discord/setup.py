"""Discord's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import Self
from urllib.parse import urlsplit

import hikari
from hikari import Permissions

from nodgate.cards.text import Text
from nodgate.channels.discord.api import Api, Denied
from nodgate.channels.discord.platform import typed_command
from nodgate.chat.connection import Refused
from nodgate.chat.platform import Place
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation
from nodgate.config.edit import Draft
from nodgate.config.platforms.discord import TOKEN, Discord, bot_id
from nodgate.config.platforms.table import PlatformSettings, Tokens
from nodgate.config.settings import Settings
from nodgate.delivery.errors import TryAgain
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

POLL_SECONDS = 1.0

_TOKEN = "token_file"
_NEEDED = Permissions.VIEW_CHANNEL | Permissions.ATTACH_FILES | Permissions.READ_MESSAGE_HISTORY
_ASKED_FOR = _NEEDED | Permissions.SEND_MESSAGES | Permissions.SEND_MESSAGES_IN_THREADS


def _token(dialog: Dialog, text: str | None) -> str:
    """From any text that holds one, such as "Bot …" or a line of an .env file."""
    while not (found := next(filter(bot_id, TOKEN.findall(text or "")), None)):
        if not dialog.prompts:
            raise dialog.error("discord.not_a_token" if text else "discord.no_token")
        dialog.say("discord.not_a_token" if text else "discord.portal")
        text = dialog.ask_secret("discord.token")
    return str(found)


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


class DiscordSetup:
    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        self.tokens = tokens
        self.creator: str | None = None
        self.settings: PlatformSettings = settings.discord
        self._bot_id = bot_id(tokens[_TOKEN]) or ""
        self._api = Api(self.settings.api_url, tokens[_TOKEN])
        self._dialog = dialog

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        stored, variable = (
            draft.settings().discord.stored_tokens().get(_TOKEN),
            Discord.TOKEN_VARIABLES[_TOKEN],
        )
        token = _token(dialog, token or stored)
        while True:
            if os.environ.get(variable, "").strip() and token != stored:
                raise dialog.error("init.variable_wins", variable=variable)
            setup = cls(draft.settings(), {_TOKEN: token}, dialog)
            try:
                dialog.say("init.connected", bot=asyncio.run(setup.bot_name()))
                asyncio.run(setup._install())
                return setup
            except BadToken as failure:
                if not dialog.prompts:
                    raise
                print(failure)
                token = _token(dialog, dialog.ask_secret("discord.token"))

    async def _install(self) -> None:
        """A bot can write only to those with whom it shares a server."""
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

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        return {}

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[hikari.api.RESTClient]:
        try:
            async with self._api.opened():
                with self._api.calling() as rest:
                    yield rest
        except Refused:
            raise BadToken("unauthenticated", self._dialog.words("discord.bad_token")) from None
        except (TryAgain, Denied) as failure:
            cause = self._dialog.words("discord.unreachable", url=self.settings.api_url, cause=str(failure))
            raise NodgateError("unavailable", cause) from None

    def _refuse_endpoint(self) -> None:
        if url := self._api.endpoint:  # Its path may hold a secret.
            raise NodgateError(
                "unavailable", self._dialog.words("discord.endpoint", host=urlsplit(url).hostname)
            )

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
        words, number = self._dialog.words, int(place.chat)
        async with self._open() as rest:
            link = _invite_link(await rest.fetch_application())
            if not place.is_group:
                reached = await _shares_a_server(rest, number)
                return (
                    None
                    if reached
                    else words("discord.no_person", name=Text(approver), id=place.chat, link=link)
                )
            try:
                lacking = await _lacking(rest, number, int(self._bot_id))
            except (hikari.ForbiddenError, hikari.NotFoundError):
                return words("discord.no_channel", id=place.chat, link=link)
        if lacking is None:
            return words("discord.not_for_text", id=place.chat)
        names = ", ".join(words(f"permission.{str(permission).lower()}") for permission in lacking)
        return words("discord.permissions", id=place.chat, names=Text(names)) if lacking else None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """Another program shows only by answering a click, so no probe could find it."""
        async with self._open() as rest:
            await rest.fetch_application()
        self._refuse_endpoint()
        words = self._dialog.words
        if channel is None:
            return Finding("listening", "warning", words("discord.rival_unknown"))
        if channel.state == "conflict" or channel.conflict:
            return Finding("listening", "fault", words("discord.rival"))
        return Finding("listening", "ok", words("discord.no_rival"))
