"""Feishu's part of `init`, `doctor` and `approver add`."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import Self

from nodgate.cards.text import Text
from nodgate.channels.feishu import registration
from nodgate.channels.feishu.api import NO_BOT, NO_SCOPE, WRONG_SITE, Api, AppRejected
from nodgate.channels.feishu.events import CLICK
from nodgate.channels.feishu.registration import FEISHU, LARK, SCOPES, App
from nodgate.chat.calls import Denied
from nodgate.chat.platform import Place
from nodgate.chat.setup import BadToken, Dialog, Finding, Invitation, Setup
from nodgate.config.edit import Draft
from nodgate.config.platforms.feishu import Feishu
from nodgate.config.platforms.table import Tokens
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
    try:
        app = asyncio.run(registration.create_app(table.api_url, dialog))
    except TryAgain as failure:
        told = dialog.words("feishu.unreachable", url=table.api_url, cause=failure)
        raise NodgateError("unavailable", told) from None
    dialog.say("feishu.created", id=Text(app.id))
    return app


class FeishuSetup(Setup):
    NAME = "feishu"

    def __init__(self, settings: Settings, tokens: Tokens, dialog: Dialog) -> None:
        super().__init__(settings, tokens, dialog)
        self._app_id = self._saved_app_id = settings.feishu.app_id or ""

    @classmethod
    def _asked_for(cls, draft: Draft, dialog: Dialog, given: str | None, known: Tokens) -> Self:
        table, secret = draft.settings().feishu, (given or "").strip().strip("\"'") or known.get(_SECRET)
        if table.app_id and (secret := secret or dialog.ask_secret("feishu.secret")):
            return cls._of(App(table.app_id, secret, table.api_url), draft, dialog)
        return cls._of(_ask_for_app(draft, dialog, secret), draft, dialog)

    @classmethod
    def _of(cls, app: App, draft: Draft, dialog: Dialog) -> Self:
        draft.set(("feishu", "app_id"), app.id)
        if app.api_url != draft.settings().feishu.api_url:
            draft.set(("feishu", "api_url"), app.api_url)
        setup = cls(draft.settings(), {_SECRET: app.secret}, dialog)
        setup.creator, setup._saved_app_id = app.creator, Draft(draft.path).settings().feishu.app_id or ""
        return setup

    async def _first_contact(self, draft: Draft) -> None:
        try:
            await super()._first_contact(draft)
        except _WrongSite:
            draft.set(("feishu", "api_url"), _other_site(self.settings.api_url))
            self.settings = draft.settings().feishu
            await super()._first_contact(draft)
        with contextlib.suppress(NodgateError):  # The test card shows as much.
            if fault := await self._app_fault():
                self._dialog.say("dialog.refused", cause=Text(fault))

    def _after(self, failure: NodgateError, draft: Draft) -> Self:
        # The secret of an app that was just made is known only here, and it may await approval.
        if isinstance(failure, BadToken) and not self.creator:
            return self._of(_ask_for_app(draft, self._dialog, None), draft, self._dialog)
        self._dialog.ask("feishu.again")
        return self

    def _words(self, key: str, /, **fields: object) -> str:
        return super()._words(key, console=Text(f"{self.settings.api_url}/app/{self._app_id}"), **fields)

    @contextlib.asynccontextmanager
    async def _open(self) -> AsyncIterator[Api]:
        try:
            async with Api(self.settings.api_url, self._app_id, self.tokens[_SECRET]) as api:
                yield api
        except AppRejected as refusal:
            if refusal.code == WRONG_SITE:
                raise _WrongSite(self._words("wrong_site", url=_other_site(self.settings.api_url))) from None
            key = "no_bot" if refusal.code in NO_BOT else "bad_secret"
            raise BadToken(self._words(key, cause=refusal.cause)) from None
        except (Denied, TryAgain) as failure:
            key = "refused" if isinstance(failure, Denied) else "unreachable"
            raise self._unavailable(key, cause=str(failure)) from None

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
            except Denied as refusal:
                if refusal.code == NO_SCOPE:  # `check_listening` reports that.
                    return None
        return self._words("no_person" if approver else "no_group", name=Text(approver), id=place.chat)

    async def _app_fault(self) -> str | None:
        """What the developer console lacks."""
        async with self._open() as api:
            scopes = (await api.call("GET", "application/v6/scopes")).get("scopes") or ()
            granted = {scope["scope_name"] for scope in scopes if scope["grant_status"] == _GRANTED}
            if missing := [scope for scope, others in SCOPES.items() if not granted & {scope, *others}]:
                return self._words("scopes", scopes=Text(", ".join(missing)))
            app = (await api.call("GET", f"application/v6/applications/{self._app_id}?lang=en_us"))["app"]
        callbacks = app.get("callback_info") or {}
        subscribed = callbacks.get("subscribed_callbacks", ())
        on_socket = callbacks.get("callback_type") == "websocket"
        return None if on_socket and CLICK in subscribed else self._words("no_callback")

    async def check_listening(self, channel: ChannelState | None, probe_seconds: int) -> Finding:
        if fault := await self._app_fault():
            return Finding("listening", "fault", fault)
        async with self._open() as api:
            others = await api.connections() - bool(channel)
        if others > 0:
            return self._listening("fault", "other_connection")
        return self._listening("ok", "listening")
