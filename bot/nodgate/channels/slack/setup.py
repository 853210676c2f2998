"""Slack's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import Self

from nodgate.cards.text import Text
from nodgate.channels.slack import events, manifest
from nodgate.channels.slack.api import Api, Denied, TokenRefused, app_of, as_delivery_errors
from nodgate.chat import connection
from nodgate.chat.platform import Place, RateLimited
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation
from nodgate.config.edit import Draft
from nodgate.config.platforms.slack import TOKEN_FORMS, Slack
from nodgate.config.platforms.table import PlatformSettings, Tokens
from nodgate.config.settings import Settings
from nodgate.delivery.errors import TryAgain
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

# In the order in which Slack's pages give them.
_NOUNS = {"app_token_file": "app_token", "token_file": "bot_token"}


class _Unfit(BadToken):
    def __init__(self, message: str, *keys: str) -> None:
        super().__init__("unauthenticated", message)
        self.keys = keys


def _tokens_in(text: str) -> dict[str, str]:
    """Each tells its own kind, so they may be pasted in any order, or together."""
    return {key: found[0] for key, form in TOKEN_FORMS.items() if (found := form.search(text))}


def _ask_for_missing(dialog: Dialog, tokens: dict[str, str]) -> None:
    if not dialog.prompts and len(tokens) < len(_NOUNS):
        raise dialog.error("slack.no_tokens", link=Text(manifest.LINK))
    if not tokens:
        dialog.say("slack.create", link=Text(manifest.LINK))
    for key, noun in _NOUNS.items():
        while key not in tokens:
            dialog.say(f"slack.where_{noun}")
            if not (found := _tokens_in(dialog.ask_secret(f"slack.{noun}"))):
                dialog.say("slack.not_a_token")
            tokens |= found


class SlackSetup:
    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        self.tokens = tokens
        self.creator: str | None = None
        self.settings: PlatformSettings = settings.slack
        self._dialog = dialog
        self._page = Text(f"https://api.slack.com/apps/{app_of(tokens)}")

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        if not (given := _tokens_in(token or "")) and token:
            raise dialog.error("slack.not_a_token")
        stored = draft.settings().slack.stored_tokens()
        tokens = {**stored, **given}
        while True:
            _ask_for_missing(dialog, tokens)
            for key, variable in Slack.TOKEN_VARIABLES.items():
                if os.environ.get(variable, "").strip() and tokens[key] != stored.get(key):
                    raise dialog.error("init.variable_wins", variable=variable)
            setup = cls(draft.settings(), tokens, dialog)
            try:
                name = asyncio.run(setup.bot_name())
                asyncio.run(setup._try_app_token())
                dialog.say("init.connected", bot=name)
                return setup
            except NodgateError as failure:
                if not dialog.prompts:
                    raise
                print(failure)
                if isinstance(failure, _Unfit):
                    tokens = {key: token for key, token in tokens.items() if key not in failure.keys}
                else:
                    dialog.ask("slack.again")

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        return {}

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Api]:
        words, api = self._dialog.words, Api(self.settings.api_url, self.tokens)
        try:
            with as_delivery_errors():
                yield api
        except TokenRefused as refusal:
            told = words(f"slack.bad_{_NOUNS[refusal.key]}", cause=refusal.code, page=self._page)
            raise _Unfit(told, refusal.key) from None
        except Denied as denied:
            raise NodgateError("unavailable", words("slack.refused", cause=denied.code)) from None
        except TryAgain as failure:
            told = words("slack.unreachable", url=self.settings.api_url, cause=failure)
            raise NodgateError("unavailable", told) from None
        finally:
            await api.close()

    def is_same_bot(self, tokens: Tokens) -> bool:
        return app_of(tokens) == app_of(self.tokens)

    async def bot_name(self) -> str:
        """Only of a bot with all its scopes, and with both tokens from one app."""
        words = self._dialog.words
        async with self._open() as api:
            headers = (await api.client.auth_test()).headers
            granted = headers.get("x-oauth-scopes", "").replace(" ", "").split(",")
            if missing := ", ".join(scope for scope in manifest.SCOPES if scope not in granted):
                raise NodgateError("forbidden", words("slack.scopes", scopes=Text(missing), page=self._page))
            me = await api.identity()
        if me.app != app_of(self.tokens):
            raise _Unfit(words("slack.two_apps"), *self.tokens)
        return f"@{me.name} ({me.team_name})"

    async def _try_app_token(self) -> None:
        async with self._open() as api:
            with contextlib.suppress(RateLimited):  # Slack counts the calls only of a token that it knows.
                await api.socket_url()

    async def invitation(self, code: str, *, group: bool) -> Invitation:
        async with self._open() as api:
            me = await api.identity()
        link = f"https://slack.com/app_redirect?app={me.app}&team={me.team}"
        return Invitation(link, f"{events.COMMAND} start {code}")

    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        async with self._open() as api:
            try:
                with as_delivery_errors():
                    await api.client.conversations_history(channel=await api.channel(place), limit=1)
            except Denied as denied:
                key = "slack.no_person" if approver else "slack.no_group"
                return self._dialog.words(key, name=Text(approver), id=place.chat, cause=denied.code)
        return None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """A socket of doctor's own could take a click, so it opens one only with --probe."""

        def words(key: str) -> str:
            return self._dialog.words(f"slack.{key}", page=self._page)

        if not (channel and channel.state in ("up", "conflict")) and not probe_seconds:
            await self._try_app_token()
        if channel and channel.state == "conflict":
            return Finding("listening", "fault", words("second_installation"))
        if not (channel or probe_seconds):
            return Finding("listening", "warning", words("not_probed"))
        if not channel:
            async with (
                self._open() as api,
                connection.new_session(self.settings.api_url) as session,
                session.ws_connect(await api.socket_url()) as socket,
            ):
                greeting = await socket.receive_json(timeout=connection.REPLY_SECONDS)
            if greeting.get("reason") == "link_disabled":
                return Finding("listening", "fault", words("socket_mode_off"))
            if greeting.get("num_connections") != 1:
                return Finding("listening", "fault", words("second_installation"))
        return Finding("listening", "ok", words("listening"))
