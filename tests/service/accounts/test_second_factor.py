"""A yes that takes an authenticator's code."""

import asyncio
import json
import logging

import pytest

from nodgate import NodgateError
from nodgate.config import load
from nodgate.errors import ConfigError
from nodgate.protocol.accounts import Enrolment
from nodgate.protocol.wire import Nothing
from support.authenticator import App, enrol
from support.world import ADMIN, TEAM, write_config

POLICY = """
[tools.pay]
second_factor = true
risk_level = "low"
[tools.small]
risk_level = "low"
policy = "require_approval"
[[rules]]
tools = ["small"]
when = "args.amount > 100"
second_factor = true
[chains.deploy]
approvers = ["admin", "lead"]
required_approvals = 2
second_factor = true
timeout = "1d"
"""
WITHOUT_CHAT = {name: {} for name in TEAM}


async def refusal(call):
    with pytest.raises(NodgateError) as raised:
        await call
    return raised.value.key


@pytest.fixture
async def world(start):
    return await start(POLICY, approvers=WITHOUT_CHAT)


async def test_a_code_approves_once_and_is_kept_nowhere(start_either, caplog):
    caplog.set_level(logging.DEBUG, "nodgate")
    world = await start_either(POLICY, approvers=TEAM)
    admin, first = await world.approver(), await world.gate.submit("pay")
    with pytest.raises(NodgateError, match="nodgate approver invite admin"):
        await admin.approve(first, otp="123456")
    app, second = await enrol(world, "admin"), await world.gate.submit("pay", {"n": 2})
    for approver, otp, code in [
        (world.operator, app.code(1), "not_eligible"),
        (admin, None, "code_needed"),
        (admin, app.wrong(), "wrong_code"),
        (admin, "密码", "wrong_code"),
        (admin, app.code(-1), "wrong_code"),  # Older than the one that enrolled it.
    ]:
        with pytest.raises(NodgateError) as raised:
            await approver.approve(first, otp=otp)
        assert raised.value.code == code

    otp = app.fresh()
    votes = (admin.approve(request, otp=f"{otp[:3]} {otp[3:]}") for request in (first, second))
    results = await asyncio.gather(*votes, return_exceptions=True)

    assert sorted(getattr(r, "status", None) or r.code for r in results) == ["approved", "wrong_code"]
    [voted] = [event for event in await world.events() if event.type == "voted"]
    assert json.loads(voted.data)["second_factor"]
    told = f"{await world.events()} {await world.operator.history()} {caplog.text}"
    assert app.secret not in told
    assert not [typed for typed in (f"'{otp}'", f"{otp[:3]} {otp[3:]}") if typed in told]


async def test_misses_lock_out_for_ever_longer_and_across_a_restart(world):
    app, request = await enrol(world, "admin"), await world.gate.submit("deploy")
    for minutes in (15, 30):
        admin = await world.approver()
        for _ in range(5):
            assert await refusal(admin.approve(request, otp=app.wrong())) == "wrong_code.mismatch"
        await world.restart()
        await world.advance(minutes * 60 - 60)
        assert await refusal((await world.approver()).approve(request, otp=app.code())) == "locked_out"
        await world.advance(60)

    assert (await world.operator.status()).access_news[-1].notice.kind == "locked_out"
    assert len((await (await world.approver()).approve(request, otp=app.code())).votes) == 1


async def test_each_in_a_chain_gives_their_own_code_and_none_is_lent(world):
    apps = {name: await enrol(world, name) for name in TEAM}
    admin, lead, third = [await world.approver(name) for name in TEAM]
    request = await world.gate.submit("deploy")
    await lead.delegate("third")

    assert (await admin.approve(request, otp=apps["admin"].fresh())).status == "pending"
    assert await refusal(third.approve(request, otp=apps["third"].fresh())) == "not_eligible.unlisted"
    assert await refusal(lead.approve(request, otp=apps["admin"].fresh())) == "wrong_code.mismatch"
    assert (await lead.approve(request, otp=apps["lead"].fresh())).status == "approved"


async def test_no_grant_level_or_silence_stands_in_for_a_code(start):
    world = await start('on_timeout = "approve"\nlevel = "autonomous"' + POLICY)
    admin = await world.approver()
    await enrol(world, "admin")
    await admin.grant(await world.gate.submit("small", {"amount": 1}, session_id="s"), "tool")
    assert (await world.gate.submit("small", {"amount": 2}, session_id="s")).status == "approved"

    for tool in ("small", "pay"):
        request = await world.gate.submit(tool, {"amount": 500}, session_id="s")
        assert (request.status, request.approves_on_timeout) == ("pending", False)
        for scope in ("call", "tool"):
            assert (await refusal(admin.grant(request, scope))).startswith("not_grantable")
    await world.advance(301)

    assert (await admin.get(request)).status == "expired"
    assert (await admin.reject(await world.gate.submit("pay"))).status == "denied"


