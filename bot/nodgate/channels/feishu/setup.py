"""Feishu's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from typing import Self

from nodgate.cards.text import Text
from nodgate.channels.feishu import registration
from nodgate.channels.feishu.api import NO_BOT, NO_SCOPE, WRONG_SITE, Api, AppRejected, Rejected
from nodgate.channels.feishu.events import CLICK
from nodgate.channels.feishu.registration import FEISHU, LARK, SCOPES, App
from nodgate.chat.platform import Place
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation
from nodgate.config.edit import Draft
from nodgate.config.platforms.feishu import Feishu
from nodgate.config.platforms.table import PlatformSettings, Tokens
from nodgate.config.settings import Settings
from nodgate.delivery.errors import TryAgain
from nodgate.errors import ConfigError, NodgateError
from nodgate.protocol.status import ChannelState

_SECRET = "secret_file"
_VARIABLE = Feishu.TOKEN_VARIABLES[_SECRET]
_GRANTED = 1


class _WrongSite(BadToken):
    """A Lark app at Feishu's address, or the other way round."""


def _other_site(url: str) -> str:
    return url.replace(FEISHU, LARK) if FEISHU in url else url.replace(LARK, FEISHU)


@contextlib.contextmanager
def _explained(dialog: Dialog, url: str) -> Iterator[None]:
    try:
        yield
    except AppRejected as refusal:
        if refusal.code == WRONG_SITE:
            words = dialog.words("feishu.wrong_site", url=_other_site(url))
            raise _WrongSite("unauthenticated", words) from None
        key = "feishu.no_bot" if refusal.code in NO_BOT else "feishu.bad_secret"
        raise BadToken("unauthenticated", dialog.words(key, cause=refusal.cause)) from None
    except Rejected as refusal:
        raise NodgateError("unavailable", dialog.words("feishu.refused", cause=refusal.cause)) from None
    except TryAgain as failure:
        raise NodgateError(
            "unavailable", dialog.words("feishu.unreachable", url=url, cause=failure)
        ) from None


def _ask_for_app(draft: Draft, dialog: Dialog, secret: str | None) -> App:
    """One that was made by hand, or else a new one."""
    if not dialog.prompts:
        raise dialog.error("feishu.no_app")
    table = draft.settings().feishu
    while typed := dialog.ask("feishu.which_app"):
        try:
            draft.set(("feishu", "app_id"), typed)
        except ConfigError:
            dialog.say("feishu.not_an_app_id")
            continue
        app_id = draft.settings().feishu.app_id or ""
        return App(app_id, secret or dialog.ask_secret("feishu.secret"), table.api_url)
    if os.environ.get(_VARIABLE, "").strip():
        raise dialog.error("init.variable_wins", variable=_VARIABLE)
    with _explained(dialog, table.api_url):
        app = asyncio.run(registration.create_app(table.api_url, dialog))
    dialog.say("feishu.created", id=Text(app.id))
    return app


