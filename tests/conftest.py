import gc
import itertools
import os
import shutil
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from hypothesis import HealthCheck, settings

from nodgate.service.cluster import nodes
from nodgate.store import schema
from support import empty_store, postgres
from support.world import World, write_config

pytest_plugins = ["support.chats.fixtures", "support.cli", "support.http"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# With thousands of tests in memory, collecting as often as usual slows the run.
gc.set_threshold(50_000)

# Only `make test-hosts` runs these, cut off from the network.
collect_ignore = ["hosts"]


@pytest.fixture(scope="session", autouse=True)
def no_trusted_certificates(tmp_path_factory):
    """No test calls a public server, and each process would load the machine's list several times."""
    path = tmp_path_factory.mktemp("trust") / "unused.pem"
    trustme.CA().cert_pem.write_to_path(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(path))
        yield


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """Apart, since pytest lists its whole folder to number each new one."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(homes, monkeypatch):
    """No test, and no process that it starts, sees the real home folder or settings."""
    folder = Path(tempfile.mkdtemp(prefix="home", dir=homes))
    for name in os.environ:
        if name.upper().endswith("_PROXY") or name.startswith(
            ("NODGATE_", "XDG_", "CLAUDE", "CODEX", "GEMINI")
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture(autouse=True)
def quick_new_stores(request, monkeypatch):
    """The store's own tests, and every child process, still migrate step by step."""
    if request.path.parent.name != "store":
        monkeypatch.setattr(schema, "migrate", empty_store.migrate_quickly)


@pytest.fixture
def new_schema(monkeypatch):
    """Gives the URL of an empty PostgreSQL schema at each call. Mark the test `postgres`."""
    monkeypatch.setattr(nodes, "LEASE_MS", 600_000)  # However slow the machine, no lease just runs out.
    with ExitStack() as stack:
        yield lambda: stack.enter_context(postgres.schema())


@pytest.fixture
def new_database(request, new_schema):
    """Gives a value for `server.database`. A test that uses it, or `start`, runs on both databases."""
    return new_schema if getattr(request, "param", None) == "postgres" else lambda: None


def pytest_generate_tests(metafunc):
    """A test of `chat` runs on every platform with SQLite, and on the one in memory with PostgreSQL."""
    from support.chats.fixtures import EXTRAS, STAND_INS  # Not at the top, where pytest has yet to load it.

    marked, has_database = metafunc.definition.get_closest_marker, "new_database" in metafunc.fixturenames
    sqlite = [] if marked("postgres") else ["sqlite"]
    postgres = [] if marked("sqlite_only") else ["postgres"]
    marks = {name: [pytest.mark.platforms] * (name in EXTRAS) for name in STAND_INS}
    if "chat" in metafunc.fixturenames and has_database:
        pairs = [pytest.param(name, kind, marks=marks[name]) for name in STAND_INS for kind in sqlite]
        pairs += [pytest.param("memory", kind, marks=pytest.mark.postgres) for kind in postgres]
        metafunc.parametrize(("chat", "new_database"), pairs, indirect=True)
    elif "chat" in metafunc.fixturenames:
        metafunc.parametrize(
            "chat", [pytest.param(name, marks=marks[name]) for name in STAND_INS], indirect=True
        )
    elif has_database and postgres:
        kinds = [*sqlite, pytest.param("postgres", marks=pytest.mark.postgres)]
        metafunc.parametrize("new_database", kinds, indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgres") and not postgres.SERVER:
        pytest.skip(f"No PostgreSQL: set {postgres.VARIABLE} to a server's URL, or source .ci/postgres.sh.")
    for name in (name for marker in item.iter_markers("programs") for name in marker.args):
        if not shutil.which(name) or os.name == "nt":
            pytest.skip(f"Needs {name}, on Linux or macOS.")


@pytest.fixture
async def start(tmp_path, new_database):
    """Start a service from what `write_config` takes. Name the `telegram` fixture before this one."""
    worlds, numbers = [], itertools.count()

    async def start(policy="", *, remote=False, **settings):
        settings["database"] = settings.get("database") or new_database()
        world = World(write_config(tmp_path / f"service{next(numbers)}", policy, **settings), remote)
        worlds.append(world)
        for chat in filter(None, [settings.get("telegram"), *settings.get("chats", ())]):
            chat.world = world
        return await world.start()

    yield start
    for world in worlds:
        await world.close()


@pytest.fixture(params=["embedded", "remote"])
def start_either(request, start):
    """As `start`, so that one test runs against both transports."""
    return lambda policy="", **settings: start(policy, remote=request.param == "remote", **settings)


def pytest_configure():
    """A background job ignores Ctrl-C, and so would every process that a test starts and interrupts."""
    for name in ("SIGINT", "SIGHUP", "SIGQUIT"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # Still ignored here, but not by a child.


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_collection_finish():
    gc.freeze()  # The modules and the tests last for the whole run.


def pytest_sessionfinish(session):
    # Once is enough. Pytest and Python would go through all that is left a dozen times more.
    gc.collect()
    gc.freeze()
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
