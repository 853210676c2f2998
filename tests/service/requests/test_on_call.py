from datetime import datetime

import pytest

from nodgate.config import load
from nodgate.errors import ConfigError, NodgateError
from support.world import ADMIN, GROUP, LEAD, TEAM, THIRD, write_config

POLICY = """
timeout = "8h"
tools.page = { approvers = ["admin"], escalate_after = "4h", escalate_to = ["third"] }
tools.quiet = { approvers = ["admin"], on_timeout = "approve" }
[chains.deploy]
approvers = ["admin", "lead"]
required_approvals = 2
escalate_after = "4h"
escalate_to = ["third"]
"""
FRIDAY_EVENING = 'now.getDayOfWeek("Europe/Berlin") == 5 && now.getHours("Europe/Berlin") >= 17'


def team(chat=None, hours="Mon-Fri 09:00-18:00"):
    people = {name: {f"{chat.name}_id": chat.id(who)} if chat else {} for name, who in TEAM.items()}
    people["admin"] |= {"hours": hours, "timezone": "Asia/Shanghai"}
    return people


async def at(world, moment):
    """2100-01-08 is a Friday."""
    await world.advance(datetime.fromisoformat(f"2100-{moment}").timestamp() - world.ctx.db.now() / 1000)


async def may_vote(world, name, request):
    try:
        return bool(await (await world.approver(name)).approve(request))
    except NodgateError as refusal:
        assert refusal.code == "not_eligible"
        return False


async def test_off_duty_a_card_is_silent_and_no_reminder_follows(chat, start):
    world = await start('timeout = "1h"', chats=[chat], approvers=team(chat))
    await at(world, "01-08T08:00+08:00")
    request = await world.gate.submit("refund")
    cards = [await chat.card(request.code, who) for who in (ADMIN, LEAD)]
    if chat.name in ("telegram", "discord"):
        assert [card.silent for card in cards] == [True, False]
    await world.all_sent()
    await world.advance(3550)
    await chat.message("expires in", LEAD)
    await world.all_sent()
    assert len(chat.inbox(ADMIN)) == 1
    assert "Approved by admin" in await chat.tap(cards[0], "Approve")


@pytest.mark.sqlite_only
async def test_a_group_is_silent_only_when_everyone_is_off_duty(telegram, start):
    people = team(telegram)
    people["lead"] |= {"hours": "Sat", "timezone": "UTC"}
    del people["third"]
    world = await start(telegram=telegram, approvers=people, group={"chat_id": GROUP})
    for moment, silent in [
        ("01-08T17:00+08:00", False),
        ("01-08T19:00+08:00", True),
        ("01-09T12:00Z", False),
    ]:
        await at(world, moment)
        assert (await telegram.card((await world.gate.submit("refund")).code)).silent == silent


async def test_with_too_few_on_duty_it_escalates_at_once(telegram, start):
    world = await start(POLICY, telegram=telegram, approvers=team(telegram))
    for moment, escalates in [("01-08T10:00+08:00", False), ("01-08T20:00+08:00", True)]:
        await at(world, moment)
        for tool in ("page", "deploy"):
            request = await world.gate.submit(tool)
            if escalates:
                await telegram.card(request.code, THIRD)
            await world.advance(1)
            assert [event.type for event in await world.events(request)].count("escalated") == escalates
            assert await may_vote(world, "third", request) == escalates


async def test_it_escalates_when_the_shift_ends_unless_that_vote_is_in(start):
    world = await start(POLICY, approvers=team(hours=["Fri 09:00-17:30", "Fri 17:30-18:00"]))
    await at(world, "01-08T17:00+08:00")
    unanswered, half_signed = await world.gate.submit("page"), await world.gate.submit("deploy")
    assert await may_vote(world, "admin", half_signed)
    await at(world, "01-08T17:45+08:00")
    assert not await may_vote(world, "third", unanswered)
    await world.restart()
    await at(world, "01-08T18:01+08:00")
    assert [await may_vote(world, "third", request) for request in (unanswered, half_signed)] == [True, False]


