"""A history that leaves every kind of record in a store, made by the service's own operations."""

import asyncio
import base64
from contextlib import contextmanager, suppress
from decimal import Decimal
from unittest.mock import patch

import pyotp

from nodgate import Approver, NodgateError
from nodgate.client.local import Local
from nodgate.core.actor import Actor
from nodgate.protocol.accounts import Credential, Enrolment, Pairing
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import authenticators, sign_in
from nodgate.service.audit import stored_secrets
from nodgate.service.outbox import notices
from nodgate.service.requests import execution
from nodgate.store.restores import WITNESS_FILE
from stored.sample import TOKENS, hook, send, with_receiver
from support.chats.feishu import FakeFeishu
from support.telegram_text import Refused
from support.world import ADMIN, GROUP, STRANGER, TEAM, until, write_config

OLD_GROUP = -123
POLICY = """
timeout = "1h"
promotion = { executions = 2, demote_after_failures = 1 }
tools.read = { policy = "auto_approve", budget = { calls = 1, period = "1h" }, notify = true }
tools.wipe.policy = "always_deny"
tools.revised.risk_level = "high"
tools.launch.risk_level = "critical"
tools.tidy.risk_level = "medium"
tools.wire.second_factor = true
tools.called_back.use_within = "1h"
tools.pay.policy = "auto_approve"
tools.pay.budget = { sum = "args.amount", limit = 100, per = "args.to", period = "1d" }

[chains.deploy]
required_approvals = 2
approvers = ["admin", "lead"]
escalate_after = "5m"
escalate_to = ["third"]
"""
SETTINGS = {"policy": POLICY, "approvers": TEAM, "group": {"chat_id": OLD_GROUP}}
AWKWARD = {
    "text": "第一行\r\n第二行\r\n",
    "signs": "\x00\t'\"\\\u202e🐱",
    "long": 10**30 + 1,
    "exact": Decimal("0.1000000000000000000001"),
    "nested": [{"a": None}, True],
}


@contextmanager
def sending_only(*priorities):
    """Other notices stay in the outbox, and so in the sample."""
    waiting = notices.priorities

    async def due(db, to):
        return await waiting(db, to) & set(priorities)

    with patch.object(notices, "priorities", due):
        yield


async def run(world, gate, tool, outcome=None, **rollback):
    request = await gate.submit(tool, {"outcome": outcome, **rollback})
    if request.status == "pending":
        await world.operator.approve(request, "可以")
    decision = await gate.wait(request)
    if outcome:
        await decision.report(outcome, "结果\r\n", **rollback)


async def long_ago(world):
    """What a week then ends, pruning strips, and masking covers."""
    await run(world, world.gate, "pruned", "succeeded")
    await world.gate.submit("expired")
    await world.operator.approve(await world.gate.submit("lapsed"))
    await world.advance(2 * 3600)
    await world.advance(8 * 86400)
    await send(world, "POST /api/prune", {"older_than": "7d"})
    await world.operator.reject(await world.gate.submit("masked", {"password": "correct-horse-battery"}))
    await world.advance(2 * 86400)
    while (await stored_secrets.mask_next(world.ctx.db)).more:
        pass


async def in_the_chat(world, telegram):
    gate = world.gate
    waiting = await gate.submit(
        "refund", AWKWARD, reason="客户退货\r\n", key="refund-1", session_id="会话", cwd="/srv/shop"
    )
    card = await telegram.card(waiting.code)
    edited = await gate.submit("shell.execute", {"command": "make clean"}, accept_edits=True)
    await telegram.card(edited.code)
    telegram.say(ADMIN, f"/edit {edited.code} make tidy", chat_id=GROUP)
    preview = await telegram.message("make tidy")
    pairing = await world.operator.call("begin_pairing", Pairing)
    await telegram.command(STRANGER, f"/start {pairing.code}")
    await telegram.card((await gate.submit("reminded", timeout="6m")).code)
    burst = await asyncio.gather(*(gate.submit("listed", {"n": n}) for n in range(3)))
    await telegram.message(burst[-1].code)
    critical = await gate.submit("launch")
    second_step = await telegram.card(critical.code)
    await telegram.command(ADMIN, f"/approve {critical.code} 已核对", chat_id=GROUP)
    await until(lambda: any(data.startswith("confirm:") for data in second_step.buttons.values()))
    await telegram.drained()
    messages = [{"id": m.id, "text": m.text, "markup": m.markup} for m in (card, preview, second_step)]
    return {"waiting": waiting.id, "edited": edited.id, "messages": messages, "pairing": pairing.code}


