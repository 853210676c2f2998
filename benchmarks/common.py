"""What the benchmarks share. A ratio is to a peer or a floor from the same run."""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

NODGATE = str(Path(sys.executable).with_name("nodgate"))


@contextmanager
def scratch():
    """Under the checkout, since /tmp is often in memory, where a commit costs nothing."""
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parent) as folder:
        yield Path(folder)


def installed():
    """A user's environment: the URL and the token come from files, and compiled modules are kept."""
    unset = ("NODGATE_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(unset)}


def write_config(folder, policy="", listen='"127.0.0.1:0"'):
    """`read` runs unasked, and anything else asks."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "config.toml"
    path.write_text(
        f'[server]\nlisten = {listen}\nstate_dir = "state"\nmax_pending = 100000\n[approvers.admin]\n'
        f'[security.approval.tools.read]\npolicy = "auto_approve"\n{policy}'
    )
    return path


@contextmanager
def serving(config, command=(NODGATE,)):
    """`nodgate serve` in its own process. Yields the variables that reach it, and its PID."""
    state, log = config.parent / "state", config.with_name("serve.log")
    with log.open("w") as output:
        service = subprocess.Popen([*command, "serve", "--no-prompt", "-c", config], stderr=output)
    try:
        while "is ready at" not in log.read_text():
            assert service.poll() is None, log.read_text()
            time.sleep(0.02)
        url, token = ((state / name).read_text().strip() for name in ("url", "agent.token"))
        found = {"NODGATE_URL": url, "NODGATE_TOKEN": token, "NODGATE_CONFIG": str(config)}
        yield os.environ | found | {"SERVICE_PID": str(service.pid)}
    finally:
        service.terminate()
        service.wait()


def medians(rounds, **contenders):
    """Each contender returns a figure. They take turns, so that a slow spell of the machine hits all."""
    figures = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            figures[name].append(contender())
    return {name: statistics.median(values) for name, values in figures.items()}


def timed(work, *args, **kwargs):
    start = time.perf_counter()
    work(*args, **kwargs)
    return time.perf_counter() - start


def show(what, result, figure=None, *, at_least=None, at_most=None, unit="×"):
    """A row of the page. It is the `figure` that has to meet the target."""
    target = ""
    if (bound := at_least or at_most) is not None:
        met = figure >= bound if at_least else figure <= bound
        target = f"{bound:g}{unit}{'' if met else ', **missed**'} "
    print(f"| {what} | {result} | {target}|", flush=True)


def measure_each(*measures):
    """Run each, or those named on the command line, in a scratch folder of its own."""
    for measure in measures:
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with scratch() as folder:
                asyncio.run(measure(folder))
