"""The HTTP server, and its routes."""

import logging
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from nodgate.api import aap, hooks, http, metrics, native
from nodgate.config.settings import Server
from nodgate.core import net
from nodgate.errors import ConfigError, NodgateError
from nodgate.service.cluster import nodes
from nodgate.service.context import Context
from nodgate.text import jsonvalue

log = logging.getLogger(__name__)
_http_log = log.getChild("http")
_http_log.setLevel(logging.INFO)  # Below that, it logs each connection.

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _without_the_request(record: logging.LogRecord) -> bool:
    """Of malformed HTTP, aiohttp logs a traceback that quotes the line, which may hold a token."""
    error = record.exc_info and record.exc_info[1]
    if isinstance(error, HttpProcessingError | web.RequestPayloadError):
        log.warning("A client sent malformed HTTP (%s).", type(error).__name__)
        return False
    return True


_http_log.addFilter(_without_the_request)


async def _health(request: web.Request) -> web.Response:
    """Needs no token, so it gives states and no details."""
    ctx = request.app[http.CONTEXT]
    await ctx.db.read("SELECT 1 FROM migrations")
    channels: dict[str, str] = dict.fromkeys(ctx.settings.notification.channels, "up")
    channels |= {name: listener.state.state for name, listener in ctx.listeners.items() if name != "cli"}
    shared = {"nodes": await nodes.health(ctx)} if ctx.node else {}
    return http.json_response({"status": "ok", "channels": channels, **shared})


def tls_context(settings: Server) -> ssl.SSLContext | None:
    if not settings.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise ConfigError(
            "server.tls_cert", [f"the certificate and its key cannot be loaded: {error}"]
        ) from None
    return context


@asynccontextmanager
async def listening(ctx: Context, more_routes: Iterable[web.AbstractRouteDef]) -> AsyncIterator[str]:
    """Yields the URL at which this machine reaches the service."""
    settings = ctx.settings.server
    assert settings.listen
    (host, port), tls = settings.listen, tls_context(settings)
    app = web.Application(middlewares=[http.errors], client_max_size=jsonvalue.MAX_BYTES + 1)
    app[http.CONTEXT] = ctx
    app.add_routes([web.get("/healthz", _health), *native.routes(), *aap.routes, *hooks.routes()])
    app.add_routes([web.get("/api/openapi.json", native.openapi), *metrics.routes(ctx), *more_routes])
    runner = web.AppRunner(
        app, logger=_http_log, access_log=None, shutdown_timeout=3, handler_cancellation=True
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls, backlog=2048).start()
        except OSError as error:
            raise NodgateError(
                "unavailable",
                f"nodgate cannot listen on {host}:{port} ({error.strerror}). If a service is there already, "
                "use Gate.connect(); otherwise set server.listen to another address, or to false.",
            ) from None
        if not tls and not net.is_loopback(host):
            log.warning("Listening on %s without TLS. Put a proxy in front, or set server.tls_cert.", host)
        host = _WILDCARDS.get(host, host)
        scheme, name = "https" if tls else "http", f"[{host}]" if ":" in host else host
        own_url = f"{scheme}://{name}:{runner.addresses[0][1]}"
        # A certificate is for the public name, and seldom for the address as well.
        yield settings.public_url if tls and settings.public_url else own_url
    finally:
        await runner.cleanup()