async def every_ending(world):
    gate, operator = world.gate, world.operator
    admin, lead = await world.approver("admin"), await world.approver("lead")
    await run(world, gate, "started")
    await run(world, gate, "succeeded", "succeeded")
    await run(world, gate, "failed", "failed")
    await run(world, gate, "finished", "finished")
    await operator.approve(unreported := await gate.submit("unreported", will_report=True))
    await gate.wait(unreported)
    await run(world, gate, "rolled_back", "failed", rollback="succeeded")
    await run(world, gate, "rollback_failed", "failed", rollback="failed")
    await run(world, gate, "read", "succeeded")
    await gate.submit("wipe")
    await gate.submit("unsure", confidence=0.1, risk_level="high", context={"票": 7}, context_summary="摘要")
    await gate.request("pay", {"amount": Decimal("99.9"), "to": "甲"})
    await gate.cancel(await gate.submit("cancelled", key="twice"))
    await operator.approve(withdrawn := await gate.submit("cancelled", key="twice", again=True))
    await admin.reject(withdrawn, "撤回")
    await admin.reject(await gate.submit("rejected", on_behalf_of="lead"), "请改用测试环境\r\n")
    await admin.edit(await gate.submit("edited", {"amount": 900}, accept_edits=True), {"amount": 90})
    question = await send(world, "POST /api/question", {"text": "哪里？", "choices": ["东", "西"]})
    await lead.answer(question["id"], "东")
    await send(world, "POST /v1/requests", {"tool": "t", "arguments": {}, "timeout": "1h"}, TOKENS["agent"])
    await admin.approve(await gate.submit("deploy"))
    await world.advance(310)
    await gate.notify("备份完成")
    await operator.approve(await gate.submit("unspent"))


async def trust(world):
    gate, admin = world.gate, await world.approver("admin")
    await admin.grant(await gate.submit("one_call", {"n": 1}, session_id="s1"), "call")
    await admin.grant(await gate.submit("shell.execute", {"command": "git push origin"}), "prefix", "1d")
    tests = await gate.submit("shell.execute", {"command": "pytest"}, cwd="/srv/shop")
    await admin.grant(tests, "effect", "1d")
    await admin.grant(await gate.submit("whole_tool"), "tool", "1d")
    await gate.request("whole_tool")
    await admin.grant(await gate.submit("shell.execute", {"command": "make wipe"}), "deny")
    await admin.revoke((await admin.grant(await gate.submit("forgiven"), "deny")).id)
    await admin.delegate("third")
    await admin.delegate(None)
    await (await world.approver("third")).delegate("lead", "1d")

    await admin.set_level(2)
    builder = await world.agent("构建")
    for _ in range(2):
        await run(world, builder, "tidy", "succeeded")
    await admin.approve(next(r for r in await admin.pending() if r.kind == "promotion"))
    await world.advance(1)
    await run(world, builder, "tidy", "failed")
    await run(world, builder, "tidy", "succeeded")


async def loosening(world):
    """The web panel may not approve here, so a higher level that is asked for there waits as a card."""
    with suppress(NodgateError):
        await Approver(Local(world.ctx, Actor("approver", "admin", "web"))).set_level(3)
    panel = Approver(Local(world.ctx, Actor("operator", "operator", "web")))
    await consented(world, "admin", panel.call("add_agent", Credential, name="newcomer"))


async def consented(world, name, asking):
    """It is refused and becomes a card, and that person's yes leaves a permit."""
    with suppress(NodgateError):
        await asking
    [card] = await world.operator.history(1)
    await Approver(Local(world.ctx, Actor("approver", name, "telegram"))).approve(card)


