"""Learning from 100,000 requests, and what 1,000 live grants cost a call that runs unasked."""

import asyncio
import os
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from functools import partial
from itertools import product

from benchmarks import big_store
from benchmarks.common import NODGATE, medians, scratch, serving, show, write_config
from nodgate import Gate

FEW, MANY = 10_000, 100_000
GRANTS = 1000
ROUNDS = {1: 501, 100: 41}  # By how many calls are made at once, and so share a commit.
PAST = '[security.approval.tools]\nsearch.policy = "auto_approve"\n"shell.execute".risk_level = "high"\n'
READ_ONLY = """[[security.approval.rules]]
tools = ["Bash"]
commands = ["ls", "git status"]
policy = "auto_approve"
"""
UNASKED = {"tool": ("read", {"path": "a.py"}), "shell line": ("Bash", {"command": "ls src && git status"})}
# A child's peak includes its parent's memory at the fork, so a small process starts the command.
PEAK = (
    "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 2 ** (20 if sys.platform == 'darwin' else 10))"
)


def learn(folder, count):
    """For each command: its seconds, and its peak memory in MiB."""
    config = write_config(folder, PAST)
    new = write_config(folder / "new", PAST + 'refund.policy = "auto_approve"\n')
    big_store.fill(folder / "state", count)
    figures = {}
    with serving(config):
        for command in (["suggest"], ["backtest", new]):
            start = time.perf_counter()
            peak = subprocess.check_output(
                [sys.executable, "-c", PEAK, NODGATE, "policy", *command, "-c", config]
            )
            figures[command[0]] = time.perf_counter() - start, float(peak)
    return figures


async def give(gate, scopes):
    """To the agent that is timed, and for the tools that it uses."""
    admin = gate.approver("admin")

    async def one(number):
        request = await gate.submit("Bash", {"command": f"make target{number}"}, session_id="s")
        await admin.grant(request, scopes[number % len(scopes)])
        await gate.wait(request)

    for first in range(0, GRANTS, 10):
        await asyncio.gather(*map(one, range(first, first + 10)))
    assert len(await admin.grants()) == GRANTS


async def per_call(gate, at_once, tool, arguments):
    start = time.perf_counter()
    assert all(await asyncio.gather(*(gate.request(tool, arguments, session_id="s") for _ in range(at_once))))
    return (time.perf_counter() - start) / at_once


def grants(folder):
    kinds = {"none": (), "allowances": ("call", "prefix"), "denials": ("deny",)}
    with asyncio.Runner() as runner:
        stack, gates = AsyncExitStack(), {}
        try:
            for kind, scopes in kinds.items():
                embedded = Gate.embedded(write_config(folder / kind, READ_ONLY), terminal=False)
                gates[kind] = runner.run(stack.enter_async_context(embedded))
                if scopes:
                    runner.run(give(gates[kind], scopes))

            def timing(*how):
                return runner.run(per_call(*how))

            for (name, call), (at_once, rounds) in product(UNASKED.items(), ROUNDS.items()):
                took = medians(
                    rounds, **{k: partial(timing, gate, at_once, *call) for k, gate in gates.items()}
                )
                none = took.pop("none")
                for kind, seconds in took.items():
                    what = f"An unasked {name}, {at_once} at a time, with {GRANTS:,} {kind}"
                    show(
                        what,
                        seconds / none,
                        f"{seconds * 1e6:.0f} µs; with none {none * 1e6:.0f} µs",
                        at_most=1.1,
                    )
        finally:
            runner.run(stack.aclose())


def main():
    with scratch() as folder:
        grants(folder)
        if os.name != "posix":
            return
        few, many = learn(folder / "few", FEW), learn(folder / "many", MANY)
        for command, (seconds, peak) in many.items():
            detail = (
                f"{peak:.0f} MiB in {seconds:.1f} s; {few[command][1]:.0f} MiB in {few[command][0]:.1f} s"
            )
            what = f"policy {command}, peak memory for {MANY:,} requests against {FEW:,}"
            show(what, peak / few[command][1], detail, at_most=1.1)


if __name__ == "__main__":
    main()
