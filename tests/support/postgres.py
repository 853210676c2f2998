"""Scratch schemas on the server that the environment names, and clusters that a test may restart."""

import asyncio
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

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


def _program(name):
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

    async def _run(self, program, *arguments, check=True):
        command = [_program(program), "-D", self.folder / "data", *arguments]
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
