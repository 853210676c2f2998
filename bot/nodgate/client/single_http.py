"""HTTP for a command that makes a few calls and ends. Importing aiohttp would double its time."""

import asyncio
import contextlib
import http.client
import ssl
import threading
from concurrent.futures import Future
from functools import cache
from urllib.parse import quote, urlsplit

from nodgate.client.address import Address

CONNECT_SECONDS = 5


class TlsFailed(Exception):
    pass


class NoReply(Exception):
    def __init__(self, *args: object, may_have_arrived: bool) -> None:
        super().__init__(*args)
        self.may_have_arrived = may_have_arrived


def headers(to: Address) -> dict[str, str]:
    return {"Authorization": f"Bearer {to.token}", "Content-Type": "application/json"}


_tls = cache(ssl.create_default_context)


def _exchange(to: Address, method: str, path: str, body: bytes, seconds: float) -> tuple[int, bytes]:
    url, connected = urlsplit(to.url + path), False
    try:
        with contextlib.closing(
            http.client.HTTPSConnection(url.netloc, timeout=CONNECT_SECONDS, context=_tls())
            if url.scheme == "https"
            else http.client.HTTPConnection(url.netloc, timeout=CONNECT_SECONDS)
        ) as connection:
            connection.connect()
            connected = True
            connection.sock.settimeout(seconds)
            # A refusal, such as of a wrong token, may come before a large body has been read.
            with contextlib.suppress(ConnectionError):
                connection.request(method, quote(url.path, safe="/%:@!$&'()*+,;="), body, headers(to))
            with connection.getresponse() as response:
                return response.status, response.read()
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        if isinstance(error, ssl.SSLError) and not (connected or isinstance(error, ssl.SSLEOFError)):
            raise TlsFailed(error) from None
        raise NoReply(may_have_arrived=connected) from None


async def send(to: Address, method: str, path: str, body: bytes, seconds: float) -> tuple[int, bytes]:
    """The reply's status and body, through no proxy. Raises TlsFailed or NoReply."""
    reply: Future[tuple[int, bytes]] = Future()
    reply.set_running_or_notify_cancel()

    def run() -> None:
        try:
            reply.set_result(_exchange(to, method, path, body, seconds))
        except Exception as error:
            reply.set_exception(error)

    # Not `to_thread`: after Ctrl-C, the command would stay until a long wait had ended.
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(reply)
