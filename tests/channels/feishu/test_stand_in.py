"""The stand-in, as Feishu's own library finds it."""

import asyncio
import importlib.util
import json
import sys
from functools import partial
from pathlib import Path

import pytest

from nodgate.cards.text import Text
from nodgate.channels.feishu import markup
from nodgate.channels.feishu.buttons import Signer
from nodgate.chat.platform import Button, Message
from support.world import ADMIN, until

pytestmark = pytest.mark.platforms


@pytest.mark.skipif(not importlib.util.find_spec("lark_oapi"), reason="Needs the `chat-clients` group.")
async def test_lark_oapi_registers_sends_edits_uploads_and_listens(feishu):
    person, sign = feishu.id(ADMIN), partial(Signer("secret").value, "chat")
    cards = [markup.card(Message([Text(text)], [[Button("Go", "go")]]), sign) for text in ("old", "新")]
    program = Path(__file__).with_name("lark_client.py")
    client = await asyncio.create_subprocess_exec(
        sys.executable, program, feishu.url, person, *cards, stdout=asyncio.subprocess.PIPE
    )

    async def told():
        return json.loads(await client.stdout.readline())

    try:
        feishu.scan((await told())["link"], ADMIN)
        assert await told() == {"creator": person}
        card, file = feishu.messages
        assert (card.text, file.document) == ("新", program.read_bytes())

        feishu.click_frame_type = "event"  # It drops the other type.
        assert await feishu.tap(card, "Go") == "收到"
        assert await told() == {"value": card.values["go"], "by": person, "on": card.id}
        feishu.say(ADMIN, text := "很长" * 500)
        assert await told() == {"content": {"text": text}, "by": person}
        await until(lambda: not feishu.updates)
    finally:
        client.kill()
        await client.communicate()
