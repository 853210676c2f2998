"""A card that takes long to make holds up no other."""

import threading

import pytest

from nodgate.cards.renderer import Renderer
from nodgate.delivery import large_cards
from support.world import until

TABLE = {"rows": list(range(3000))}


@pytest.fixture
def slow(monkeypatch):
    """Making the table's card lasts until `slow` is set. `slow.made` has the status of each one begun."""
    go_on, real = threading.Event(), Renderer.card
    go_on.made = []

    def card(self, request, now):
        if request.tool == "load":
            go_on.made.append(request.status)
            assert go_on.wait(20)
        return real(self, request, now)

    monkeypatch.setattr(large_cards, "LARGE_BYTES", 1000)
    monkeypatch.setattr(Renderer, "card", card)
    yield go_on
    go_on.set()


async def test_another_card_goes_first_and_the_large_one_is_made_once(chat, start_chat, slow):
    world = await start_chat()
    table = await world.gate.submit("load", TABLE)
    await until(lambda: slow.made)
    await chat.card((await world.gate.submit("wipe")).code)
    assert len(chat.messages) == 1
    slow.set()
    await world.all_sent()
    _, document, card = chat.messages
    assert document.document and table.code in card.text and slow.made == ["pending"]
    assert "Approved" in await chat.tap(card, "Approve")
    await world.all_sent()
    assert slow.made == ["pending", "approved"]


async def test_a_request_that_ends_meanwhile_is_not_offered(chat, start_chat, slow):
    world = await start_chat()
    table = await world.gate.submit("load", TABLE)
    await until(lambda: slow.made)
    await world.gate.cancel(table)
    slow.set()
    await world.all_sent()
    assert not chat.messages
