"""The embedded gate beside two peers: the full cycle and the unasked call, with 1 and 100 agents."""

import asyncio
import gc
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial

from benchmarks import peers
from benchmarks.common import medians, scratch, show, write_config
from nodgate import Gate

SECONDS = 0.5
ROUNDS = 9


def threaded_rate(work, agents):
    gc.collect()  # So that no contender pays for the garbage of the one before.
    start = time.perf_counter()

    def agent(_):
        count = 0
        while time.perf_counter() - start < SECONDS:
            work()
            count += 1
        return count

    with ThreadPoolExecutor(agents) as pool:
        return sum(pool.map(agent, range(agents))) / (time.perf_counter() - start)


async def async_rate(work, agents):
    gc.collect()
    start = time.perf_counter()

    async def agent():
        count = 0
        while time.perf_counter() - start < SECONDS:
            await work()
            count += 1
        return count

    return sum(await asyncio.gather(*(agent() for _ in range(agents)))) / (time.perf_counter() - start)


def work_of(gate, approver):
    """What is timed, for any pair of clients."""

    async def cycle():
        request = await gate.submit("refund", peers.arguments())
        waiting = asyncio.ensure_future(gate.wait(request))
        await asyncio.sleep(0)  # The agent is waiting before the answer comes, so a wake-up is timed too.
        await approver.approve(request)
        decision = await waiting
        assert decision
        await decision.report("succeeded")

    async def until_start():
        decision = await gate.request("read", peers.arguments())
        assert decision
        return decision

    async def unasked():
        await (await until_start()).report("succeeded")

    return {"cycle": cycle, "unasked": unasked, "until_start": until_start}


def main():
    with (
        scratch() as folder,
        peers.agentbarrier(folder) as barrier,
        peers.langgraph(folder) as graph,
        asyncio.Runner() as runner,
    ):
        stack = AsyncExitStack()
        gate = runner.run(stack.enter_async_context(Gate.embedded(write_config(folder), terminal=False)))
        ours = work_of(gate, gate.approver("admin"))

        def our_rate(work, agents):
            return runner.run(async_rate(ours[work], agents))

        try:
            for work, name in (("cycle", "Full cycle"), ("unasked", "Unasked call with its outcome")):
                rate = medians(
                    ROUNDS,
                    **{f"nodgate {n}": partial(our_rate, work, n) for n in (1, 100)},
                    **{f"agentbarrier {n}": partial(threaded_rate, barrier[work], n) for n in (1, 100)},
                    **{f"LangGraph {n}": partial(threaded_rate, graph[work], n) for n in (1, 100)},
                    **({"start": partial(our_rate, "until_start", 1)} if work == "unasked" else {}),
                )
                report(name, rate)
        finally:
            runner.run(stack.aclose())


def report(name, rate):
    def against(peer, ours="nodgate 1"):
        return rate[ours] / rate[peer], f"{rate[ours]:.0f}/s; {peer}: {rate[peer]:.0f}/s"

    # A peer that is slower with 100 threads than with one is credited with the better figure.
    best = max((peer for peer in rate if peer.startswith(("agentbarrier", "LangGraph"))), key=rate.get)
    show(f"{name}, 100 agents, rate against the best peer", *against(best, "nodgate 100"), at_least=4)
    alone = "start" not in rate
    show(f"{name}, alone, against LangGraph", *against("LangGraph 1"), at_least=2 if alone else None)
    show(f"{name}, alone, against agentbarrier", *against("agentbarrier 1"), at_least=0.8 if alone else None)
    if not alone:
        what = "Unasked call until the tool may start, against agentbarrier's whole call"
        show(what, *against("agentbarrier 1", "start"), at_least=2)


if __name__ == "__main__":
    main()
