import asyncio

import pytest

from nodgate import NodgateError
from support.world import ADMIN, GROUP, LEAD, TEAM

POLICY = """
[[rules]]
name = "never"
tools = ["shell"]
commands = ["sudo"]
policy = "always_deny"
[[rules]]
name = "look"
tools = ["shell"]
commands = ["ls"]
policy = "auto_approve"
[[rules]]
name = "remove"
tools = ["shell"]
commands = ["rm"]
risk_level = "high"
[[rules]]
name = "format"
tools = ["shell"]
commands = ["mkfs"]
risk_level = "critical"
[[rules]]
name = "release"
tools = ["shell"]
commands = ["release"]
chain = "pair"
[chains.pair]
required_approvals = 2
approvers = ["admin", "lead"]
[chains.no_veto]
approvers = ["admin", "lead"]
any_can_reject = false
"""


@pytest.fixture
async def world(start_either):
    world = await start_either(POLICY, approvers=TEAM)
    world.admin, world.lead = await world.approver("admin"), await world.approver("lead")
    return world


async def edited(world, old, new, **options):
    asking = asyncio.create_task(
        world.gate.request("shell", {"command": old}, **{"accept_edits": True} | options)
    )
    [request] = await world.pending()
    return asking, await world.admin.edit(request, {"command": new})


async def test_a_caller_that_accepts_edits_runs_the_change_at_no_lower_risk(world):
    asking, successor = await edited(world, "rm -rf build", "ls build")
    decision = await asking
    assert (bool(decision), decision.arguments, decision.approver) == (True, {"command": "ls build"}, "admin")
    original = await world.operator.get(successor.replaces)
    assert (original.status, original.cause, successor.risk_level) == ("denied", "edited", "high")


async def test_any_other_caller_is_denied_with_the_change_in_its_note(world):
    asking, _ = await edited(world, "rm -rf build", "rm build/a", accept_edits=False)
    decision = await asking
    assert (bool(decision), decision.cause, decision.arguments) == (
        False,
        "edited",
        {"command": "rm -rf build"},
    )
    assert decision.note.endswith('{"command":"rm build/a"}')
    assert len(await world.operator.history()) == 1


async def test_a_change_goes_through_the_policy_again(world):
    asking, _ = await edited(world, "rm a", "sudo rm a")
    assert ((await asking).status, (await asking).cause) == ("denied", "rule")


@pytest.mark.parametrize(("old", "new"), [("release 1", "ls"), ("rm a", "release 2"), ("rm a", "mkfs a")])
async def test_a_change_gets_round_no_chain_and_no_critical_card(world, old, new):
    asking, successor = await edited(world, old, new)
    assert successor.status == "pending"
    await world.lead.approve(successor)
    assert (await asking).arguments == {"command": new}


async def test_a_change_is_no_veto_and_must_change_something(world):
    request = await world.gate.submit("no_veto", {"n": 1}, accept_edits=True)
    for arguments, told in (
        ({"n": 2}, "nobody a veto"),
        ({"n": 1}, "unchanged"),
        ({"n": "⟦secret 1⟧"}, "mask"),
    ):
        with pytest.raises(NodgateError, match=told):
            await world.admin.edit(request, arguments)
    assert (await world.admin.get(request)).status == "pending"


async def test_a_change_from_the_phone_is_confirmed_by_its_diff(telegram, start):
    world = await start(POLICY, telegram=telegram, approvers=TEAM, group={"chat_id": GROUP})
    arguments = {"command": "TOKEN=hunter2 rm -rf build", "description": "Clean"}
    asking = asyncio.create_task(world.gate.request("shell", arguments, accept_edits=True))
    card = await telegram.card()
    preview = await telegram.command(ADMIN, "/edit TOKEN=⟦secret 1⟧ rm -rf build/tmp", reply_to=card)
    assert "-│ TOKEN=⟦secret 1⟧ rm -rf build\n+│ TOKEN=⟦secret 1⟧ rm -rf build/tmp" in preview.text
    assert "not yours" in await telegram.tap(preview, "Approve", by=LEAD)
    assert not asking.done()

    await world.advance(0)
    assert "Approved by admin" in await telegram.tap(preview, "Approve", by=ADMIN)
    decision = await asking
    assert decision.arguments == arguments | {"command": "TOKEN=hunter2 rm -rf build/tmp"}
    assert "An approver changed" in (await telegram.card(decision.code)).text
    await telegram.until(lambda: "Changed by admin" in card.text)
    assert "Too late" in await telegram.tap(preview, "Approve", by=ADMIN)


async def test_arguments_are_changed_as_a_phone_types_json(telegram, start):
    world = await start(telegram=telegram)
    request = await world.gate.submit(
        "refund", {"amount": 900, "order": "A", "rush": True}, accept_edits=True
    )
    await telegram.card()
    assert "as JSON" in (await telegram.command(ADMIN, f"/edit {request.code} make it 90")).text
    await telegram.tap(
        await telegram.command(ADMIN, f"/edit {request.code} {{“amount”： 90, “rush”: null}}"), "Approve"
    )
    assert (await world.gate.wait(request)).arguments == {"amount": 90, "order": "A"}


async def test_an_answer_is_never_an_approval(world):
    asking = asyncio.create_task(world.gate.question("Which region?", ["eu", "us"], key="region"))
    [question] = await world.pending()
    call = await world.gate.submit("deploy")
    for attempt in (
        world.admin.approve(question),
        world.admin.answer(call, "yes"),
        world.admin.edit(question, {}),
    ):
        with pytest.raises(NodgateError) as refusal:
            await attempt
        assert refusal.value.code == "wrong_kind"

    await world.admin.answer(question, "eu")
    answer = await asking
    assert (bool(answer), answer.text, answer.approver, answer.status) == (True, "eu", "admin", "answered")
    with pytest.raises(NodgateError, match="nothing may run"):
        await world.gate.wait(question)
    await world.restart()
    assert (await world.gate.question("Which region?", ["eu", "us"], key="region")).text == "eu"
    silence = await world.gate.question("Anyone?", timeout=0.01)
    assert (bool(silence), silence.status) == (False, "expired")


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (None, "Frankfurt <eu>"),
        ("/srv/data\nplease", "/srv/data\nplease"),
        ("/answer a2b3c4 it is", "a2b3c4 it is"),
        ("/reject", None),
    ],
)
async def test_a_question_on_the_phone(telegram, start, typed, text):
    world = await start('default_policy = "auto_approve"\non_timeout = "approve"', telegram=telegram)
    asking = asyncio.create_task(world.gate.question("Which region?", ["Tokyo", "Frankfurt <eu>"]))
    card = await telegram.card()
    assert card.text.startswith("❓ Which region?\nQuestion · #")
    assert list(card.buttons)[:2] == ["1. Tokyo", "2. Frankfurt <eu>"] and "Tokyo" not in card.text
    telegram.say(999, "Tokyo", chat_id=ADMIN, reply_to=card)
    telegram.say(ADMIN, typed, reply_to=card) if typed else telegram.press(card, "Frankfurt")
    assert (await asking).text == text
