import asyncio
from contextlib import asynccontextmanager

import pytest

from support.processes import nodgate
from support.real_hosts import PROGRAMS, cut_off
from support.scripted_model import scripted


@pytest.fixture(autouse=True)
def isolated():
    if not cut_off() or not PROGRAMS.is_dir():
        pytest.skip("Run these with `make test-hosts`.")


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
def session(home, project):
    """Installs the hook as a user would, and has the host make the model's calls while the test answers."""

    @asynccontextmanager
    async def session(world, host, calls, *options):
        done = await nodgate("hook", "install", host.name, "--no-preset", *options, config=world.config)
        assert done.status == 0, done.err
        async with scripted(calls) as model:
            running = asyncio.ensure_future(host.run(model))
            try:
                yield model
                await asyncio.wait_for(running, 60)
            finally:
                running.cancel()
                await asyncio.wait([running])
                print(*model.results, sep="\n")

    return session
