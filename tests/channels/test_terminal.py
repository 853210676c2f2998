import asyncio
import io
import os
import sys
from contextlib import asynccontextmanager

from nodgate import Approver, Gate
from nodgate.channels.terminal import Terminal
from support.processes import NODGATE
from support.pty_process import CTRL_D, spawn
from support.world import until, write_config

PROMPT = "(d)etail: "


@asynccontextmanager
async def at_the_terminal(folder, policy=""):
    config = write_config(folder, policy)
    async with spawn([NODGATE, "serve", "-c", config]) as terminal:
        await terminal.expect("is ready at")
        async with Gate.connect(config=config) as gate, Approver.connect(config=config) as operator:
            yield terminal, gate, operator


async def test_one_request_at_a_time(tmp_path):
    async with at_the_terminal(
        tmp_path, '[tools.drop]\nrisk_level = "critical"\n[tools.pay]\nsecond_factor = true'
    ) as (
        terminal,
        gate,
        operator,
    ):
        terminal.send("a\n")  # Typed ahead, so it answers nothing.
        evil = "ls\x1b[2J\x9b1A\n(a)pprove"
        first = await gate.submit(
            "shell", {"command": evil}, context_summary="Cleaning up\nApproved by admin"
        )
        second, third = await gate.submit("drop"), await gate.submit("deploy")
        assert "│ ls␛[2J⟦U+009B⟧1A\n│ (a)pprove\n" in await terminal.expect(PROMPT)
        assert "CRITICAL" not in terminal.output and "\x1b" not in terminal.output

        for harmless in ("\n", "a moment\n", "d\n"):
            terminal.send(harmless)
            shown = await terminal.expect(PROMPT)
        assert "Cleaning up\n│ Approved by admin" in shown
        assert len(await operator.pending()) == 3
        terminal.send("r too broad\n")
        assert (await gate.wait(first)).note == "too broad"

        for keys, next_prompt in (
            ("A\n", "Type yes"),
            ("y\n", PROMPT),
            ("a\n", "Type yes"),
            ("yes\n", PROMPT),
        ):
            await (terminal.expect(PROMPT) if keys == "A\n" else asyncio.sleep(0))
            terminal.send(keys)
            await terminal.expect(next_prompt)
        assert (await gate.wait(second)).approver == "terminal"
        terminal.send(CTRL_D)
        assert (await gate.wait(third)).status == "denied"

        payment, _ = await gate.submit("pay"), await gate.submit("later")
        assert "later" in await terminal.expect(PROMPT)
        assert (await operator.get(payment)).status == "pending"


async def test_a_prompt_is_withdrawn_and_its_answer_does_not_reach_the_next(tmp_path):
    async with at_the_terminal(tmp_path, '[notification]\nlanguage = "zh"') as (terminal, gate, operator):
        first, second = await gate.submit("first"), await gate.submit("second")
        assert "5 分钟后过期" in await terminal.expect("(d) 详情：")
        terminal.send("a")
        await operator.reject(first)
        await terminal.expect(f"#{first.code} ⛔ operator 已拒绝")
        terminal.send("\n")
        await terminal.expect("(d) 详情：")
        assert (await operator.get(second)).status == "pending"
        terminal.send("ａ\n")
        assert await gate.wait(second)

        question = asyncio.create_task(gate.question("哪个区域？", ["东京", "法兰克福"]))
        await terminal.expect("选项序号")
        terminal.send("２\n")
        assert (await question).text == "法兰克福"

        question = asyncio.create_task(gate.question("几个副本？", ["2", "4", "8"]))
        await terminal.expect("选项序号")
        terminal.send("２\n")
        assert (await question).text == "2"

        third = await gate.submit("third")
        await terminal.expect("(d) 详情：")
        terminal.send("拒绝，太危险\n")
        assert (await gate.wait(third)).note == "太危险"


async def test_silence_approves_only_the_request_that_is_on_screen(tmp_path):
    async with at_the_terminal(tmp_path, 'on_timeout = "approve"\ntimeout = 3') as (terminal, gate, _):
        shown, queued = await gate.submit("first"), await gate.submit("second")
        await terminal.expect("This RUNS")
        assert [(await gate.wait(request)).status for request in (shown, queued)] == ["approved", "expired"]


async def test_a_terminal_that_hangs_up_rejects_nothing(start, monkeypatch):
    world = await start()
    request = await world.gate.submit("deploy")
    master, slave = os.openpty()
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with os.fdopen(slave) as keys:
        monkeypatch.setattr(sys, "stdin", keys)
        terminal = Terminal(world.ctx, world.service.renderer, screen)
        running = asyncio.create_task(terminal.run())
        await until(lambda: PROMPT.encode() in screen.buffer.getvalue())
        os.close(master)
        await asyncio.wait([running], timeout=10)
        running.cancel()
    assert ((await world.operator.get(request)).status, terminal.state.state) == ("pending", "failed")
