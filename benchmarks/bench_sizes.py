"""Each interface with small, 400 kB and 4 MB arguments, and cards with their masks and diffs."""

import asyncio
import io
import json
import random
import subprocess
import sys
import time
from functools import partial

import aiohttp

from benchmarks import bench_hook, bench_relay
from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config
from nodgate import Gate, SyncGate
from nodgate.cards.renderer import Renderer
from nodgate.channels.telegram import markup
from nodgate.channels.telegram.platform import LIMITS
from nodgate.chat import layout
from nodgate.config.settings import Notification
from nodgate.core.request import Detail

SIZES = {"small": 100, "400 kB": 380_000, "4 MB": 3_800_000}
# Ten times the input. Caches make it cost a little more than ten times.
LINEAR = 15
RELAY = [NODGATE, "mcp", "--name", "bench", "--", sys.executable, "-c", bench_relay.SERVER]
RELAYED = '[security.approval.tools."bench.read"]\npolicy = "auto_approve"'


def source(size, seed):
    """Like a program: indented lines, some repeated, some with secrets or Chinese."""
    chance, lines = random.Random(seed), []
    while size > 0:
        n = chance.randrange(10**6)
        kinds = (
            f"    total_{n} = price * {n % 97}",
            "    return None",
            f"API_TOKEN=t{n}x9Qz",
            f"\t# 订单 {n}",
        )
        lines.append(chance.choices(kinds, (70, 25, 1, 4))[0])
        size -= len(lines[-1].encode()) + 2
    return lines


def edit(size):
    old = source(size // 2, 1)
    new = [line + " + 1" if n % 50 == 7 else line for n, line in enumerate(old)]
    return {"file_path": "/srv/shop/app.py", "old_string": "\n".join(old), "new_string": "\n".join(new)}


def rows(size):
    return {
        "rows": [{"order": f"A-{n:07}", "amount": n % 500, "paid": True} for n in range(max(1, size // 48))]
    }


SHAPES = {"A file edit": edit, "Rows of JSON": rows}


def report(name, work, inputs):
    seconds = medians(5, **{size: partial(timed, work, arguments) for size, arguments in inputs.items()})
    detail = ", ".join(f"{size} {seconds[size] * 1000:.1f} ms" for size in SIZES)
    show(f"{name}, 4 MB against 400 kB", seconds["4 MB"] / seconds["400 kB"], detail, at_most=LINEAR)


def card(renderer, arguments):
    fields = dict.fromkeys(("id", "agent_id", "agent", "tool", "digest", "code"), "x")
    request = Detail(
        **fields, risk_level="high", created_at=0, deadline_at=1, status="pending", arguments=arguments
    )
    drawn = renderer.card(request, 0)
    message = layout.card_message(LIMITS, renderer.t, drawn, "", ("/approve", "/reject"))
    return markup.as_html(message), layout.fits(LIMITS, drawn.blocks) or layout.document(drawn)


async def protocol(session, arguments):
    key = {"Idempotency-Key": str(time.time_ns())}
    body = json.dumps(
        {"tool": "read", "arguments": arguments, "timeout": "1m"}, ensure_ascii=False, separators=",:"
    )
    async with session.post("/v1/requests", data=io.BytesIO(body.encode()), headers=key) as made:
        request_id = (await made.json())["id"]
    async with session.post(f"/v1/requests/{request_id}/consume", headers=key) as consumed:
        await consumed.read()


def hook(env, arguments):
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "read", "tool_input": arguments}
    stdin = json.dumps(event, ensure_ascii=False, separators=",:").encode()
    assert b'"allow"' in subprocess.check_output([bench_hook.HOOK, "claude"], input=stdin, env=env)


async def opened(env):
    headers = {"Authorization": f"Bearer {env['NODGATE_TOKEN']}"}
    return aiohttp.ClientSession(env["NODGATE_URL"], headers=headers, raise_for_status=True)


def main():
    with (
        scratch() as folder,
        asyncio.Runner() as runner,
        serving(config := write_config(folder / "service", RELAYED)) as env,
        subprocess.Popen(RELAY, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as relay,
    ):
        embedded, remote = (
            Gate.embedded(write_config(folder / "embedded"), terminal=False),
            Gate.connect(config=config),
        )
        runner.run(embedded.__aenter__())
        session = runner.run(opened(env))
        with SyncGate.embedded(write_config(folder / "blocking"), terminal=False) as blocking:
            interfaces = {
                "embedded": lambda arguments: runner.run(embedded.request("read", arguments)),
                "blocking": lambda arguments: blocking.request("read", arguments),
                "remote": lambda arguments: runner.run(remote.request("read", arguments)),
                "plain protocol": lambda arguments: runner.run(protocol(session, arguments)),
                "hook": partial(hook, env),
                "MCP relay": partial(bench_relay.call, relay),
                "its card": partial(card, Renderer(Notification())),
            }
            for shape, make in SHAPES.items():
                inputs = {name: make(size) for name, size in SIZES.items()}
                for interface, work in interfaces.items():
                    report(f"{shape}, {interface}", work, inputs)
        for each in (session, remote, embedded):
            runner.run(each.close())


if __name__ == "__main__":
    main()
