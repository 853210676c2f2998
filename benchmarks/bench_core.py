"""The embedded gate beside two peers, on the mix: full cycles and unasked calls, with 1 and 100 agents."""

import asyncio
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial

from benchmarks import peers
from benchmarks.common import medians, scratch, show, write_config
from benchmarks.mix import Mix, repository
from nodgate import Gate
from nodgate.config import load

SECONDS = 0.5
ROUNDS = 5
CALLS = 6000
TITLES = {"cycle": "Full cycles", "unasked": "Unasked calls"}
TARGETS = {"cycle": 4, "unasked": 6}


def threaded_rate(work, calls, agents):
    start = time.perf_counter()

    def agent(_):
        count = 0
        while time.perf_counter() - start < SECONDS:
            work(*next(calls))
            count += 1
        return count

    with ThreadPoolExecutor(agents) as pool:
        return sum(pool.map(agent, range(agents))) / (time.perf_counter() - start)


async def async_rate(work, calls, agents):
    start = time.perf_counter()

    async def agent():
        count = 0
        while time.perf_counter() - start < SECONDS:
            await work(*next(calls))
            count += 1
        return count

    return sum(await asyncio.gather(*(agent() for _ in range(agents)))) / (time.perf_counter() - start)


def work_of(gate, approver, cwd):
    """What is timed, for any pair of clients."""

    async def cycle(tool, arguments):
        request = await gate.submit(tool, arguments, cwd=cwd)
        waiting = asyncio.ensure_future(gate.wait(request))
        await asyncio.sleep(0)  # The agent is waiting before the answer comes, so a wake-up is timed too.
        await approver.approve(request)
        decision = await waiting
        assert decision
        await decision.report("succeeded")

    async def unasked(tool, arguments):
        decision = await gate.request(tool, arguments, cwd=cwd)
        assert decision
        await decision.report("succeeded")

    return {"cycle": cycle, "unasked": unasked}


def policy_for(work, coding, project):
    if coding:
        return f'[security.approval]\npresets = ["coding"]\nworkspaces = [{json.dumps(str(project))}]'
    return '[security.approval]\ndefault_policy = "auto_approve"' * (work == "unasked")


def calls_for(work, config, project, count=CALLS):
    """Those of the mix that take this way under the config."""
    policy, wanted = load.load(config).policy(), "ask" if work == "cycle" else "allow"
    calls = Mix(project).calls(count)
    judge = partial(policy.judge, agent="a", cwd=str(project), brief=True)
    return [call for call in calls if judge(*call).action == wanted]


def compare(work, coding, folder, project):
    config = write_config(folder, policy_for(work, coding, project))
    calls = calls_for(work, config, project)
    with peers.agentbarrier(folder) as barrier, peers.langgraph(folder) as graph, asyncio.Runner() as runner:
        stack = AsyncExitStack()
        gate = runner.run(stack.enter_async_context(Gate.embedded(config, terminal=False)))
        ours = work_of(gate, gate.approver("admin"), str(project))[work]
        contenders = {
            "nodgate": lambda stream, agents: runner.run(async_rate(ours, stream, agents)),
            "agentbarrier": partial(threaded_rate, barrier[work]),
            "LangGraph": partial(threaded_rate, graph[work]),
        }
        turns = {
            f"{name} {agents}": partial(rate, itertools.cycle(calls), agents)
            for name, rate in contenders.items()
            for agents in (1, 100)
        }
        try:
            rates = medians(ROUNDS, **turns)
        finally:
            runner.run(stack.aclose())
    # A peer that is slower with 100 threads than with one is credited with the better figure.
    barrier, graph = (max(rates[f"{name} 1"], rates[f"{name} 100"]) for name in ("agentbarrier", "LangGraph"))
    preset, rate = ", under `coding`" * coding, rates["nodgate 100"]
    result = f"{rate:,.0f}/s: {rate / barrier:.1f}× agentbarrier, {rate / graph:.1f}× LangGraph"
    show(f"{TITLES[work]}, 100 agents{preset}", result, rate / barrier, at_least=TARGETS[work])
    if work == "cycle" and not coding:
        rate, barrier, graph = (rates[f"{name} 1"] for name in contenders)
        against = f"{rate / barrier:.2f}× agentbarrier's rate, {rate / graph:.1f}× LangGraph's"
        show("One cycle alone", f"{1000 / rate:.1f} ms: {against}", rate / barrier, at_least=1)


def main():
    with repository() as project:
        for work, coding in itertools.product(TITLES, (False, True)):
            with scratch() as folder:
                compare(work, coding, folder, project)


if __name__ == "__main__":
    main()
