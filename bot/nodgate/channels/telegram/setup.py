"""Telegram's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
import re
import urllib.request
from collections.abc import AsyncIterator
from typing import Self
from urllib.parse import urlsplit

from telegram import error

from nodgate.cards.text import Text
from nodgate.channels.telegram import bot
from nodgate.chat.platform import Place
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation, Setup
from nodgate.config.edit import Draft
from nodgate.config.platforms.table import Tokens
from nodgate.config.platforms.telegram import Telegram
from nodgate.config.settings import Settings
from nodgate.core import net
from nodgate.errors import ConfigError, NodgateError
from nodgate.protocol.status import ChannelState

_PROXY = ("telegram", "proxy")
_TOKEN = "token_file"
SLOW_SECONDS = 3


def _shell_proxy(settings: Telegram) -> str | None:
    """The proxy in this shell's environment, if the config has none. A service would not inherit it."""
    url, proxies = urlsplit(settings.api_url), urllib.request.getproxies()
    if settings.proxy or net.is_local_url(settings.api_url) or urllib.request.proxy_bypass(url.netloc):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _token_in(text: str) -> str | None:
    return found[0] if (found := re.search(r"\d+:[\w-]+", text, re.ASCII)) else None


def _ask_for_route(draft: Draft, dialog: Dialog) -> None:
    for way in dialog.choose("telegram.another_way", ["proxy", "api_url", "direct"]):
        if way == "direct":
            draft.changes[_PROXY] = None
            continue
        while address := dialog.ask(f"telegram.{way}"):
            try:
                draft.set(("telegram", way), address)
                break
            except ConfigError as refusal:
                dialog.say("dialog.refused", cause=refusal.faults[0])


class TelegramSetup(Setup):
    NAME = "telegram"

    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        super().__init__(settings, tokens, dialog)
        self._proxy = settings.telegram.proxy or _shell_proxy(settings.telegram)

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        if proxy := _shell_proxy(draft.settings().telegram):
            try:
                draft.set(_PROXY, proxy)
                dialog.say("telegram.shell_proxy")
            except ConfigError:
                dialog.say("telegram.bad_shell_proxy")
        return super().connect(draft, dialog, token)

    @classmethod
    def _asked_for(cls, draft: Draft, dialog: Dialog, given: str | None, known: Tokens) -> Self:
        token = cls._ask_for_token(dialog, given or known.get(_TOKEN), _token_in)
        return cls(draft.settings(), {_TOKEN: token}, dialog)

    def _after(self, failure: NodgateError, draft: Draft) -> Self:
        if isinstance(failure, BadToken):
            return super()._after(failure, draft)
        _ask_for_route(draft, self._dialog)
        return type(self)(draft.settings(), self.tokens, self._dialog)

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        return {_PROXY: proxy} if (proxy := _shell_proxy(settings.telegram)) else {}

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[bot.Bot]:
        try:
            api = bot.connect(self.tokens[_TOKEN], self.settings.api_url, self._proxy)
            async with contextlib.aclosing(api):
                yield api
        except error.InvalidToken:
            raise BadToken(self._words("bad_token"), _TOKEN) from None
        except (error.TelegramError, ValueError) as failure:
            key = "unreachable_by_proxy" if self._proxy else "unreachable"
            raise self._unavailable(key, cause=bot.redact(failure)) from None

    def is_same_bot(self, tokens: Tokens) -> bool:
        return tokens[_TOKEN].partition(":")[0] == self.tokens[_TOKEN].partition(":")[0]

    async def bot_name(self) -> str:
        async with self._open() as api:
            return f"@{(await api.get_me()).username}"

    async def _first_contact(self, draft: Draft) -> None:
        """A firewall that drops packets gives no error until the time is up."""
        self._dialog.say("telegram.contacting", url=self.settings.api_url)
        asyncio.get_running_loop().call_later(SLOW_SECONDS, self._dialog.say, "telegram.slow")
        await super()._first_contact(draft)

    async def _webhook_fault(self) -> str | None:
        async with self._open() as api:
            url = (await api.get_webhook_info()).url
        # A webhook's path often holds a secret.
        return self._words("webhook", host=urlsplit(url).hostname) if url else None

    async def invitation(self, code: str, *, group: bool) -> Invitation:
        name = await self.bot_name()
        if fault := await self._webhook_fault():
            raise NodgateError("unavailable", fault)
        link = f"https://t.me/{name[1:]}?{'startgroup' if group else 'start'}={code}"
        return Invitation(link, f"/start{name} {code}")

    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        async with self._open() as api:
            try:
                topic = int(place.thread) if place.thread else None
                await api.send_chat_action(int(place.chat), "typing", message_thread_id=topic)
            except error.ChatMigrated as moved:
                return self._words("moved", id=moved.new_chat_id)
            except (error.Forbidden, error.BadRequest) as refusal:
                key = "no_person" if approver else "no_group"
                return self._words(key, name=Text(approver), id=place.chat, cause=bot.redact(refusal))
        return None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """A poll would interrupt the service's own, so doctor asks it, and polls only with --probe."""
        if fault := await self._webhook_fault():
            return Finding("poller", "fault", fault)
        if channel:
            return Finding("poller", "ok", self._words("no_rival"))
        if not probe_seconds:
            return Finding("poller", "warning", self._words("rival_unknown"))
        async with self._open() as api:
            try:
                unread = await api.raw_updates(None, probe_seconds)
            except error.Conflict:
                return Finding("poller", "fault", self._words("rival"))
        return Finding("poller", "ok", self._words("unread" if unread else "quiet", seconds=probe_seconds))
