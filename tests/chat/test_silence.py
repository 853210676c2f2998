"""Approval on timeout, on every platform."""

import asyncio
import json

import pytest

from nodgate.chat import receiver
from nodgate.core.actor import OPERATOR
from support.world import ADMIN, LEAD, until


class TestSilenceApproves:
    POLICY = (
        'on_timeout = "approve"\n[tools.risky]\nrisk_level = "high"\n[chains.signed]\napprovers = ["admin"]'
    )

    @pytest.fixture
    async def world(self, chat, start_chat):
        world = await start_chat(self.POLICY)
        await world.channel_is(chat, "up")
        return world

    async def shown(self, world, chat, tool="tidy"):
        request = await world.gate.submit(tool)
        card = await chat.card(request.code)
        await world.all_sent()
        return request, card

    async def ending(self, world, request, seconds=300):
        await world.advance(seconds)
        decision = await world.gate.wait(request)
        return decision.status, decision.cause

    async def test_when_the_card_said_so_and_the_channel_was_up(self, chat, world):
        request, card = await self.shown(world, chat)
        assert "This RUNS if nobody answers" in card.text
        assert await self.ending(world, request) == ("approved", "timeout")

    @pytest.mark.parametrize("tool", ["risky", "signed"])
    async def test_never_for_high_risk_or_a_chain(self, chat, world, tool):
        request, card = await self.shown(world, chat, tool)
        assert "RUNS" not in card.text
        assert await self.ending(world, request) == ("expired", "timeout")

    async def test_not_if_the_card_never_came(self, chat, world):
        chat.fail("send", "drop", times=100)
        assert await self.ending(world, await world.gate.submit("tidy")) == ("expired", "timeout")

    async def test_not_if_the_card_came_late(self, chat, world):
        chat.fail("send", "drop", times=100)
        request = await world.gate.submit("tidy")
        await world.advance(200)
        chat.mend()
        await chat.card()
        assert await self.ending(world, request, 100) == ("expired", "timeout")

    @pytest.mark.parametrize("gap", ["outage", "garbled", "restart", "pause", "sleep"])
    async def test_not_after_a_gap(self, chat, world, gap):
        request, _ = await self.shown(world, chat)
        await world.advance(1)
        if gap == "outage":
            chat.fail("listen", "drop", times=100)
            await world.channel_is(chat, "down")
            chat.mend()
        elif gap == "garbled":
            chat.garble()
            await chat.drained()
        elif gap == "restart":
            await world.restart()
        elif gap == "pause":
            await world.operator.pause()
        await world.channel_is(chat, "up")
        assert await self.ending(world, request, 3600 if gap == "sleep" else 299) == ("expired", "timeout")

    async def test_not_if_whoever_saw_it_can_no_longer_answer(self, chat, world):
        request, _ = await self.shown(world, chat)
        await world.advance(10)
        world.config.write_text(
            world.config.read_text().replace(*(f"_id = {json.dumps(chat.id(who))}" for who in (ADMIN, LEAD)))
        )
        await world.service.reload(OPERATOR)
        assert await self.ending(world, request, 290) == ("expired", "timeout")

    async def test_a_rejection_behind_a_hung_poll_still_wins(self, chat, world):
        request, card = await self.shown(world, chat)
        chat.fail("listen", "hang")
        await until(lambda: chat.hanging)
        chat.press(card, "Reject")
        assert await self.ending(world, request) == ("denied", "person")

    async def test_not_if_the_platform_does_not_answer_at_the_deadline(self, chat, world, monkeypatch):
        monkeypatch.setattr(receiver, "CATCH_UP_SECONDS", 0.1)
        request, _ = await self.shown(world, chat)
        chat.fail("listen", "hang", times=5)
        await until(lambda: chat.hanging)
        assert await self.ending(world, request) == ("expired", "timeout")


async def test_silence_never_approves_where_nobody_is_shown_a_card(start):
    world = await start('on_timeout = "approve"')
    asking = asyncio.create_task(world.gate.request("tidy"))
    await world.pending()
    await world.advance(300)
    assert (await asking).status == "expired"
