"""Sums, the second factor and an auditor's view, in Chromium."""

import json
import re

import pytest

from nodgate.protocol.panel import SignInLink
from support.authenticator import App
from support.world import TEAM
from web.scenery import CHANNELS, POLICY
from web.user import card, go, press, visit

pytestmark = [pytest.mark.browser, pytest.mark.sqlite_only]

MONEY = """
[tools.credit]
policy = "auto_approve"
budget = { sum = "args.amount", limit = 200, per = "args.order", period = "1d" }
"""


@pytest.fixture
async def world(start):
    return await start(CHANNELS + POLICY + MONEY, approvers=TEAM)


async def enter(page, world, operation, name):
    link = await world.operator.call(operation, SignInLink, name=name)
    await visit(page, f"{world.url}/sign-in#{link.code}")


async def test_a_card_shows_the_sum_used(world, page, expect):
    await enter(page, world, "invite_approver", "lead")
    await world.gate.submit("credit", {"order": "A-7", "amount": 150.25})
    request = await world.gate.submit("credit", {"order": "A-7", "amount": 60})

    await expect(card(page, request).locator(".warning")).to_contain_text(re.compile(r"150\.25.*200"))
    await press(card(page, request), "Approve")

    assert (await world.gate.wait(request)).approver == "lead"


async def test_an_invited_approver_enrols_and_approves_with_a_code(world, page, expect):
    await enter(page, world, "invite_approver", "lead")
    await go(page, "Set up your authenticator")
    await press(page, "Show the QR code")
    await expect(page.locator("#enrolment svg")).to_be_visible()
    app = App(world, re.search("[A-Z2-7]{32}", await page.locator("#enrolment").inner_text())[0])
    await page.get_by_label("Its six digits").fill(app.code())
    await press(page, "Enrol")
    await page.get_by_text("You have an authenticator").wait_for()

    request = await world.gate.submit("wire", {"amount": 9000})
    await go(page, "Waiting")
    shown = card(page, request)
    await press(shown, "Approve…")
    await expect(shown.get_by_role("checkbox")).to_have_count(0)
    box = shown.get_by_label("Authenticator code")
    await box.fill(app.wrong())
    await press(shown, "Yes, run it")
    await page.get_by_text("That is not the code").wait_for()
    assert (await world.operator.get(request)).status == "pending"
    await box.fill(app.fresh())
    await press(shown, "Yes, run it")

    assert await world.gate.wait(request)
    [vote] = [json.loads(event.data) for event in await world.events(request) if event.type == "voted"]
    assert (vote["channel"], vote["second_factor"], vote["by_token"]) == ("web", True, True)


async def test_an_auditor_follows_along_with_no_control(world, page, expect):
    await enter(page, world, "invite_auditor", "eve")
    head = (await world.operator.status()).audit_seq
    request = await world.gate.submit("refund", {"order": "A-7", "password": "hunter2hunter2"})

    await expect(card(page, request)).to_contain_text("A-7")
    for name in ("Waiting", "Trust", "History"):
        await go(page, name)
        await expect(page.locator("main form[method=post]:visible")).to_have_count(0)
        assert "hunter2" not in await page.content()

    assert [event.type for event in (await world.events())[head:]] == ["requested"]
