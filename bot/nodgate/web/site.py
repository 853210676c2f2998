"""The panel's routes, and the checks that stand before every one of them."""

import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from nodgate.cards.renderer import Renderer
from nodgate.cards.text import plain
from nodgate.config import locate
from nodgate.errors import NodgateError, refused
from nodgate.service import waiters
from nodgate.service.accounts import sign_in
from nodgate.service.context import Context
from nodgate.text import jsonvalue
from nodgate.web import authenticator, edits, history, identity, trust, waiting
from nodgate.web.drawing import draw, explained
from nodgate.web.reasons import LANGUAGES
from nodgate.web.visit import Done, Fields, Visit

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Page = Callable[[Visit, Fields], Awaitable[str]]
Action = Callable[[Visit, Fields], Awaitable[Done]]

# A cookie goes to every port of its host, but only to its own path. So a browser that signs in makes up a
# folder, which no other server can guess, and has the whole panel there.
_FOLDER = "/s/{folder:[0-9a-f]{32}}"
COOKIE = "nodgate"
KEY_HEADER = "X-Nodgate-Key"
POLL_SECONDS = 10
_EVENT_GAP_SECONDS = 1

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_FILES = {"panel.css": "text/css", "panel.js": "text/javascript", "icon.svg": "image/svg+xml"}
# Their forms hold just the operation's fields.
_OPERATIONS = ("grant", "revoke", "set_level", "pause", "stop", "resume", "init_identity", "name_snapshot")


async def _operation(name: str, visit: Visit, form: Fields) -> Done:
    await visit.do(name, **form)
    return Done(visit.w(f"done.{name}"))


PAGES: dict[str, Page] = {
    "/": waiting.page,
    "/history": history.page,
    "/request": history.story,
    "/session": history.session,
    "/trust": trust.page,
    "/identity": identity.page,
    "/snapshot": identity.snapshot,
    "/compare": identity.compare,
    "/authenticator": authenticator.page,
}
ACTIONS: dict[str, Action] = {
    "approve": partial(waiting.vote_on_each, "approve"),
    "reject": partial(waiting.vote_on_each, "reject"),
    "answer": waiting.answer,
    "edit": edits.edit,
    "begin_enrolment": authenticator.begin,
    "confirm_enrolment": authenticator.confirm,
    "try": trust.try_call,
    "edit_identity": identity.edit,
    "restore_snapshot": identity.restore,
    **{name: partial(_operation, name) for name in _OPERATIONS},
}


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html")


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=jsonvalue.encode(value), status=status, content_type="application/json")


def _filled(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value}


def _cookie(request: web.Request) -> str:
    return request.cookies.get(COOKIE, "")


