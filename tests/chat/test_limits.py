"""Whatever an agent sends, each message fits each platform, and the arguments read back whole."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nodgate.cards.renderer import Renderer
from nodgate.cards.text import join, plain
from nodgate.chat import layout
from nodgate.config.settings import Notification
from nodgate.core.breadth import MOST_PERMITS
from nodgate.core.notice import Notice
from nodgate.core.request import Detail
from nodgate.core.request_fields import Permit, Quorum, Vote
from nodgate.text import secrets
from support import read_back
from support.chats.fixtures import STAND_INS
from support.chats.memory import Message
from support.world import ADMIN

RENDERERS = [Renderer(Notification(language=language)) for language in ("en", "zh")]
COMMANDS = (
    "/approve@a_bot_with_the_longest_name_of_all k7m2qx",
    "/reject@a_bot_with_the_longest_name_of_all k7m2qx",
)

PLATFORMS = {name: kind() for name, kind in STAND_INS.items()}
each_platform = pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
renderers = st.sampled_from(RENDERERS)
texts = st.builds(
    str.__mul__,
    st.text("ab <&`*\n\t\u200b删🙂", min_size=1, max_size=9),
    st.sampled_from([1, 5, 25, 50, 250, 900]),
)
names = texts.map(lambda text: text[:256])
keys = st.sampled_from(["command", "path", "content", "url", "n"]) | names
arguments = st.dictionaries(keys, texts | st.integers(0, 9), max_size=2) | st.dictionaries(
    st.text("xyz", min_size=1, max_size=4), st.sampled_from(["a\nb", 1]), min_size=5, max_size=20
)


def request(**fields):
    usual = {
        "id": "1",
        "agent_id": "1",
        "agent": "builder",
        "tool": "run",
        "digest": "0" * 64,
        "code": "k7m2qx",
    }
    usual |= {"risk_level": "medium", "created_at": 0, "deadline_at": 300_000, "status": "pending"}
    return Detail(**usual | {"entry": "default_policy"} | fields)


@st.composite
def wordy_requests(draw):
    words, people = draw(texts), tuple(f"approver{n}" for n in range(draw(st.integers(1, 30))))
    fields = {
        **dict.fromkeys(("reason", "context_summary", "why", "does", "entry", "note", "outcome_note"), words),
        **dict.fromkeys(("tool", "agent", "session_id", "on_behalf_of"), draw(names)),
        "context": {words: words},
        "status": draw(st.sampled_from(["pending", "pending", "denied"])),
        "cause": "person",
        "quorums": (Quorum(words, people, chain=True),) * 3,
        "votes": (Vote("approver0", True, 0, ("approver0",) * 3),),
        "rejected_before": 1,
        "confidence": 0.9,
    }
    if draw(st.booleans()):
        scopes = draw(
            st.sampled_from([("effect", "prefix", "call"), ("effect", "call", "tool"), ("prefix",)])
        )
        permits = tuple(Permit("install", "", f"{words}{n}") for n in range(MOST_PERMITS))
        grants = {"subject": "s", "grant_scopes": scopes, "grant_prefix": (words,), "grant_permits": permits}
        return request(**fields, **grants, arguments=draw(arguments))
    choices = [draw(names)] * draw(st.sampled_from([0, 1, 5, 17, 20]))
    return request(**fields, kind="question", arguments={"text": draw(texts), "choices": choices})


@each_platform
@settings(max_examples=150)
@given(wordy_requests(), renderers, st.sampled_from(["", layout.MORE, f"{layout.CONFIRM}{'9' * 20}"]))
def test_any_card_or_question_fits_with_its_commands_and_choices(platform, detail, renderer, view):
    card = renderer.card(detail, 0)
    drawn = platform.draw(layout.card_message(platform.limits, renderer.t, card, view, COMMANDS))
    assert (set(COMMANDS) <= set(drawn.spans("code"))) == card.pending
    if card.pending and not view.startswith(layout.CONFIRM):
        assert sum(data.startswith("choose:") for data in drawn.buttons.values()) == len(card.choices)


@pytest.mark.parametrize("name", ["discord", "memory"])
@settings(max_examples=40)
@given(wordy_requests(), renderers, st.sampled_from(["", layout.MORE]))
def test_the_fullest_card_keeps_its_warning_and_outcome_and_offers_no_grant_without_terms(
    name, detail, renderer, view
):
    platform = PLATFORMS[name]
    fullest = {"kind": "call", "arguments": {"command": "ls " * 420 + "."}, "approves_on_timeout": True}
    card = renderer.card(replace(detail, **fullest | {"tool": "run"}), 0)
    drawn = platform.draw(layout.card_message(platform.limits, renderer.t, card, view, COMMANDS))
    assert "ls " * 420 + "." in drawn.spans("pre")
    assert plain(card.warnings if card.pending else card.status).split("\n")[0] in drawn.text
    if any(data.startswith("grant:") and ":deny:" not in data for data in drawn.buttons.values()):
        terms = plain(card.offer_terms if view else card.one_tap_terms)
        assert terms.replace("`", "‵") in drawn.text.replace("`", "‵")


@each_platform
def test_an_edit_of_a_thousand_characters_is_on_the_card_with_its_reason(platform):
    old, new = (
        "\n".join(f"    total_{n} = {how}(price * count, 2) + fee" for n in range(12)) for how in "fg"
    )
    sent = {"file_path": "/home/dev/shop/src/checkout/totals.py", "old_string": old, "new_string": new}
    detail = request(tool="Edit", arguments=sent, cwd="/home/dev/shop", reason="Fixing the rounding")
    card = RENDERERS[0].card(detail, 0)
    drawn = platform.draw(layout.card_message(platform.limits, RENDERERS[0].t, card, "", COMMANDS))
    assert len(old + new) > 950 and layout.fits(platform.limits, card.blocks)
    assert all(line in drawn.text for line in f"{old}\n{new}\nFixing the rounding".split("\n"))


@each_platform
@settings(max_examples=100)
@given(arguments.filter(lambda given: secrets.mask_value(given) == given))
def test_the_arguments_read_back_whole_from_the_card_or_its_document(platform, sent):
    renderer = RENDERERS[0]
    card = renderer.card(request(arguments=sent), 0)
    drawn = platform.draw(layout.card_message(platform.limits, renderer.t, card, "", COMMANDS))
    if layout.fits(platform.limits, card.blocks):
        assert read_back.from_card(drawn) == sent
    else:
        assert layout.document_name(card) in drawn.text
        assert read_back.from_document(Message(document=layout.document(card))) == sent


@each_platform
@settings(max_examples=40)
@given(names, arguments, renderers, st.booleans())
def test_a_full_list_fits_with_a_button_for_each_line(platform, tool, sent, renderer, batch):
    codes = [f"k7m2{n:02}" for n in range(layout.list_length(platform.limits))]
    lines = [renderer.line(request(tool=tool, arguments=sent, code=code)) for code in codes]
    drawn = platform.draw(layout.list_message(platform.limits, renderer.t, lines, batch=batch, beyond=1000))
    assert set(codes) <= set(drawn.buttons) and len(drawn.spans("code")) == len(codes)


@each_platform
@settings(max_examples=40)
@given(wordy_requests(), texts, renderers, st.integers(1, 10))
def test_any_notices_fit(platform, detail, text, renderer, count):
    for kind in ("message", "denied", "ran", "handed_over", "reminder"):
        notice = Notice(kind, {"agent": "builder", "text": text} if kind == "message" else {})
        worded = renderer.notice(notice, None if kind == "message" else detail, 0)
        assert platform.draw(layout.text_message(platform.limits, join("\n", [worded] * count))).text


async def test_a_long_call_comes_as_a_document_ahead_of_its_card(chat, start_chat):
    world = await start_chat()
    sent = {"command": "echo " + "x" * chat.limits.message_length}
    await world.gate.submit("run", sent)
    await world.all_sent()
    document, card = chat.messages
    assert read_back.from_document(document) == sent
    assert "Approved" in await chat.tap(card, "Approve")


async def test_the_last_of_twenty_choices_can_be_tapped(chat, start_chat):
    world = await start_chat()
    asking = asyncio.ensure_future(world.gate.question("Which?", choices=[f"choice {n}" for n in range(20)]))
    await chat.tap(await chat.card(), "choice 19")
    assert (await asking).text == "choice 19"


async def test_an_edit_is_previewed_and_confirmed(chat, start_chat):
    world = await start_chat()
    request = await world.gate.submit("run", {"command": "ls /"}, accept_edits=True)
    await world.all_sent()
    preview = await chat.command(ADMIN, f"/edit {request.code} ls /tmp")
    assert preview.spans("pre")[0].endswith("-│ ls /\n+│ ls /tmp")
    await chat.tap(preview, "✅")
    assert (await world.gate.wait(request)).arguments == {"command": "ls /tmp"}


async def test_each_grant_that_is_listed_can_be_revoked(chat, start_chat):
    world = await start_chat()
    agent = await world.agent("a" * 32)
    for n in range(21):
        await world.operator.grant(
            await agent.submit(f"{n}{'t' * 100}", session_id="s"), scope="tool", duration="59m"
        )
    await world.all_sent()
    listing = await chat.command(ADMIN, "/grants")
    listed = [data.removeprefix("revoke:") for data in listing.buttons.values()]
    assert all(grant in listing.text for grant in listed)
    assert listing.text.endswith(f"and {21 - len(listed)} more.")
    await chat.tap(listing, listed[-1])
    assert len(await world.operator.grants()) == 20