async def test_a_delegate_on_duty_holds_the_place_but_not_two(start):
    world = await start(POLICY, approvers=team())
    await at(world, "01-08T20:00+08:00")
    await (await world.approver("admin")).call("delegate", dict, to="lead", duration="1d")
    assert [await may_vote(world, "third", await world.gate.submit(t)) for t in ("page", "deploy")] == [0, 1]


@pytest.mark.parametrize("taken_back", [True, False])
async def test_it_escalates_when_the_one_on_duty_loses_the_lent_vote(start, taken_back):
    world = await start(POLICY, approvers=team())
    await at(world, "01-08T20:00+08:00")
    admin = await world.approver("admin")
    await admin.delegate("lead")
    request = await world.gate.submit("page")
    await (admin.delegate(None) if taken_back else world.advance(3601))
    assert await may_vote(world, "third", request)


async def test_silence_does_not_approve_a_card_that_nobody_heard(start):
    world = await start(POLICY, approvers=team())
    for moment, approves in [("01-08T10:00+08:00", True), ("01-08T20:00+08:00", False)]:
        await at(world, moment)
        assert (await world.gate.submit("quiet")).approves_on_timeout == approves


async def test_new_hours_are_logged_and_applied_and_revoke_nothing(start, http):
    world = await start(POLICY, approvers=team())
    await at(world, "01-08T10:00+08:00")
    token, request = await world.approver_token("admin"), await world.gate.submit("page")
    write_config(world.config.parent, POLICY, approvers=team(hours="Sat"))
    assert await world.operator.call("reload", list[str]) == ["hours.admin"]
    assert (await http(world, "POST /api/pending", token=token)).status == 200
    assert await may_vote(world, "third", request)


async def test_a_condition_reads_the_time_again_when_the_approval_is_consumed(start):
    world = await start(f"""
        tools.deploy.use_within = "7d"
        rules = [
            {{ tools = "deploy", when = '{FRIDAY_EVENING}', policy = "always_deny" }},
            {{ tools = "build", when = 'now.getHours() < 16', policy = "auto_approve" }},
        ]""")
    await at(world, "01-08T16:58+01:00")
    early, late, monday = [await world.operator.approve(await world.gate.submit("deploy")) for _ in range(3)]
    build = await world.gate.submit("build")
    assert build.status == "approved" and await world.gate.wait(early)
    await at(world, "01-08T17:00:01+01:00")
    assert [(await world.gate.wait(request)).cause for request in (late, build)] == ["outdated"] * 2
    assert [(await world.gate.submit(tool)).status for tool in ("deploy", "build")] == ["denied", "pending"]
    await at(world, "01-11T17:30+01:00")
    assert await world.gate.wait(monday)
    for moment, status in [
        ("07-09T14:59Z", "pending"),
        ("07-09T15:01Z", "denied"),
        ("07-09T22:01Z", "pending"),
    ]:
        await at(world, moment)
        assert (await world.gate.submit("deploy")).status == status


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ({"when": 'now.getHours("Berlin") > 17'}, '"Berlin" is no known time zone'),
        ({"when": FRIDAY_EVENING, "match": {"to": "production"}}, "an example has no time"),
        *(
            ({"when": when}, "functions that give numbers")
            for when in (
                "now.hour >= 17",
                'now > "17:00"',
                'now.getDayOfWeek("UTC") == "Fri"',
                'now.getDayOfWeek() in ["Sat", "Sun"]',
            )
        ),
        ({"use_within": "8d"}, "use_within: must be at most 7 days"),
    ],
)
def test_a_bad_time_in_a_rule_is_named(rule, fault):
    with pytest.raises(ConfigError, match=fault):
        load.parse({"security": {"approval": {"rules": [rule | {"policy": "always_deny"}]}}}, None)
