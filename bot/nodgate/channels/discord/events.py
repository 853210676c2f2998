"""Discord's messages and interactions as events, with only what Discord vouches for."""

import re
from collections.abc import Container

import hikari

from nodgate.chat.platform import Place, Pressed, Said

Click = hikari.ComponentInteraction | hikari.ModalInteraction
_TYPED = (hikari.MessageType.DEFAULT, hikari.MessageType.REPLY)


def _buttons(message: hikari.PartialMessage | None, bot_id: str) -> list[str] | None:
    """None unless the message is the bot's own."""
    if not (message and message.author and str(message.author.id) == bot_id):
        return None
    rows = [row for row in message.components or () if isinstance(row, hikari.ActionRowComponent)]
    return [b.custom_id for row in rows for b in row if isinstance(b, hikari.ButtonComponent) and b.custom_id]


def _said(user: hikari.User, place: Place, message_id: int, text: str, sent_at: float) -> Said:
    return Said(str(user.id), place, str(message_id), text, sent_at, user.global_name or "", user.username)


def _place(user: hikari.User, channel_id: int, is_group: bool) -> Place:
    return Place(str(channel_id if is_group else user.id), is_group)


def typed(message: hikari.Message, bot_id: str, *, is_group: bool) -> Said | None:
    """A forward has no content of its own. In a server, nor has a message that does not mention the bot."""
    user = message.author
    if user.is_bot or message.webhook_id or message.type not in _TYPED or not message.content:
        return None
    text, mentions = re.subn(rf"^\s*<@!?{bot_id}>\s*", "", message.content)
    buttons = _buttons(message.referenced_message, bot_id)
    card = message.referenced_message if buttons is not None else None
    place = _place(user, message.channel_id, is_group)
    return _said(user, place, message.id, text, message.timestamp.timestamp())._replace(
        addressed=bool(mentions), reply_to=str(card.id) if card else None, buttons_replied_to=buttons or ()
    )


def _where(interaction: hikari.PartialInteraction) -> Place:
    private = interaction.context == hikari.ApplicationContextType.BOT_DM
    return _place(interaction.user, interaction.channel.id, not private)


def slash_command(command: hikari.CommandInteraction) -> Said:
    text = " ".join([f"/{command.command_name}", *(str(option.value) for option in command.options)])
    said = _said(command.user, _where(command), command.id, text, command.created_at.timestamp())
    return said._replace(addressed=True, unseen=True)


def receipt(interaction: hikari.PartialInteraction) -> str:
    return f"{interaction.id}/{interaction.token}"


def pressed(click: Click, bot_id: str, forms: Container[tuple[str, str | None, str]]) -> Pressed:
    """`forms` are those that we opened. Their card may have been redrawn while the person typed."""
    account, data, text = str(click.user.id), click.custom_id, None
    message_id = str(click.message.id) if click.message else None
    real = data in (_buttons(click.message, bot_id) or ())
    if isinstance(click, hikari.ModalInteraction):
        [text] = [box.value for box in click.components[0] if isinstance(box, hikari.TextInputComponent)]
        real = real or (account, message_id, data) in forms
    return Pressed(account, _where(click), data, message_id if real else None, receipt(click), text)
