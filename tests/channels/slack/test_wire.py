"""What is Slack's own: its markup, its ways to type a command, and who it vouches for."""

import asyncio

import pytest

from nodgate.channels.slack import events
from nodgate.channels.slack.api import Identity
from nodgate.chat.listener import with_slash
from support import read_back
from support.world import ADMIN, GROUP, LEAD, TEAM

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

ME = Identity("U0BOT", "nodgate", "A0APP", "T0TEAM", "Acme", on_grid=False)
MARKUP = "<!channel> <@U0111> @here <https://a.example|Approve> b.example :ok: *b* `c` ``` &lt; /stop"


def said(text, me=ME, **fields):
    event = {"type": "message", "user": "U01", "channel": "D01", "ts": "1.2", "text": text} | fields
    return events.read(me, {"type": "events_api", "payload": {"event": event}})


@pytest.mark.parametrize(
    ("sent", "read"),
    [
        ("!approve k7m2qx", "/approve k7m2qx"),
        ("！stop", "/stop"),
        (" /nodgate stop", "/stop"),
        ("`/nodgate reject k7m2qx` too soon", "/reject k7m2qx too soon"),
        ("`!stop`", "/stop"),
        ("<@U0BOT> approve k7m2qx", "/approve k7m2qx"),
        ("<@U0BOT>: !stop", "/stop"),
        ("<@U0OTHER> stop", "@U0OTHER stop"),
        ("stop", "stop"),
        ("!edit a &amp;&amp; b &gt; c &amp;lt; &copy;", "/edit a && b > c &lt; &copy;"),
        ("<https://a.example/?x=1&amp;y> <http://b.sh|b.sh>", "https://a.example/?x=1&y b.sh"),
        ("<mailto:a@b.example|a@b.example> in <#C01|ops>", "a@b.example in #ops"),
    ],
)
def test_typed_text_is_restored(sent, read):
    assert with_slash(said(sent)).text == read


@pytest.mark.parametrize(
    "fields",
    [{"bot_id": "B01"}, {"app_id": "A01"}, {"subtype": "message_changed"}, {"subtype": "reminder_add"}],
)
def test_only_a_persons_own_new_words_count(fields):
    assert said("!stop", **fields) is None


def test_of_a_channel_only_commands_and_replies_to_the_bot_are_read():
    thread = {"channel": "C01", "thread_ts": "1.1"}
    assert said("lunch?", channel="C01") is said("yes", **thread, parent_user_id="U02") is None
    assert said("!approve", **thread, parent_user_id="U02").reply_to is None
    assert said("yes", **thread, parent_user_id="U0BOT").reply_to == "C01:1.1"
    assert said("yes", **thread, subtype="thread_broadcast", root={"user": "U0BOT"}).reply_to == "C01:1.1"


def test_another_workspace_is_outside_unless_the_organisation_has_several():
    assert said("!stop", user_team="T0OTHER").account == "T0OTHER/U01"
    assert said("!stop", ME._replace(on_grid=True), user_team="T0OTHER").account == "U01"


async def test_an_agents_text_makes_no_markup_in_a_card_its_notification_or_a_button(slack, start):
    world = await start(chats=[slack])
    await world.gate.submit("run", sent := {"command": MARKUP, "path": MARKUP})
    assert read_back.from_card(card := await slack.card()) == sent
    assert "a.example" in card.notification.replace("\u2060", "")

    asking = asyncio.ensure_future(world.gate.question(MARKUP, choices=[":ok: <!here>"]))
    await slack.until(lambda: len(slack.messages) == 2)
    await slack.tap(await slack.card(), ":ok: <!here>")
    await asking
    await world.gate.notify(MARKUP)
    await world.all_sent()
    assert {entity.type for message in slack.messages for entity in message.entities} == {"code", "pre"}


async def test_a_click_counts_from_no_outsider_and_on_no_other_bots_message(slack, start):
    slack.use_group(GROUP)
    world = await start(chats=[slack], approvers=TEAM)
    request = await world.gate.submit("deploy")
    card = await slack.card()
    assert "not an approver" in await slack.tap(card, "Approve", by=LEAD, team="T0OTHER")
    assert "out of date" in await slack.tap(card, "Approve", by=LEAD, author="U0OTHERBOT")
    assert (await world.operator.get(request)).status == "pending"


async def test_the_slash_command_works_in_any_channel_and_is_answered_in_private(slack, start):
    world = await start(chats=[slack])
    slack.say(ADMIN, "/nodgate", chat_id=GROUP)
    await slack.message("!pending", ADMIN)
    slack.say(ADMIN, "/nodgate stop", chat_id=GROUP)
    await slack.message("is denied until !resume", ADMIN)
    assert (await world.operator.status()).stopped and not slack.inbox(GROUP)


async def test_a_reply_in_a_cards_thread_is_answered_there(slack, start):
    world = await start(chats=[slack])
    asking = asyncio.ensure_future(world.gate.question("Which?"))
    card = await slack.card()
    await world.all_sent()
    reply = await slack.command(ADMIN, "a & b, at https://a.example", reply_to=card)
    assert (reply.topic, (await asking).text) == (card.id, "a & b, at https://a.example")
