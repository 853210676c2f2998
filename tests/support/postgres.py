"""Scratch schemas on the server that the environment names, and clusters that a test may restart."""

import asyncio
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from support.processes import free_port

VARIABLE = "NODGATE_TEST_POSTGRES"
SERVER = os.environ.get(VARIABLE)  # Read at import, since the `home` fixture clears it.


def connect(url):
    import psycopg

    return psycopg.connect(url, autocommit=True)


def sql(url, query, *params):
    with connect(url) as connection:
        cursor = connection.execute(query, params or None)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def schema():
    name = f"test_{secrets.token_hex(6)}"
    sql(SERVER, f"CREATE SCHEMA {name}")
    try:
        yield f"{SERVER}{'&' if '?' in SERVER else '?'}options=-csearch_path%3D{name}"
    finally:
        sql(SERVER, f"DROP SCHEMA {name} CASCADE")


class Relay:
    """Stands between a node and the test's server, as a network that can fail. Nodes use its `url`."""

    def __init__(self, url):
        self.cut = False
        self.silent = False
        """Connections stay open, and nothing passes."""
        self.lose_reply_after = None
        """Once these bytes have gone to the server, its reply to that connection's next commit is lost."""
        self._target = url
        self._tasks = set()

    async def __aenter__(self):
        from psycopg.conninfo import conninfo_to_dict

        with connect(self._target) as connection:
            self._host, self._port = connection.info.host, connection.info.port
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        here = {"host": "127.0.0.1", "port": self._server.sockets[0].getsockname()[1], "sslmode": "disable"}
        self.url = "postgresql://?" + urlencode(conninfo_to_dict(self._target) | here, quote_via=quote)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.disconnect()

    async def disconnect(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        if self.cut:
            writer.close()
        else:
            self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
            task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        far_reader, far_writer = await (
            asyncio.open_unix_connection(f"{self._host}/.s.PGSQL.{self._port}")
            if self._host.startswith("/")
            else asyncio.open_connection(self._host, self._port)
        )
        losing = False

        async def pipe(source, sink):
            nonlocal losing
            with suppress(ConnectionError), closing(sink):
                while (data := await source.read(65536)) and not (losing and b"COMMIT\0" in data):
                    if self.lose_reply_after and self.lose_reply_after in data:
                        losing, self.lose_reply_after = True, None
                    if not self.silent:
                        sink.write(data)

        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))


def program(name):
    """Debian keeps the server's programs off the PATH."""
    found = shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)
    assert found, f"PostgreSQL's {name} is not installed."
    return found


class Cluster:
    """With PostgreSQL's default settings, so commits are durable."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.url = f"postgresql://nodgate:{self.password}@127.0.0.1:{self.port}/postgres"
        # PostgreSQL refuses to run as root.
        self._user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}

    async def _run(self, name, *arguments, check=True):
        command = [program(name), "-D", self.folder / "data", *arguments]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=self.folder, capture_output=True, text=True, **self._user
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr

    async def create(self):
        (self.folder / "password").write_text(self.password)
        for path in (self.folder, self.folder / "password") if self._user else ():
            shutil.chown(path, **self._user)
        await self._run(
            "initdb", "-Unodgate", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--locale=C", "--no-sync"
        )

    async def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        await self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    async def crash(self, check=True):
        """No checkpoint is written, so the next start recovers from the write-ahead log."""
        await self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=check)


@asynccontextmanager
async def cluster(parent=None):
    with tempfile.TemporaryDirectory(prefix="nodgate-pg-", dir=parent) as folder:
        own = Cluster(Path(folder))
        await own.create()
        try:
            await own.start()
            yield own
        finally:
            await own.crash(check=False)
