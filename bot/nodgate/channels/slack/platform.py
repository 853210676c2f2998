"""Slack as a chat platform."""

import contextlib
from collections.abc import Mapping

import msgspec

from nodgate.cards.text import Text
from nodgate.channels.slack import api, edits, events, markup
from nodgate.channels.slack.socket_mode import SocketMode
from nodgate.chat.calls import Denied
from nodgate.chat.connection import SocketPlatform
from nodgate.chat.platform import Form, Limits, Message, Place, Pressed
from nodgate.config.platforms import slack
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import TryAgain, Undeliverable, Vanished
from nodgate.delivery.pacing import Rates

RATES = Rates(chat_gap=1, overall_gap=1 / 25, group_gap=1)
LIMITS = Limits(
    4000,
    code_spans=60,
    button_rows=21,
    buttons_per_row=5,
    popup_length=500,
    rates=RATES,
    command_prefix="!",
    input_length=3000,
)


class Slack(SocketPlatform):
    limits = LIMITS

    def __init__(self, settings: slack.Slack, tokens: Tokens, menu: Mapping[str, str]) -> None:
        self._api = self.client = api.Api(settings.api_url, tokens)
        self.receiver = SocketMode(self._api)
        self._edits = edits.EditTurns()
        self.bot_id = api.app_of(tokens)

    async def send(self, place: Place, message: Message) -> str:
        # Slack has no quoting. The nearest is a reply in the thread that the chat shows too.
        points_to = None if place.thread else message.reply_to
        with self._api.calling() as client:
            sent = await client.chat_postMessage(
                channel=await self._api.channel(place),
                thread_ts=points_to.partition(":")[2] if points_to else place.thread,
                reply_broadcast=bool(points_to),
                mrkdwn=False,
                unfurl_links=False,
                unfurl_media=False,
                **markup.content(message),
            )
        return events.message_id(sent["channel"], sent["ts"])

    async def edit(self, place: Place, message_id: str, message: Message) -> None:
        channel, _, ts = message_id.partition(":")
        await self._edits.take(channel, urgent=bool(message.buttons))
        try:
            with self._api.calling() as client:
                await client.chat_update(channel=channel, ts=ts, **markup.content(message))
        except Denied:  # If the message is not the cause, the fault recurs on sending anew.
            raise Vanished(message_id) from None

    async def upload(self, place: Place, name: str, content: bytes, caption: str) -> None:
        with self._api.calling() as client:
            await client.files_upload_v2(
                channel=await self._api.channel(place),
                thread_ts=place.thread,
                content=content,
                filename=name,
                initial_comment=caption or None,
            )

    async def acknowledge(self, pressed: Pressed, text: str) -> None:
        """As a message that only that person sees. The click itself is acknowledged on the socket."""
        if not text:
            return
        to = msgspec.json.decode(pressed.receipt, type=events.Receipt)
        with contextlib.suppress(TryAgain, Undeliverable), self._api.calling() as client:
            await client.chat_postEphemeral(
                channel=to.channel, user=to.user, thread_ts=to.thread, **markup.content(Message([Text(text)]))
            )

    async def ask(self, pressed: Pressed, form: Form) -> None:
        trigger = msgspec.json.decode(pressed.receipt, type=events.Receipt).trigger
        origin = msgspec.json.encode(events.Origin(pressed.receipt, pressed.message_id, form.data)).decode()
        with contextlib.suppress(TryAgain, Undeliverable), self._api.calling() as client:
            await client.views_open(trigger_id=trigger, view=markup.modal(form, origin))

    async def command(self, place: Place, name: str, code: str) -> str:
        return f"{events.COMMAND} {name} {code}"
