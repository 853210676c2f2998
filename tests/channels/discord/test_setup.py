"""`init`, `approver add` and `doctor`. Every run is given the stand-in's address."""

import pytest
from pydantic import TypeAdapter, ValidationError

from nodgate.config import load
from nodgate.config.platforms.discord import Account, Channel, Discord
from support.chats import discord_objects as objects
from support.chats.discord import ATTACH, BOT, BOT_ROLE, HISTORY, SEND, SEND_IN_THREADS
from support.chats.discord_objects import SERVER
from support.world import ADMIN, GROUP, LEAD, write_config

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

ID = "80351110224678912"
LINK = f"https://discord.com/oauth2/authorize?client_id={BOT}&scope=bot+applications.commands&permissions=274878008320"


def init(discord, *flags):
    return (
        "init",
        "--channel",
        "discord",
        "--api-url",
        discord.table()["api_url"],
        "--preset",
        "none",
        "--no-hooks",
        "--no-service",
        *flags,
    )


@pytest.mark.parametrize(
    ("kind", "pasted"),
    [
        *(
            (Account, text)
            for text in (ID, int(ID), f" <@{ID}> ", f"<@!{ID}>", f"https://discord.com/users/{ID}")
        ),
        (Channel, f"<#{ID}>"),
        (Channel, f"https://discord.com/channels/{SERVER}/{ID}"),
        (Channel, f"https://ptb.discordapp.com/channels/{SERVER}/{ID}/{BOT}"),
    ],
)
def test_ids_are_taken_as_people_paste_them(kind, pasted):
    assert TypeAdapter(kind).validate_python(pasted) == ID


@pytest.mark.parametrize("pasted", ["@name", "name#1234", 111, True, 8e16, f"<@&{ID}>", f"<#{ID}>", f"0{ID}"])
def test_anything_else_is_refused_with_the_way_to_find_the_id(pasted):
    with pytest.raises(ValidationError, match="Copy User ID"):
        TypeAdapter(Account).validate_python(pasted)


@pytest.mark.parametrize("token", ["ab" * 32, BOT, "12345:AbC", "x" * 24 + ".y.z", "令牌.a.b"])
def test_what_is_no_token_is_named_and_not_quoted(token):
    with pytest.raises(ValueError, match="FILE does not hold a bot's token") as refusal:
        Discord().check_token("token_file", token, "FILE")
    assert token not in str(refusal.value)


async def test_from_a_token_to_the_test_click(discord, at_terminal, config):
    discord.in_server = False
    flags = "--language", "en", "--listen", "127.0.0.1:0"
    async with at_terminal(*init(discord, *flags)) as terminal:
        for question, typed in (
            ("New Application", "ab" * 32),
            ("nor the client secret", objects.token_of(BOT, "wrong1")),
            ("does not accept", f"Bot {discord.token}"),
        ):
            await terminal.expect(question)
            await terminal.expect("Bot token")
            terminal.send(typed + "\n")
        await terminal.expect("Waiting")
        discord.in_server = True
        await terminal.expect(f"{discord.id(ADMIN)} made this bot")
        terminal.send("\n")
        await discord.tap(await discord.card(chat_id=ADMIN), "Approve")
        await terminal.expect("admin answered the card")
        assert await terminal.wait() == 0
    settings = load.load(config)
    assert LINK in terminal.output and discord.token not in terminal.output + config.read_text()
    assert settings.accounts("discord") == {"admin": discord.id(ADMIN)}
    assert settings.discord.tokens() == {"token_file": discord.token}


async def test_without_a_terminal_the_teams_owner_approves_once_the_bot_has_a_server(
    discord, run_cli, config
):
    discord.in_server, discord.owned_by_team = False, True
    command = init(discord, "--token", discord.token, "--listen", "127.0.0.1:0")
    assert LINK in (await run_cli(*command)).err and not config.exists()
    discord.in_server = True
    assert (await run_cli(*command)).status == 0
    assert load.load(config).accounts("discord") == {"admin": discord.id(ADMIN)}


@pytest.mark.parametrize("group", [None, GROUP])
async def test_pairing(discord, at_terminal, config, group):
    write_config(config.parent, chats=[discord])
    async with at_terminal(
        "approver", "add", "--group" if group else "lead", "--channel", "discord"
    ) as terminal:
        await terminal.expect("Waiting")
        [command] = [line.split(":  ")[1].strip() for line in terminal.output.split("\n") if "!start" in line]
        discord.say(LEAD, command, chat_id=group)
        await terminal.expect("[y/N]")
        terminal.send("y\n")
        assert await terminal.wait() == 0
    settings = load.load(config)
    paired = settings.discord.channel_id if group else settings.approvers["lead"].discord_id
    assert paired == discord.id(group or LEAD)


def rule(subject, allow=0, deny=0):
    return {"id": subject, "type": int(subject == BOT), "allow": str(allow), "deny": str(deny)}


@pytest.mark.parametrize(
    ("where", "state", "told"),
    [
        ((), {}, "Cards reach admin"),
        ((), {"token": "other"}, "Reset Token"),
        ((), {"down": True}, "Discord cannot be reached"),
        ((), {"outsiders": {"300000000000000111"}}, "shares no server"),
        ((), {"endpoint": "https://hooks.example/s3cret"}, "clicks to hooks.example. "),
        ((GROUP,), {"in_server": False}, "cannot see the channel"),
        (
            (GROUP,),
            {"rules": [rule(SERVER, deny=HISTORY | ATTACH)]},
            "lacks: Attach Files, Read Message History.",
        ),
        ((GROUP,), {"rules": [rule(SERVER, deny=SEND), rule(BOT_ROLE, allow=SEND)]}, "Cards reach the group"),
        ((GROUP,), {"rules": [rule(BOT, deny=SEND), rule(BOT_ROLE, allow=SEND)]}, "lacks: Send Messages."),
        (
            (GROUP, 7),
            {"rules": [rule(SERVER, deny=SEND | SEND_IN_THREADS)]},
            "lacks: Send Messages in Threads.",
        ),
    ],
)
async def test_doctor_gives_the_remedy(discord, run_cli, config, where, state, told):
    if where:
        discord.use_group(*where)
    write_config(config.parent, chats=[discord])
    vars(discord).update(state)
    assert told in " ".join((await run_cli("doctor")).out.split())
    assert not discord.messages


async def test_doctor_knows_of_a_second_installation(discord, connected, cli):
    world = await connected()
    await world.gate.submit("tidy")
    discord.rival = True
    discord.press(await discord.card(), "More")
    await world.channel_is(discord, "conflict")
    assert "Another program answers this bot's clicks" in " ".join((await cli(world, "doctor")).out.split())
