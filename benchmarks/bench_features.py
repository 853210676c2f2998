"""Each feature's whole round, embedded and over HTTP, against the commits that it cannot do without."""

import asyncio
import itertools
import sqlite3
import time
from contextlib import AsyncExitStack, closing
from functools import partial

from benchmarks.common import medians, scratch, serving, show, timed, write_config
from nodgate import Approver, Gate, SyncGate
from nodgate.protocol.accounts import Credential

POLICY = """
[approvers.lead]
[security.approval.chains.deploy]
required_approvals = 2
approvers = ["admin", "lead"]
"""
REPEATS = 20
numbers = itertools.count()


def features(gate, admin, lead):
    """Each with the number of its commits."""

    async def consume(request):
        await (await gate.wait(request)).report("succeeded")

    async def approval():
        await consume(await admin.approve(await gate.submit("refund", {"n": next(numbers)})))

    async def chain():
        await consume(await lead.approve(await admin.approve(await gate.submit("deploy"))))

    async def edit():
        request = await gate.submit("refund", {"n": next(numbers)}, accept_edits=True)
        await admin.edit(request, {"n": 0})
        await consume(request)

    async def question():
        asking = asyncio.create_task(gate.question("Which?", ["a", "b"]))
        while not (waiting := await admin.pending()):
            pass
        await admin.answer(waiting[0], "a")
        assert await asking

    async def proposal():
        await admin.approve(await gate.identity.propose("soul", f"Be brief.\n{next(numbers)}\n", "Feedback"))

    @gate.guard("granted")
    async def granted(n):
        return n

    return {
        "Approval": (approval, 4),
        "Chain of two": (chain, 5),
        "Approval with a change": (edit, 4),
        "Question": (question, 2),
        "Identity proposal": (proposal, 2),
        "Guarded call under a grant": (lambda: granted(next(numbers)), 2),
    }


async def clients(stack, embedded_config, remote_config):
    local = await stack.enter_async_context(Gate.embedded(embedded_config, terminal=False))
    operator = await stack.enter_async_context(Approver.connect(config=remote_config))
    remote = [await stack.enter_async_context(Gate.connect(config=remote_config))]
    for name in ("admin", "lead"):
        token = (await operator.call("approver_token", Credential, name=name)).token
        remote.append(await stack.enter_async_context(Approver.connect(token=token, config=remote_config)))
    interfaces = {"embedded": (local, local.approver("admin"), local.approver("lead")), "over HTTP": remote}
    for gate, admin, _ in interfaces.values():
        await admin.grant(await gate.submit("granted", {"n": 0}), "tool", "1h")
        await admin.identity("default").init("concise")
    return {interface: features(*each) for interface, each in interfaces.items()}


async def each(work):
    start = time.perf_counter()
    for _ in range(REPEATS):
        await work()
    return (time.perf_counter() - start) / REPEATS


def blocking_approval(gate):
    request = gate.approver("admin").approve(gate.submit("refund", {"n": next(numbers)}))
    gate.wait(request).report("succeeded")


def main():
    with (
        scratch() as folder,
        serving(remote := write_config(folder / "remote", POLICY)),
        closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as db,
        SyncGate.embedded(write_config(folder / "blocking"), terminal=False) as blocking,
        asyncio.Runner() as runner,
    ):
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (a)")

        def report(name, commits, work):
            def floor():
                return sum(timed(db.execute, "INSERT INTO t VALUES (1)") for _ in range(REPEATS)) / REPEATS

            seconds = medians(15, ours=work, floor=floor)
            detail = f"{seconds['ours'] * 1000:.1f} ms; a bare commit {seconds['floor'] * 1000:.2f} ms"
            show(
                f"{name}, against {commits} bare commits",
                seconds["ours"] / seconds["floor"] / commits,
                detail,
            )

        stack = AsyncExitStack()
        try:
            interfaces = runner.run(clients(stack, write_config(folder / "embedded", POLICY), remote))
            for interface, works in interfaces.items():
                for name, (work, commits) in works.items():
                    report(f"{name}, {interface}", commits, lambda work=work: runner.run(each(work)))
            report("Approval, blocking", 4, partial(timed, blocking_approval, blocking))
        finally:
            runner.run(stack.aclose())


if __name__ == "__main__":
    main()