class FeishuSetup:
    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        self.tokens = tokens
        self.creator: str | None = None
        self.settings: PlatformSettings = settings.feishu
        self._app_id = self._saved_app_id = settings.feishu.app_id or ""
        self._dialog = dialog
        self._console = Text(f"{settings.feishu.api_url}/app/{self._app_id}")

    @classmethod
    def connect(cls, draft: Draft, dialog: Dialog, token: str | None) -> Self:
        table = draft.settings().feishu
        stored = table.stored_tokens().get(_SECRET)
        secret = (token or "").strip().strip("\"'") or stored
        if table.app_id and (secret := secret or dialog.ask_secret("feishu.secret")):
            app = App(table.app_id, secret, table.api_url)
        else:
            app = _ask_for_app(draft, dialog, secret)
        while True:
            if os.environ.get(_VARIABLE, "").strip() and app.secret != stored:
                raise dialog.error("init.variable_wins", variable=_VARIABLE)
            try:
                try:
                    return cls._tried(draft, dialog, app)
                except _WrongSite:
                    return cls._tried(draft, dialog, app._replace(api_url=_other_site(app.api_url)))
            except NodgateError as failure:
                if not dialog.prompts or isinstance(failure, ConfigError):
                    raise
                print(failure)
                # The secret of an app that was just made is known only here, and it may await approval.
                if isinstance(failure, BadToken) and not app.creator:
                    app = _ask_for_app(draft, dialog, None)
                else:
                    dialog.ask("feishu.again")

    @classmethod
    def _tried(cls, draft: Draft, dialog: Dialog, app: App) -> Self:
        draft.set(("feishu", "app_id"), app.id)
        if app.api_url != draft.settings().feishu.api_url:
            draft.set(("feishu", "api_url"), app.api_url)
        setup = cls(draft.settings(), {_SECRET: app.secret}, dialog)
        setup.creator, setup._saved_app_id = app.creator, Draft(draft.path).settings().feishu.app_id or ""
        dialog.say("init.connected", bot=asyncio.run(setup.bot_name()))
        with contextlib.suppress(NodgateError):  # The test card shows as much.
            if fault := asyncio.run(setup._app_fault()):
                print(fault)
        return setup

    @classmethod
    def from_environment(cls, settings: Settings) -> dict[tuple[str, str], str]:
        return {}

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Api]:
        with _explained(self._dialog, self.settings.api_url):
            async with Api(self.settings.api_url, self._app_id, self.tokens[_SECRET]) as api:
                yield api

    def is_same_bot(self, tokens: Tokens) -> bool:
        """A secret does not tell whose it is."""
        return self._app_id == self._saved_app_id

    async def bot_name(self) -> str:
        async with self._open() as api:
            await api.socket_url()  # Only this tells Feishu from Lark. It opens no socket.
            return str((await api.bot())["app_name"])

    async def invitation(self, code: str, *, group: bool) -> Invitation:
        site = "larksuite.com" if LARK in self.settings.api_url else "feishu.cn"
        mention = f"@{await self.bot_name()} " if group else ""
        return Invitation(
            f"https://applink.{site}/client/bot/open?appId={self._app_id}", f"{mention}/start {code}"
        )

    async def _reaches(self, api: Api, place: Place) -> bool:
        if place.is_group:
            return bool((await api.call("GET", f"im/v1/chats/{place.chat}/members/is_in_chat"))["is_in_chat"])
        path = f"application/v6/applications/{self._app_id}/visibility/check_white_black_list"
        listed = (await api.call("POST", path, json={"user_ids": [place.chat]}))["user_visibility_list"]
        return any(
            (p.get("in_white_list") or p.get("in_paid_list")) and not p.get("in_black_list") for p in listed
        )

    async def chat_fault(self, approver: str | None, place: Place) -> str | None:
        async with self._open() as api:
            try:
                if await self._reaches(api, place):
                    return None
            except AppRejected:
                raise
            except Rejected as refusal:
                if refusal.code == NO_SCOPE:  # `check_listening` reports that.
                    return None
        key = "feishu.no_person" if approver else "feishu.no_group"
        return self._dialog.words(key, name=Text(approver), id=place.chat, console=self._console)

    async def _app_fault(self) -> str | None:
        """What the developer console lacks."""
        async with self._open() as api:
            scopes = (await api.call("GET", "application/v6/scopes")).get("scopes") or ()
            granted = {scope["scope_name"] for scope in scopes if scope["grant_status"] == _GRANTED}
            if missing := [scope for scope, others in SCOPES.items() if not granted & {scope, *others}]:
                return self._dialog.words(
                    "feishu.scopes", scopes=Text(", ".join(missing)), console=self._console
                )
            app = (await api.call("GET", f"application/v6/applications/{self._app_id}?lang=en_us"))["app"]
        callbacks = app.get("callback_info") or {}
        if callbacks.get("callback_type") != "websocket" or CLICK not in callbacks.get(
            "subscribed_callbacks", ()
        ):
            return self._dialog.words("feishu.no_callback", console=self._console)
        return None

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        if fault := await self._app_fault():
            return Finding("listening", "fault", fault)
        async with self._open() as api:
            others = await api.connections() - bool(channel)
        if others > 0:
            return Finding("listening", "fault", self._dialog.words("feishu.other_connection"))
        return Finding("listening", "ok", self._dialog.words("feishu.listening"))
