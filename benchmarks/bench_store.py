"""A store of 1,000,000 requests against one of 1,000, and the audit commands on it."""

import asyncio
import statistics
import subprocess
import time
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks import big_store
from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config
from nodgate import Gate, SyncGate

SMALL, LARGE = 1000, 1_000_000
LAST_WEEK = datetime.now(UTC) - timedelta(days=7)
# A page of five, which the small store can fill too.
READS = {
    "list": lambda people: people.pending(),
    "history": lambda people: people.history(5),
    "history by tool": lambda people: people.history(5, tool="refund"),
    "history by session": lambda people: people.history(5, session_id="session-3"),
    "history by agent and status": lambda people: people.history(5, agent="support", status="denied"),
    "history by tool and time": lambda people: people.history(5, tool="search", since=LAST_WEEK),
    "history by filters that never meet": lambda people: people.history(5, tool="read", status="denied"),
}


def compare(name, seconds):
    detail = f"{seconds['large'] * 1000:.2f} ms against {seconds['small'] * 1000:.2f} ms"
    show(
        f"{LARGE:,} stored against {SMALL:,}: {name}",
        seconds["large"] / seconds["small"],
        detail,
        at_most=1.5,
    )


def everyday(configs):
    async def start(config):
        began = time.perf_counter()
        async with Gate.embedded(config, terminal=False):
            return time.perf_counter() - began

    with asyncio.Runner() as runner:
        compare(
            "start", medians(9, **{size: lambda c=c: runner.run(start(c)) for size, c in configs.items()})
        )
        stack, gates = AsyncExitStack(), {}
        for size, config in configs.items():
            gates[size] = runner.run(stack.enter_async_context(Gate.embedded(config, terminal=False)))

        async def each(work, gate):
            began = time.perf_counter()
            for _ in range(20):
                await work(gate)
            return (time.perf_counter() - began) / 20

        async def ask(gate):
            await gate.cancel(await gate.submit("refund", {"amount": 5}))

        try:
            for gate in gates.values():
                for _ in range(20):
                    runner.run(gate.submit("refund"))
            works = {name: lambda gate, read=read: read(gate.approver()) for name, read in READS.items()}
            for name, work in (
                works | {"ask and cancel": ask, "unasked call": lambda gate: gate.request("read")}
            ).items():
                compare(
                    name,
                    medians(
                        15, **{size: lambda g=g, w=work: runner.run(each(w, g)) for size, g in gates.items()}
                    ),
                )
        finally:
            runner.run(stack.aclose())


def audit(config, command):
    """Seconds, the peak memory of the command and the service together, and how long asks took meanwhile."""
    with serving(config) as env, SyncGate.connect(config=config) as gate:
        quiet = statistics.median(timed(gate.request, "read") for _ in range(200))
        began, asks, peak = time.perf_counter(), [], 0
        child = psutil.Popen([NODGATE, "audit", command, "-c", config], stdout=subprocess.DEVNULL)
        service = psutil.Process(int(env["SERVICE_PID"]))
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, child.memory_info().rss + service.memory_info().rss)
            asks.append(timed(gate.request, "read"))
            time.sleep(0.02)
        assert child.returncode == 0
        return time.perf_counter() - began, peak, quiet, sorted(asks)


def main():
    with scratch() as folder:
        configs = {}
        for size, count in (("small", SMALL), ("tenth", LARGE // 10), ("large", LARGE)):
            configs[size] = write_config(folder / size)
            big_store.fill(folder / size / "state", count)
        for command in ("verify", "export"):
            (_, tenth, *_), (seconds, peak, quiet, asks) = (
                audit(configs[s], command) for s in ("tenth", "large")
            )
            detail = f"{peak / 1e6:.0f} MB with the service, in {seconds:.0f} s"
            show(f"`audit {command}`: memory on {LARGE:,} against a tenth", peak / tenth, detail, at_most=1.2)
            median, slow = asks[len(asks) // 2], asks[len(asks) * 99 // 100]
            detail = f"{median * 1000:.1f} ms against {quiet * 1000:.1f} ms; p99 {slow * 1000:.0f} ms"
            show(f"`audit {command}`: an ask meanwhile against one alone", median / quiet, detail)
        del configs["tenth"]
        everyday(configs)


if __name__ == "__main__":
    main()
