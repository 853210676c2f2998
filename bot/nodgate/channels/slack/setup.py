"""Slack's part of `init`, `doctor` and `approver add`."""

import contextlib
from collections.abc import AsyncIterator
from typing import Self

from nodgate.cards.text import Text
from nodgate.channels.slack import events, manifest
from nodgate.channels.slack.api import Api, TokenRefused, app_of
from nodgate.chat.calls import REPLY_SECONDS, Denied, network_errors, new_session
from nodgate.chat.platform import Place, RateLimited
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation, Setup
from nodgate.config.edit import Draft
from nodgate.config.platforms.slack import TOKEN_FORMS
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import TryAgain
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState

# In the order in which Slack's pages give them.
_NOUNS = {"app_token_file": "app_token", "token_file": "bot_token"}


def _tokens_in(text: str) -> dict[str, str]:
    """Each tells its own kind, so they may be pasted in any order, or together."""
    return {key: found[0] for key, form in TOKEN_FORMS.items() if (found := form.search(text))}


class SlackSetup(Setup):
    NAME = "slack"

    @classmethod
    def _asked_for(cls, draft: Draft, dialog: Dialog, given: str | None, known: Tokens) -> Self:
        if not (found := _tokens_in(given or "")) and given:
            raise dialog.error("slack.not_a_token")
        tokens = {**known, **found}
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
        return cls(draft.settings(), tokens, dialog)

    async def _first_contact(self, draft: Draft) -> None:
        await self._try_app_token()
        await super()._first_contact(draft)

    def _words(self, key: str, /, **fields: object) -> str:
        return super()._words(key, page=Text(f"https://api.slack.com/apps/{app_of(self.tokens)}"), **fields)

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Api]:
        try:
            async with Api(self.settings.api_url, self.tokens) as api:
                with network_errors():
                    yield api
        except TokenRefused as refusal:
            told = self._words(f"bad_{_NOUNS[refusal.key]}", cause=refusal.code)
            raise BadToken(told, refusal.key) from None
        except Denied as denied:
            raise self._unavailable("refused", cause=denied.code) from None
        except TryAgain as failure:
            raise self._unavailable("unreachable", cause=failure) from None

    def is_same_bot(self, tokens: Tokens) -> bool:
        return app_of(tokens) == app_of(self.tokens)

    async def bot_name(self) -> str:
        """Only of a bot with all its scopes, and with both tokens from one app."""
        async with self._open() as api:
            with api.calling() as client:
                headers = (await client.auth_test()).headers
            granted = headers.get("x-oauth-scopes", "").replace(" ", "").split(",")
            if missing := ", ".join(scope for scope in manifest.SCOPES if scope not in granted):
                raise NodgateError("forbidden", self._words("scopes", scopes=Text(missing)))
            me = await api.identity()
        if me.app != app_of(self.tokens):
            raise BadToken(self._words("two_apps"), *self.tokens)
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
                with api.calling() as client:
                    await client.conversations_history(channel=await api.channel(place), limit=1)
            except Denied as denied:
                key = "no_person" if approver else "no_group"
                return self._words(key, name=Text(approver), id=place.chat, cause=denied.code)
        return None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        """A socket of doctor's own could take a click, so it opens one only with --probe."""
        if not (channel and channel.state in ("up", "conflict")) and not probe_seconds:
            await self._try_app_token()
        if channel and channel.state == "conflict":
            return self._listening("fault", "second_installation")
        if not (channel or probe_seconds):
            return self._listening("warning", "not_probed")
        if not channel:
            async with (
                self._open() as api,
                new_session(self.settings.api_url) as session,
                session.ws_connect(await api.socket_url()) as socket,
            ):
                greeting = await socket.receive_json(timeout=REPLY_SECONDS)
            if greeting.get("reason") == "link_disabled":
                return self._listening("fault", "socket_mode_off")
            if greeting.get("num_connections") != 1:
                return self._listening("fault", "second_installation")
        return self._listening("ok", "listening")
