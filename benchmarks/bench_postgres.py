"""One node on PostgreSQL beside LangGraph on SQLite, a wake-up across nodes, and takeovers.

It starts a cluster of its own with PostgreSQL's default durability, and reaches it over loopback TCP.
"""

import asyncio
import itertools
import statistics
import sys
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.bench_core import async_rate, calls_for, threaded_rate, work_of
from benchmarks.common import measure_each, medians, scratch, serving, show, write_config
from benchmarks.mix import repository
from nodgate import Approver, Gate
from nodgate.core.request import Request

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import postgres
from support.telegram import FakeTelegram
from support.three_nodes import put_through_faults

ROUNDS = 5
WAKES = 30


def node_config(folder, url):
    path = write_config(folder)
    path.write_text(path.read_text().replace("[server]", f'[server]\ndatabase = "{url}"'))
    return path


def cycles(runner, folder, url, project):
    stack, config = AsyncExitStack(), node_config(folder, url)
    gate = runner.run(stack.enter_async_context(Gate.embedded(config, terminal=False)))
    cycle = work_of(gate, gate.approver("admin"), str(project))["cycle"]
    calls = itertools.cycle(calls_for("cycle", config, project))
    try:
        with peers.langgraph(folder) as graph:
            rate = medians(
                ROUNDS,
                many=lambda: runner.run(async_rate(cycle, calls, 100)),
                alone=lambda: runner.run(async_rate(cycle, calls, 1)),
                **{f"graph {n}": partial(threaded_rate, graph["cycle"], calls, n) for n in (1, 100)},
            )
    finally:
        runner.run(stack.aclose())
    peer = max(rate["graph 1"], rate["graph 100"])
    many, alone = rate["many"], 1000 / rate["alone"]
    result = f"{many:,.0f}/s, {many / peer:.1f}× LangGraph on SQLite; alone {alone:.1f} ms"
    show("Full cycles, one node, 100 agents", result, many / peer, at_least=2)


async def wake_time(agents_node, approvers_node):
    """From sending the yes until the waiting agent hears of it."""
    times = []
    async with (
        Gate.connect(config=agents_node) as gate,
        Approver.connect(config=agents_node) as waiter,  # `gate.wait` would time the consuming too.
        Approver.connect(config=approvers_node) as approver,
    ):
        for _ in range(WAKES):
            request = await gate.submit("refund", {"order": "A-1"})
            waiting = asyncio.ensure_future(waiter.call("wait", Request, id=request.id, seconds=30))
            await asyncio.sleep(0.01)
            start = time.perf_counter()
            approving = asyncio.ensure_future(approver.approve(request))
            assert (await waiting).status == "approved"
            times.append(time.perf_counter() - start)
            await approving
    return statistics.median(times)


def wakes(runner, folder, url):
    here, there = (node_config(folder / name, url) for name in ("here", "there"))
    with serving(here), serving(there):
        took = medians(
            ROUNDS,
            local=lambda: runner.run(wake_time(here, here)),
            across=lambda: runner.run(wake_time(here, there)),
        )
    result = f"{took['across'] * 1000:.1f} ms; on one node {took['local'] * 1000:.1f} ms"
    show("A wake-up across nodes", result, took["across"] / took["local"], at_most=3)


async def takeover(folder):
    async with FakeTelegram() as telegram:
        seconds = await put_through_faults(telegram, folder)
    result = ", ".join(f"{seconds[fault]:.1f}" for fault in ("kill", "freeze", "restart"))
    what = "A card after a killed leader, a frozen one, a database outage"
    show(what, f"{result} s", max(seconds.values()), at_most=10, unit=" s")


def main():
    with scratch() as folder, repository() as project, asyncio.Runner() as runner:
        stack = AsyncExitStack()
        # On disk, unlike /tmp, and open to the user whom the cluster runs as.
        cluster = runner.run(stack.enter_async_context(postgres.cluster("/var/tmp")))
        try:
            cycles(runner, folder / "one", cluster.url, project)
            wakes(runner, folder, cluster.url)
        finally:
            runner.run(stack.aclose())


if __name__ == "__main__":
    main()
    measure_each(takeover)