async def second_factor(world):
    """Two have enrolled, of whom one is locked out. A third has only begun."""
    operator, secrets = world.operator, {}
    for name in TEAM:
        await consented(world, name, operator.call("begin_enrolment", Enrolment, name=name))
        secrets[name] = (await operator.call("begin_enrolment", Enrolment, name=name)).secret
        if name != "admin":
            otp = pyotp.TOTP(secrets[name]).at(world.clock() // 1000)
            await operator.call("confirm_enrolment", Nothing, name=name, otp=otp)
    wire, third = await world.gate.submit("wire"), Approver(Local(world.ctx, Actor("approver", "third")))
    for _ in range(authenticators.MOST_MISSES):
        with suppress(NodgateError):
            await third.approve(wire, otp="wrong")
    await world.handed_over("invite_approver", SignInLink, "admin")
    await consented(world, "third", operator.call("approver_token", Credential, name="third"))
    return {"wire": wire.id, "authenticators": secrets}


async def coding_agent(world):
    """Two prompts are rejected on the phone. One call runs all the same, and the turn ends."""
    for command in ("make deploy", "make release"):
        prompt = asyncio.create_task(hook(world, "PermissionRequest", command))
        [request] = await until(lambda: world.operator.history(tool="Bash", status="pending"))
        await (await world.approver("admin")).reject(request)
        await prompt
    await hook(world, "PostToolUse", "make deploy")
    await hook(world, "Stop", last_assistant_message="已停止")


async def away_from_the_desk(world):
    """One reply to a stopped agent is lost, and the next has not been fetched yet. Then someone types."""
    await world.operator.call("back", Nothing)
    await world.operator.call("away", Nothing)
    for seconds in (11, 0):
        await hook(world, "Stop", session_id="held", last_assistant_message="继续吗？")
        [stop] = await world.operator.history(session_id="held", status="pending")
        await Approver(Local(world.ctx, Actor("approver", "admin"))).answer(stop, "继续")
        await world.advance(seconds)
    await hook(world, "UserPromptSubmit", session_id="typed", prompt="修复测试")


async def called_back(world, listener):
    """The receiver is down, so a webhook and the notification of a decision wait."""
    secret = "whsec_" + base64.b64encode(b"sample" * 5).decode()
    delivery = {"type": "webhook", "url": listener.origin, "registration_id": "r", "signing_secret": secret}
    listener.refusing = True
    for name in ("unhooked", "job"):
        job = await send(world, "POST /v1/instances", {"instance_name": name, "delivery": delivery}, key=name)
        if name == "unhooked":
            await send(world, f"PATCH /v1/instances/{job['instance']['id']}", {"delivery": None})
    call = {"tool": "called_back"}
    request = await send(world, "POST /api/submit", call, job["credential"]["token"])
    await send(world, "POST /api/notify", {"text": "作业完成"}, job["credential"]["token"])
    await world.operator.approve(request["id"])


async def identity(world):
    documents, own = world.operator.identity("default"), world.gate.identity
    await documents.init("friendly", name="小桃")
    await documents.name("最初")
    await documents.edit("user_profile", "住在上海\r\n喜欢猫", "Windows")
    await world.operator.approve(await own.propose("soul", "简洁。\r\n", "用户要求"))
    await documents.restore("最初")
    await own.propose("instructions", "先问再做。\n", "Still waits")


async def access(world):
    await world.agent_token("gone")
    await send(world, "POST /api/remove_agent", {"name": "gone"})
    instance = await send(world, "POST /v1/instances", {"instance_name": "worker"})
    await send(world, f"PATCH /v1/instances/{instance['instance']['id']}", {"instance_name": "工人"})
    links = [(await world.operator.call("sign_in_link", SignInLink)).code for _ in range(3)]
    ended, session = [await sign_in.redeem(world.ctx, code) for code in links[:2]]
    await world.ctx.write(sign_in.sign_out, await sign_in.holder(world.ctx, ended.cookie), ended.cookie)
    chat = Approver(Local(world.ctx, Actor("approver", "admin", "telegram", str(ADMIN))))
    from_chat = await sign_in.redeem(world.ctx, (await chat.call("sign_in_link", SignInLink)).code)
    return {
        "link": links[2],
        "session": session,
        "session_from_chat": from_chat,
        "approver": await world.approver_token("lead"),
        "auditor": (await world.operator.call("auditor_token", Credential, name="审计")).token,
        "invitation": (await world.operator.call("invite_auditor", SignInLink, name="审计")).code,
    }


async def reload(world, telegram, **changes):
    write_config(world.config.parent, telegram=telegram, **SETTINGS | changes)
    await world.operator.call("reload", list[str])


async def upheavals(world, telegram):
    """These end what waits, so they come early."""
    await world.gate.submit("reopened")
    await world.operator.approve(await world.gate.submit("restored"))
    await world.stop()
    (world.state / WITNESS_FILE).unlink()
    await world.start()
    await world.advance(1)
    await world.operator.resume()
    await world.gate.submit("stopped")
    await world.operator.pause()
    await world.operator.stop()
    await world.operator.resume()
    await reload(world, telegram, approvers=TEAM | {"former": 444}, policy="timeout = '1h'")
    await world.approver_token("former")
    await world.gate.submit("revised")
    async with FakeFeishu() as feishu:
        await reload(world, telegram, chats=[feishu])
        await feishu.card((await world.gate.submit("elsewhere")).code)
        await until(lambda: world.ctx.db.read("SELECT 1 FROM facts WHERE name = 'read_until:feishu'"))
        await reload(world, telegram)


async def last_moments(world, telegram, listener, held):
    """What is stored only for a short time."""
    write_config(world.config.parent, telegram=telegram, **with_receiver(SETTINGS, listener))
    await world.restart()
    await called_back(world, listener)
    await away_from_the_desk(world)
    await send(world, "POST /api/submit", {"tool": "card_not_sent", "delay": 600}, TOKENS["agent"])
    edited = await world.operator.get(held["edited"])
    telegram.say(ADMIN, f"/edit {edited.code} make 排队", chat_id=GROUP)
    await telegram.drained()
    await coding_agent(world)
    telegram.fail("getUpdates", Refused("Conflict: terminated by other getUpdates request", 409))

    async def conflict():
        return (await world.operator.status()).conflict

    await until(conflict)
    await world.operator.pause("30m")
    await send(world, "POST /api/statistics", {})
    with patch.object(execution, "rejudge", side_effect=InterruptedError), suppress(InterruptedError):
        # Cut short, as by a crash.
        await reload(world, telegram, **with_receiver(SETTINGS, listener, max_pending=500))


async def play(world, telegram):
    """Gives what a later reader needs besides the store: what people and agents still hold."""
    telegram.moved[OLD_GROUP] = GROUP
    await long_ago(world)
    await upheavals(world, telegram)
    held = await in_the_chat(world, telegram)
    await every_ending(world)
    await trust(world)
    await loosening(world)
    await identity(world)
    return held | await access(world) | await second_factor(world)
