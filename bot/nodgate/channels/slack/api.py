"""Slack's Web API through slack_sdk, with its errors sorted and its log silenced."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from nodgate.chat import calls
from nodgate.chat.calls import Denied
from nodgate.chat.platform import Place, RateLimited
from nodgate.config.platforms.table import Tokens
from nodgate.delivery.errors import TryAgain

_PASSING = {
    *("internal_error", "fatal_error", "service_unavailable", "request_timeout"),
    *("ratelimited", "rate_limited", "team_added_to_org", "org_login_required"),
}
_BAD_TOKEN = {
    *("invalid_auth", "not_authed", "token_revoked", "token_expired"),
    *("account_inactive", "not_allowed_token_type", "accesslimited"),
}
# The library logs tickets, upload addresses and whole cards.
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL + 1)


class TokenRefused(calls.Refused):
    def __init__(self, key: str, code: int | str) -> None:
        noun = "the bot's token" if key == "token_file" else "the app-level token"
        super().__init__(f"Slack does not accept {noun} ({code}). Run `nodgate init --channel slack`.")
        self.key, self.code = key, code


class Identity(NamedTuple):
    user: str
    name: str
    app: str
    team: str
    team_name: str
    on_grid: bool
    """Whether the workspace is one of several in an organisation."""


def app_of(tokens: Tokens) -> str:
    """The app's ID, from a token like xapp-1-A0123ABCD-…. It is no secret."""
    return "".join(tokens["app_token_file"].split("-")[2:3])


@contextlib.contextmanager
def _as_delivery_errors() -> Iterator[None]:
    try:
        with calls.network_errors():
            yield
    except SlackApiError as failure:
        reply = failure.response
        if not isinstance(reply, AsyncSlackResponse):
            raise TryAgain("the answer is not JSON") from None
        if reply.status_code == 429:
            raise RateLimited(float(reply.headers.get("Retry-After", 30))) from None
        code = reply.data.get("error") if isinstance(reply.data, dict) else None
        if not code or code in _PASSING:
            raise TryAgain(code or f"HTTP {reply.status_code}") from None
        if code in _BAD_TOKEN:
            raise TokenRefused("token_file", code) from None
        raise Denied(f"Slack answers {code}; `nodgate doctor` gives the remedy", code) from None
    except SlackClientError as failure:
        raise TryAgain(calls.cause(failure)) from None


class Api:
    def __init__(self, url: str, tokens: Tokens) -> None:
        self.url = url
        self.on_refusal: Callable[[], None] = lambda: None
        self._tokens = tokens
        self._own_chats: dict[str, str] = {}
        self._session = calls.new_session(url)
        # With no retries of its own, which would post a card twice.
        self._client = AsyncWebClient(
            tokens["token_file"], url, session=self._session, logger=_SILENT, retry_handlers=[]
        )
        self._client.proxy = None  # The session has it. The library's choice ignores NO_PROXY.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @contextlib.contextmanager
    def calling(self) -> Iterator[AsyncWebClient]:
        try:
            with _as_delivery_errors():
                yield self._client
        except TokenRefused:
            self.on_refusal()
            raise

    async def identity(self) -> Identity:
        with _as_delivery_errors():
            me = await self._client.auth_test()
            app = (await self._client.bots_info(bot=me["bot_id"]))["bot"]["app_id"]
        return Identity(me["user_id"], me["user"], app, me["team_id"], me["team"], bool(me["enterprise_id"]))

    async def socket_url(self) -> str:
        try:
            with _as_delivery_errors():
                opened = await self._client.apps_connections_open(app_token=self._tokens["app_token_file"])
        except (Denied, TokenRefused) as refusal:
            raise TokenRefused("app_token_file", refusal.code) from None
        return str(opened["url"])

    async def channel(self, place: Place) -> str:
        if not place.is_group and place.chat not in self._own_chats:
            with _as_delivery_errors():
                opened = await self._client.conversations_open(users=place.chat)
            self._own_chats[place.chat] = opened["channel"]["id"]
        return place.chat if place.is_group else self._own_chats[place.chat]
