"""Feishu, or Lark, as a chat platform."""

import contextlib
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import aiohttp
import msgspec

from nodgate.channels.feishu import markup
from nodgate.channels.feishu.api import Api
from nodgate.channels.feishu.buttons import Signer
from nodgate.channels.feishu.connection import LongConnection
from nodgate.chat.calls import Denied, IdempotencyKeys
from nodgate.chat.connection import SocketPlatform
from nodgate.chat.platform import Form, Limits, Message, Place, Pressed
from nodgate.config.platforms import feishu
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import TryAgain, Undeliverable, Vanished
from nodgate.delivery.pacing import Rates

# A chat takes five messages a second, of which one is left for a form. The app may send 1,000 a minute.
RATES = Rates(chat_gap=0.25, overall_gap=1 / 16, group_gap=0.25)
# A request holds 30 KB, and a character may take almost five bytes of them.
LIMITS = Limits(
    4000, code_spans=100, button_rows=11, buttons_per_row=5, popup_length=200, rates=RATES, input_length=1000
)

# Recalled, deleted, too old to change, or another app's.
_GONE = (230011, 230110, 230031, 230017, 230050, 230111, 99992354)


def _json(**body: str) -> aiohttp.BytesPayload:
    """Compact, and with Chinese unescaped, since the limit is on these bytes."""
    return aiohttp.BytesPayload(msgspec.json.encode(body), content_type="application/json; charset=utf-8")


class Feishu(SocketPlatform):
    limits = LIMITS
    receiver: LongConnection

    def __init__(self, settings: feishu.Feishu, tokens: Tokens, menu: Mapping[str, str]) -> None:
        secret = tokens["secret_file"]
        self._signer = Signer(secret)
        # A new secret voids the old buttons, so waiting cards must be drawn again, as for another bot.
        self.bot_id = f"{settings.app_id}:{self._signer.value('', '').proof[:8]}"
        self._api = self.client = Api(settings.api_url, settings.app_id or "", secret)
        self.receiver = LongConnection(self._api, self._signer, RATES)
        self._keys = IdempotencyKeys()

    def _card(self, place: Place, message: Message) -> str:
        return markup.card(message, partial(self._signer.value, place.chat))

    async def _post(self, place: Place, reply_to: str | None, **body: str) -> str:
        sent: Any = None
        if reply_to:
            try:
                sent = await self._api.call("POST", f"im/v1/messages/{reply_to}/reply", data=_json(**body))
            except Denied as refusal:
                if refusal.code not in _GONE:
                    raise
        path = f"im/v1/messages?receive_id_type={'chat_id' if place.is_group else 'open_id'}"
        sent = sent or await self._api.call("POST", path, data=_json(receive_id=place.chat, **body))
        if not place.is_group:  # Only a message reveals the ID of a person's own chat.
            await self.receiver.bookmark.note_own_chat(place.chat, sent["chat_id"])
        return str(sent["message_id"])

    async def _send_once(self, place: Place, kind: str, content: str, reply_to: str | None = None) -> str:
        with self._keys.sending(place.chat, content) as key:
            return await self._post(place, reply_to, msg_type=kind, content=content, uuid=key)

    async def send(self, place: Place, message: Message) -> str:
        return await self._send_once(place, "interactive", self._card(place, message), message.reply_to)

    async def edit(self, place: Place, message_id: str, message: Message) -> None:
        """The answer to a click undoes any change that was made to its card meanwhile."""
        while True:
            while click := self.receiver.clicks.pop(message_id, None):
                await click.wait()
            try:
                body = _json(content=self._card(place, message))
                await self._api.call("PATCH", f"im/v1/messages/{message_id}", data=body)
            except Denied as refusal:
                raise Vanished(message_id) if refusal.code in _GONE else refusal from None
            if message_id not in self.receiver.clicks:
                return

    async def upload(self, place: Place, name: str, content: bytes, caption: str) -> None:
        """A file has no caption here. The card that follows names it."""
        form = aiohttp.FormData({"file_type": "stream", "file_name": name})
        form.add_field("file", content, filename=name)
        stored = await self._api.call("POST", "im/v1/files", data=form, timeout=aiohttp.ClientTimeout(120))
        await self._send_once(place, "file", json.dumps({"file_key": stored["file_key"]}))

    async def acknowledge(self, pressed: Pressed, text: str) -> None:
        self.receiver.answer(pressed, text)

    async def ask(self, pressed: Pressed, form: Form) -> None:
        """As a reply to the card. In the card itself, anyone's click would wipe what is being typed."""
        self.receiver.answer(pressed, "")
        if (place := pressed.place) and (card := pressed.message_id):
            content = markup.form_card(form, self._signer.value(place.chat, form.data, card))
            with contextlib.suppress(TryAgain, Undeliverable):
                await self._post(place, card, msg_type="interactive", content=content, uuid=pressed.receipt)

    async def command(self, place: Place, name: str, code: str) -> str:
        """In a group, the bot gets only what mentions it."""
        with contextlib.suppress(TryAgain, Undeliverable):
            if place.is_group:
                return f"@{(await self._api.bot())['app_name']} /{name} {code}"
        return f"/{name} {code}"
