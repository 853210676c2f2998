"""An HTTP or SOCKS5 proxy on loopback, which leads to one server of the test and nowhere else."""

import asyncio
import contextlib
from urllib.parse import urlsplit


async def _pipe(reader, writer):
    with contextlib.suppress(ConnectionError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


class Proxy:
    """`async with Proxy(telegram.url, "socks5") as proxy:`. Whatever host is asked for, `target` answers."""

    def __init__(self, target, scheme="http"):
        self.url = None
        self.asked = []
        """The "host:port" that each connection asked for."""
        self._port = urlsplit(target).port
        self._scheme = scheme
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"{self._scheme}://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.add(asyncio.create_task(self._serve(reader, writer)))

    async def _serve(self, reader, writer):
        with contextlib.closing(writer):
            first = await (self._http if self._scheme == "http" else self._socks5)(reader, writer)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            far_writer.write(first)
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))

    async def _http(self, reader, writer):
        """A server must take an absolute URL in the request line, so a plain request passes as it is."""
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        if method != "CONNECT":
            self.asked.append(urlsplit(target).netloc)
            return head
        self.asked.append(target)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return b""

    async def _socks5(self, reader, writer):
        _, methods = await reader.readexactly(2)
        await reader.readexactly(methods)
        writer.write(b"\x05\x00")
        *_, kind = await reader.readexactly(4)
        if kind == 3:
            host = (await reader.readexactly((await reader.readexactly(1))[0])).decode()
        else:
            host = ".".join(map(str, await reader.readexactly(4)))
        self.asked.append(f"{host}:{int.from_bytes(await reader.readexactly(2))}")
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        return b""
