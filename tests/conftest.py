import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from nodgate import app
from nodgate.delivery import lane, pacing
from support.telegram import FakeTelegram
from support.world import World, write_config

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test, and no process that it starts, sees the real home folder or settings."""
    folder = tmp_path_factory.mktemp("home")
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name.startswith(
            ("NODGATE_", "XDG_", "CLAUDE", "CODEX", "GEMINI")
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
async def telegram(monkeypatch):
    """The stand-in, with rate limits off on both sides. Time is real in `paced_telegram`."""
    for name in ("CHAT_GAP", "GROUP_GAP", "OVERALL_GAP"):
        monkeypatch.setattr(pacing, name, 0)
    monkeypatch.setattr(lane, "FOLD_SECONDS", 0)
    monkeypatch.setattr(app, "FLUSH_SECONDS", 0.2)
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
async def paced_telegram():
    async with FakeTelegram() as fake:
        fake.rate_limits = True
        yield fake


@pytest.fixture
async def start(tmp_path):
    """Start a service from what `write_config` takes. Name the `telegram` fixture before this one."""
    worlds, numbers = [], itertools.count()

    async def start(policy="", *, remote=False, **settings):
        world = World(write_config(tmp_path / f"service{next(numbers)}", policy, **settings), remote)
        worlds.append(world)
        return await world.start()

    yield start
    for world in worlds:
        await world.close()


@pytest.fixture(params=["embedded", "remote"])
def start_either(request, start):
    """As `start`, so that one test runs against both transports."""
    return lambda policy="", **settings: start(policy, remote=request.param == "remote", **settings)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