class Panel:
    def __init__(self, ctx: Context, renderer: Callable[[], Renderer]) -> None:
        self._ctx = ctx
        self._configured = renderer
        self._other: tuple[Renderer, Renderer] | None = None

    def _language(self, request: web.Request) -> str:
        chosen = request.cookies.get("nodgate_language", "")
        return chosen if chosen in LANGUAGES else self._configured().t.language

    def _renderer(self, language: str) -> Renderer:
        configured = self._configured()
        if language == configured.t.language:
            return configured
        if not self._other or self._other[0] is not configured:
            settings = self._ctx.settings.notification.model_copy(update={"language": language})
            self._other = configured, Renderer(settings)
        return self._other[1]

    def _knows(self, host: str) -> bool:
        """An address, or a name that the config gives. Any other could be someone else's, pointed here."""
        server = self._ctx.settings.server
        names = (
            "localhost",
            server.listen and server.listen[0].lower(),
            urlsplit(server.public_url or "").hostname,
        )
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def guarded(self, handler: Handler, *, is_page: bool = False) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            response: web.StreamResponse
            if not self._knows(request.headers.get("Host", "")):
                remedy = (
                    "nodgate does not go by this host name. Set server.public_url to the address you use."
                )
                response = web.Response(status=421, text=remedy)
            else:
                try:
                    response = await handler(request)
                except NodgateError as error:
                    response = self._refusal(error, self._language(request), is_page)
            if not response.prepared:
                response.headers.update(_HEADERS)
            return response

        return handle

    def _refusal(self, error: NodgateError, language: str, is_page: bool) -> web.Response:
        if is_page and error.code == "unauthenticated":
            return _html(draw("signed_out.html", language, signing_in=False), error.http_status)
        message = plain(explained(error, language))
        if is_page:
            return _html(draw("refused.html", language, message=message), error.http_status)
        return _json({"message": message}, error.http_status)

    async def _visit(self, request: web.Request) -> Visit:
        """A change needs the session's key, which only pages of this very origin can read and send."""
        key = request.headers.get(KEY_HEADER, "") if request.method == "POST" else None
        actor = await sign_in.holder(self._ctx, _cookie(request), key)
        return Visit(self._ctx, actor, self._renderer(self._language(request)))

    async def page(self, page: Page, request: web.Request) -> web.Response:
        return _html(await page(await self._visit(request), _filled(request.query)))

    async def changes(self, request: web.Request) -> web.Response:
        return _json(await waiting.changes(await self._visit(request), _filled(request.query)))

    async def act(self, action: Action, request: web.Request) -> web.Response:
        visit = await self._visit(request)
        try:
            form = msgspec.json.decode(await request.read(), type=dict[str, str])
        except web.HTTPRequestEntityTooLarge:
            raise jsonvalue.too_large() from None
        except ValueError:
            raise refused("invalid_json.form", "A form is a JSON object of Unicode texts.") from None
        done = await action(visit, _filled(form))
        return _json(done._replace(message=str(done.message))._asdict())

    async def live(self, request: web.Request) -> web.StreamResponse:
        """Says only that something may have changed, so a page loses nothing by missing an event."""
        await self._visit(request)
        headers = {**_HEADERS, "Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        stream = web.StreamResponse(headers=headers)
        await stream.prepare(request)
        watch = self._ctx.waiters.watch
        with suppress(NodgateError, ConnectionError):
            while not self._ctx.waiters.closing:
                with watch(waiters.ANY_CARD) as card, watch(waiters.ANY_CARD, waiters.ANY_EVENT) as event:
                    await stream.write(b"retry: 2000\ndata: news\n\n")
                    # A card is news at once. Other events may come by the thousand.
                    await card.changed(_EVENT_GAP_SECONDS)
                    await event.changed(POLL_SECONDS - _EVENT_GAP_SECONDS)
                await self._visit(request)
        return stream

    async def sign_in_page(self, request: web.Request) -> web.Response:
        """The link's code follows a `#`, so no log sees it and no preview of the link consumes it."""
        return _html(draw("signed_out.html", self._language(request), signing_in=True))

    async def sign_in(self, request: web.Request) -> web.Response:
        session = await sign_in.redeem(self._ctx, request.headers.get(KEY_HEADER, ""))
        response = _json({"key": session.key})
        response.set_cookie(
            COOKIE,
            session.cookie,
            path="",  # The browser then takes this folder, with whatever a proxy has put before it.
            max_age=session.life // 1000,
            httponly=True,
            samesite="Strict",
            secure=request.secure or request.headers.get("Origin", "").startswith("https:"),
        )
        return response

    async def sign_out(self, request: web.Request) -> web.Response:
        visit = await self._visit(request)
        await self._ctx.write(sign_in.sign_out, visit.actor, _cookie(request))
        response = _json({"message": ""})
        response.del_cookie(COOKIE, path="")
        return response


async def _file(content: bytes, content_type: str, request: web.Request) -> web.Response:
    return web.Response(body=content, content_type=content_type, charset="utf-8")


def routes(ctx: Context, renderer: Callable[[], Renderer]) -> list[web.AbstractRouteDef]:
    panel, static = Panel(ctx, renderer), locate.shipped("templates") / "web" / "static"
    guarded = panel.guarded
    pages = {path: guarded(partial(panel.page, page), is_page=True) for path, page in PAGES.items()}
    for name, content_type in _FILES.items():
        pages[f"/static/{name}"] = guarded(partial(_file, (static / name).read_bytes(), content_type))
    return [
        # Outside its folder a page is signed out, and its script leads a browser that has a folder there.
        *(web.get(folder + path, page) for folder in ("", _FOLDER) for path, page in pages.items()),
        *(web.post(f"{_FOLDER}/do/{name}", guarded(partial(panel.act, do))) for name, do in ACTIONS.items()),
        web.get(f"{_FOLDER}/news", guarded(panel.changes)),
        web.get(f"{_FOLDER}/live", guarded(panel.live), allow_head=False),
        web.get("/sign-in", guarded(panel.sign_in_page)),
        web.post(f"{_FOLDER}/sign-in", guarded(panel.sign_in)),
        web.post(f"{_FOLDER}/sign-out", guarded(panel.sign_out)),
    ]