@pytest.mark.parametrize(("asked", "edited"), [(500, 1), (1, 500)])
async def test_an_edit_neither_sheds_a_code_nor_slips_under_one(world, asked, edited):
    app, admin = await enrol(world, "admin"), await world.approver()
    request = await world.gate.submit("small", {"amount": asked}, accept_edits=True)

    successor = await admin.edit(request, {"amount": edited})

    assert (successor.status, successor.votes) == ("pending", ())
    assert await refusal(admin.approve(successor)) == "code_needed.missing"
    assert (await admin.approve(successor, otp=app.fresh())).status == "approved"


async def test_a_yes_from_before_the_setting_runs_nothing(start):
    world = await start()
    request = await world.operator.approve(await world.gate.submit("pay"))
    write_config(world.config.parent, POLICY.partition("[chains")[0])
    await world.operator.call("reload", object)

    assert not await world.gate.wait(request)


async def test_an_approver_replaces_their_authenticator_only_with_its_code(world):
    admin = await world.approver()
    assert await refusal(admin.call("begin_enrolment", Enrolment)) == "code_needed.not_enrolled"
    old = await enrol(world, "admin")
    assert await refusal(admin.call("begin_enrolment", Enrolment)) == "code_needed.missing"
    assert await refusal(admin.call("begin_enrolment", Enrolment, name="lead")) == "forbidden.authenticator"

    new = App(world, (await admin.call("begin_enrolment", Enrolment, otp=old.fresh())).secret)
    assert await refusal(admin.call("confirm_enrolment", Nothing, otp=new.wrong())) == "wrong_code.mismatch"
    await admin.call("confirm_enrolment", Nothing, otp=new.code())

    request = await world.gate.submit("pay")
    assert await refusal(admin.approve(request, otp=old.fresh())) == "wrong_code.mismatch"
    assert (await admin.approve(request, otp=new.fresh())).status == "approved"


async def test_the_operator_replaces_one_only_with_a_colleagues_code(world):
    def begin():
        return world.operator.call("begin_enrolment", Enrolment, name="admin")

    await enrol(world, "admin")
    assert await refusal(begin()) == "forbidden.no_witness"
    app, lead = await enrol(world, "lead"), await world.approver("lead")
    assert await refusal(begin()) == "sent_for_approval.handover"
    [card] = await world.pending()
    assert await refusal(lead.approve(card)) == "code_needed.missing"

    await lead.approve(card, otp=app.fresh())

    assert (await begin()).uri.startswith("otpauth://totp/nodgate:admin?")


async def test_a_changed_account_ends_the_authenticator(start):
    world = await start(POLICY, approvers=TEAM)
    app = await enrol(world, "admin")
    write_config(world.config.parent, POLICY, approvers=TEAM | {"admin": ADMIN + 1})
    await world.operator.call("reload", object)

    approving = (await world.approver()).approve(await world.gate.submit("pay"), otp=app.fresh())
    assert await refusal(approving) == "code_needed.not_enrolled"


async def test_the_command_line_and_http_take_a_code(world, cli, typing, http, monkeypatch):
    app, token = await enrol(world, "admin"), await world.approver_token("admin")
    first, second, third = [await world.gate.submit("pay", {"n": n}) for n in range(3)]
    approve = "approval", "approve", "--yes"
    assert "NODGATE_TOKEN" in (await cli(world, *approve, first.code)).err
    monkeypatch.setenv("NODGATE_TOKEN", token)
    assert "--otp" in (await cli(world, *approve, first.code)).err
    assert (await http(world, "POST /api/approve", {"id": third.id}, token=token)).refusal == (
        403,
        "code_needed",
    )

    await cli(world, *approve, first.code, "--otp", app.fresh())
    await typing(app.fresh() + "\n", *approve, second.code)
    await http(world, "POST /api/approve", {"id": third.id, "otp": app.fresh()}, token=token)

    assert [request.status for request in await world.operator.history()] == ["approved"] * 3


def test_a_second_factor_that_nobody_has_is_pointed_out():
    [warning] = load.warnings(
        load.parse({"security": {"approval": {"tools": {"pay": {"second_factor": True}}}}}, None)
    )
    assert "second_factor" in warning and "[approvers.NAME]" in warning
    with pytest.raises(ConfigError, match=r"tools\.pay\.second_factor"):
        load.parse({"security": {"approval": {"tools": {"pay": {"second_factor": "totp"}}}}}, None)
