import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from support.world import until


async def scrape(world, token):
    async with aiohttp.request(
        "GET", f"{world.url}/metrics", headers={"Authorization": f"Bearer {token}"}
    ) as reply:
        if reply.status != 200:
            return reply.status
        families = text_string_to_metric_families(await reply.text())
    return {(s.name, *map(s.labels.get, sorted(s.labels))): s.value for f in families for s in f.samples}


async def test_metrics_count_what_happened_and_name_nobody(telegram, start):
    world = await start('[tools.secret_look]\npolicy = "auto_approve"', telegram=telegram)
    token = await world.agent_token("secret_agent")
    for _ in range(3):
        await world.gate.request("secret_look")
    yes, no, _, _ = [await world.gate.submit("secret_tool", timeout=t) for t in (100, 100, 100, 10)]
    await world.advance(20)
    await world.operator.approve(yes)
    await world.operator.reject(no)
    await (await world.gate.wait(yes)).report("succeeded")
    await until(lambda: world.ctx.listeners["telegram"].state.state == "up")
    values = await scrape(world, token)
    assert {key[1:]: n for key, n in values.items() if key[0] == "nodgate_decisions_total"} == {
        ("rule", "low", "approved"): 3,
        ("person", "medium", "approved"): 1,
        ("person", "medium", "denied"): 1,
        ("timeout", "medium", "expired"): 1,
    }
    assert values["nodgate_events_total", "requested"] == 7
    assert [values["nodgate_answer_seconds_bucket", le] for le in ("15.0", "60.0")] == [0, 2]
    assert values["nodgate_pending",] == values["nodgate_channel_up", "telegram"] == 1
    assert values["nodgate_mode", "paused"] == 0
    assert "secret" not in str(values)

    telegram.down = True
    telegram.interrupt_poll()
    await world.operator.pause()
    await until(lambda: world.ctx.listeners["telegram"].state.state == "down")
    values = await scrape(world, token)
    assert (values["nodgate_channel_up", "telegram"], values["nodgate_mode", "paused"]) == (0, 1)
    assert values["nodgate_outbox",] >= 1


async def test_metrics_need_a_token_that_still_holds(start, run_cli):
    world = await start()
    token = await world.agent_token("prometheus")
    assert (await scrape(world, token))["nodgate_pending",] == 0
    await run_cli("agent", "remove", "prometheus", config=world.config)
    assert await scrape(world, token) == await scrape(world, "") == 401
