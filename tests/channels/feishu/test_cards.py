"""What Feishu shows of a message, and what we read from its payloads."""

import json

import pytest
from pydantic import ValidationError

from nodgate.cards import escape
from nodgate.cards.arguments import Block
from nodgate.cards.text import Text, code
from nodgate.channels.feishu import events, frames
from nodgate.channels.feishu.buttons import Signer
from nodgate.channels.feishu.platform import LIMITS
from nodgate.chat.listener import with_slash
from nodgate.chat.platform import Button, Message
from nodgate.config.platforms import Person
from nodgate.config.platforms.feishu import Feishu
from support import read_back
from support.chats.feishu import FakeFeishu

pytestmark = pytest.mark.platforms

MARKUP = [
    "<at id=all></at>",
    '<AT user_id="ou_1">x</AT>',
    "<person id='ou_1'></person> <font color='red'>x</font> <link url='https://a.example'>x</link>",
    "[x](https://a.example) ![x](img_v2_1) https://a.example",
    ":OK: [OK] &#60; &lt; \\* **x** ~~x~~ $x$",
    "`x` <at id=all></at> `",
    "```\n<at id=all></at>\n```\n# x\n---\n| a |\n|---|",
]


@pytest.mark.parametrize("text", MARKUP)
def test_an_agents_text_makes_no_markup_and_reads_back(text):
    shown = escape.visible(text)
    parts = [Text(f"Says: {code(shown)}"), Block(Text(), "command", shown)]
    card = FakeFeishu().draw(Message(parts, [[Button(f"1. {escape.line(text, 40)}", "choose:a:0")]]))
    assert {entity.type for entity in card.entities} <= {"code", "pre"}
    assert read_back.unescape(card.spans("code", "pre")) == [text, text]
    assert not set("<[\n") & set(card.summary) and not card.can_forward


@pytest.mark.parametrize("words", ["a_b_c *d* :OK: <b> $1", "1. a\n12) b\n- c\n    d", "# a & b\\"])
def test_our_own_words_come_out_as_they_are(words):
    card = FakeFeishu().draw(Message([Text(words)]))
    assert (card.text, card.entities) == (words, [])


@pytest.mark.parametrize("costly", ['"', "\\", "🙂", "<at", "删"])
def test_the_costliest_card_fits_in_30_kb(costly):
    text = (costly * LIMITS.message_length)[: LIMITS.message_length]
    choices = [Button(f"{n}. " + "🙂" * 40, f"choose:k7m2qx:{n}") for n in range(23)]
    rows = [choices[start : start + 2] for start in range(0, 20, 2)] + [choices[20:]]
    assert len(FakeFeishu().draw(Message([Block(Text(), "text", text)], rows)).buttons) == 23


def mention(number, open_id, name):
    return {"key": f"@_user_{number}", "id": {"open_id": open_id}, "name": name}


def said(kind, content, *mentions, sender_type="user"):
    message = {"message_id": "om_1", "create_time": "1609073151345", "chat_id": "oc_1", "chat_type": "group"}
    message |= {"message_type": kind, "content": json.dumps(content), "mentions": mentions}
    event = {"sender": {"sender_id": {"open_id": "ou_1"}, "sender_type": sender_type}, "message": message}
    payload = json.dumps({"header": {"event_type": events.MESSAGE}, "event": event}).encode()
    return events.read(
        payload, {"open_id": "ou_b", "app_id": "cli_b", "app_name": "Gate Bot"}, Signer("secret")
    )


BOT, OTHER = mention(1, "ou_b", "Gate Bot"), mention(10, "ou_2", "Ops")


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("@_user_1 /approve k7m2qx", "/approve k7m2qx"),
        ("/approve k7m2qx @_user_1", "/approve k7m2qx"),
        ("@_user_1 @Gate Bot /approve k7m2qx", "/approve k7m2qx"),
        ("@_user_1 ！reject ask @_user_10", "/reject ask @Ops"),
        ("/edit curl [https://a.example/x](https://a.example/x)", "/edit curl https://a.example/x"),
        ("/edit ping [a.example](http://a.example) [b@a.example](mailto:b@a.example)", None),
        ("/reject see [this](https://a.example)", "/reject see [this](https://a.example)"),
    ],
)
def test_what_was_typed(typed, read):
    event = said("text", {"text": typed}, BOT, OTHER)
    assert with_slash(event).text == (read or "/edit ping a.example b@a.example")
    assert (event.addressed, event.sent_at) == (True, 1609073151.345)


def test_formatted_text_is_read_without_its_format():
    first = [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " /edit", "style": ["bold"]}]
    lines = [first, [{"tag": "code_block", "language": "BASH", "text": "ls\npwd"}]]
    assert said("post", {"title": "", "content": lines}, BOT).text == "/edit\nls\npwd"


def test_what_is_not_a_persons_own_words_to_this_bot_is_ignored():
    assert said("text", {"text": "@_user_10 /stop"}, OTHER) is None
    assert said("text", {"text": "@_user_1 /stop"}, BOT, sender_type="bot") is None
    assert said("merge_forward", {"content": "/stop"}) is None
    assert said("image", {"image_key": "img_1"}) is None


def test_a_ping_has_the_bytes_that_feishus_own_library_sends():
    assert frames.ping(7).hex() == "08001000180720002a0c0a0474797065120470696e67"


def test_an_acknowledgement_keeps_the_fields_that_we_do_not_know():
    log_id_new = b"\x4a\x03abc"
    assert log_id_new in frames.acknowledgement(frames.Frame.FromString(frames.ping(7) + log_id_new), 0)


def test_ids_are_found_in_what_people_paste():
    table = Feishu(app_id="https://open.feishu.cn/app/cli_a1b2/baseinfo", chat_id=" Chat ID: oc_a055\n")
    assert (table.app_id, table.chat_id) == ("cli_a1b2", "oc_a055")


@pytest.mark.parametrize(
    ("table", "key", "value", "cause"),
    [
        (Person, "feishu_id", "on_8ed6aa", "Open ID"),
        (Person, "feishu_id", "me@a.example", "Open ID"),
        (Person, "feishu_id", "ou_1 ou_2", "Open ID"),
        (Person, "feishu_id", 111, "Open ID"),
        (Feishu, "chat_id", "ou_1", "group's ID"),
        (Feishu, "app_id", "dskLLdkasdjlasdKK", "App ID"),
    ],
)
def test_another_kind_of_id_is_refused(table, key, value, cause):
    with pytest.raises(ValidationError, match=cause):
        table(**{key: value})


@pytest.mark.parametrize(
    ("secret", "cause"),
    [("cli_a1b2", "holds the App ID"), ("********", "not hold an App Secret"), ("abc", "feishu.app_id")],
)
def test_a_secret_that_cannot_work_is_refused(monkeypatch, secret, cause):
    monkeypatch.setenv("NODGATE_FEISHU_APP_SECRET", secret)
    with pytest.raises(ValueError, match=cause):
        Feishu().tokens()
