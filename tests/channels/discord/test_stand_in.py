"""The stand-in, as discord.py sees it."""

import asyncio
import io

import pytest
from yarl import URL

from support.world import ADMIN

pytestmark = pytest.mark.platforms


async def test_another_client_sends_hears_and_is_refused_alike(discord, monkeypatch):
    dpy = pytest.importorskip("discord")
    monkeypatch.setattr(dpy.http.Route, "BASE", discord.table()["api_url"])
    monkeypatch.setattr(dpy.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", URL(discord.gateway_url))
    async with dpy.Client(intents=dpy.Intents(dm_messages=True), guild_ready_timeout=0) as client:
        await client.login(discord.token)
        running = asyncio.create_task(client.connect(reconnect=False))
        await discord.until(lambda: discord.listening)
        chat = await client.create_dm(dpy.Object(discord.id(ADMIN)))
        view = dpy.ui.View().add_item(dpy.ui.Button(label="Go", custom_id="go"))
        sent = await chat.send("`one`", view=view, file=dpy.File(io.BytesIO(b"whole"), "a.txt"))
        await sent.edit(content="`two`")
        [card] = discord.messages
        assert (card.spans("code"), card.buttons, card.document) == (["two"], {"Go": "go"}, b"whole")

        discord.say(ADMIN, "hello", reply_to=card)
        heard = await client.wait_for("message", check=lambda message: not message.author.bot)
        assert (heard.content, heard.reference.message_id) == ("hello", sent.id)
        assert [m.content async for m in chat.history(after=sent)] == ["hello"]

        pressed = discord.press(card, "Go")
        click = await client.wait_for("interaction")
        await click.response.send_message("done", ephemeral=True)
        assert (str(click.user.id), discord.answers[pressed]) == (discord.id(ADMIN), "done")

        with pytest.raises(dpy.HTTPException) as refusal:
            await chat.send("x" * 2001)
        assert refusal.value.code == 50035
        discord.fail("send", "rate_limit")
        assert (await chat.send("again")).content == "again"
    await running
