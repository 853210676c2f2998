"""Discord as a chat platform."""

import itertools
from collections.abc import Mapping
from typing import Any

import hikari
from hikari.impl import MessageActionRowBuilder, ModalActionRowBuilder, SlashCommandBuilder

from nodgate.cards import escape
from nodgate.channels.discord.api import Api
from nodgate.channels.discord.gateway import Gateway
from nodgate.chat import markdown
from nodgate.chat.calls import Denied, IdempotencyKeys
from nodgate.chat.connection import SocketPlatform
from nodgate.chat.platform import Form, Limits, Message, Place, Pressed
from nodgate.config.platforms import discord
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import Vanished
from nodgate.delivery.pacing import Rates

# A channel takes five messages in five seconds, and a bot 50 calls a second.
RATES = Rates(chat_gap=1, overall_gap=1 / 25, group_gap=1)
LIMITS = Limits(
    2000,
    code_spans=60,
    button_rows=5,
    buttons_per_row=5,
    popup_length=500,
    rates=RATES,
    input_length=4000,
    markup_length=markdown.added_length,
)

_STYLES: dict[str, hikari.InteractiveButtonTypesT] = {
    "approve": hikari.ButtonStyle.SUCCESS,
    "reject": hikari.ButtonStyle.DANGER,
}
# Deleted, another bot's, or in an archived thread, which a new message opens again.
_BEYOND_EDITING = (10008, 50005, 50083)


def content(message: Message) -> dict[str, Any]:
    """hikari adds that it pings nobody."""
    rows = [MessageActionRowBuilder() for _ in message.buttons]
    for row, buttons in zip(rows, message.buttons, strict=True):
        for label, data in buttons:
            style = _STYLES.get(data.partition(":")[0], hikari.ButtonStyle.SECONDARY)
            row.add_interactive_button(style, data, label=escape.shorten(label, 80))
    return {
        "content": markdown.render(message),
        "components": rows,
        "flags": hikari.MessageFlag.SUPPRESS_EMBEDS,
    }


def typed_command(bot_id: str, words: str, *, group: bool) -> str:
    """In a server, a bot gets the text only of messages that mention it."""
    return f"<@{bot_id}> " * group + f"!{words}"


def _slash_command(name: str, description: str) -> SlashCommandBuilder:
    """Only in servers. In a person's own chat "/stop" stays a message, which is kept while we are down."""
    description = escape.shorten(description, 100)
    text = hikari.CommandOption(type=hikari.OptionType.STRING, name="text", description=description)
    return SlashCommandBuilder(
        name, description, options=[text], context_types=[hikari.ApplicationContextType.GUILD]
    )


class Discord(SocketPlatform):
    limits = LIMITS
    receiver: Gateway

    def __init__(self, settings: discord.Discord, tokens: Tokens, menu: Mapping[str, str]) -> None:
        self._api = Api(settings.api_url, tokens["token_file"])
        self.bot_id = discord.bot_id(self._api.token) or ""
        self.client = self._api.opened()
        self.receiver = Gateway(self._api, self.bot_id)
        self._menu = menu
        self._keys = IdempotencyKeys()

    async def set_menu(self) -> None:
        commands = list(itertools.starmap(_slash_command, self._menu.items()))
        with self._api.calling() as rest:
            await rest.set_application_commands(await rest.fetch_application(), commands)

    async def _post(self, place: Place, what: object, **fields: Any) -> str:
        with self._keys.sending(place.chat, what) as nonce, self._api.calling() as rest:
            return str((await rest.create_message(await self._api.channel(place), nonce=nonce, **fields)).id)

    async def send(self, place: Place, message: Message) -> str:
        reply = {"reply": int(message.reply_to), "reply_must_exist": False} if message.reply_to else {}
        fields = content(message) | reply
        if message.silent:
            fields["flags"] |= hikari.MessageFlag.SUPPRESS_NOTIFICATIONS
        return await self._post(place, message._replace(silent=False), **fields)

    async def edit(self, place: Place, message_id: str, message: Message) -> None:
        try:
            with self._api.calling() as rest:
                await rest.edit_message(await self._api.channel(place), int(message_id), **content(message))
        except Denied as refusal:
            if refusal.code in _BEYOND_EDITING:
                raise Vanished(message_id) from None
            raise

    async def upload(self, place: Place, name: str, content: bytes, caption: str) -> None:
        await self._post(
            place,
            (name, content),
            content=markdown.backslashed(caption),
            attachment=hikari.Bytes(content, name, "text/plain"),
            flags=hikari.MessageFlag.SUPPRESS_NOTIFICATIONS,
        )

    async def acknowledge(self, pressed: Pressed, text: str) -> None:
        await self.receiver.answer(pressed.receipt, text)

    async def ask(self, pressed: Pressed, form: Form) -> None:
        self.receiver.forms.append((pressed.account, pressed.message_id, form.data))
        title = escape.shorten(form.title, 45)
        field = ModalActionRowBuilder().add_text_input(
            "text",
            title,
            style=hikari.TextInputStyle.PARAGRAPH,
            value=form.text or hikari.UNDEFINED,
            required=False,
        )
        with self.receiver.answering(pressed.receipt) as (rest, number, token):
            await rest.create_modal_response(number, token, title=title, custom_id=form.data, component=field)

    async def command(self, place: Place, name: str, code: str) -> str:
        return typed_command(self.bot_id, f"{name} {code}", group=place.is_group)
