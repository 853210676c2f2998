import json

import pytest

from nodgate import Approver
from nodgate.config import load
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import Pairing
from support.world import ADMIN, GROUP, LEAD, STRANGER, write_config

BOTH = {"admin": ADMIN, "lead": LEAD}


async def test_pairing_through_a_running_service_takes_effect_at_once(telegram, start, at_terminal):
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    agents_shell = {"NODGATE_TOKEN": world.token("agent")}
    async with at_terminal(
        "approver", "add", "lead", "-c", world.config, env=agents_shell, thread=True
    ) as terminal:
        await terminal.link()
        terminal.send("y\n")  # Typed ahead, so it must not confirm whoever comes first.
        await terminal.press_start(STRANGER, "n")
        await terminal.press_start(LEAD)
        assert await terminal.wait() == 0
    await telegram.tap(await telegram.card(request.code, LEAD), "Approve")
    assert (await world.gate.wait(request)).approver == "lead"
    assert not [refusal for refusal in telegram.refusals if refusal[1] == 409]
    with pytest.raises(NodgateError, match="expired"):
        await world.operator.call("pairing", Pairing, id=terminal.code)


async def test_pairing_with_no_service_loses_no_answer_that_waits_at_telegram(telegram, start, at_terminal):
    world = await start(telegram=telegram)
    request = await world.gate.submit("deploy")
    card = await telegram.card(request.code)
    await world.stop()
    telegram.press(card, "Approve")
    async with at_terminal("approver", "add", "lead", "-c", world.config, thread=True) as terminal:
        await terminal.link()
        await terminal.press_start(LEAD)
        assert await terminal.wait() == 0
    await world.start()
    assert (await world.gate.wait(request)).approver == "admin"
    assert world.ctx.settings.approver_of("telegram", str(LEAD)) == "lead"


async def test_an_expired_link_pairs_nobody(telegram, start, at_terminal):
    world = await start(telegram=telegram)
    before = world.config.read_text()
    async with at_terminal("approver", "add", "lead", "-c", world.config, thread=True) as terminal:
        await terminal.link()
        await world.advance(601)
        telegram.say(LEAD, f"/start {terminal.code}")
        assert await terminal.wait() == 1
    assert "link has expired" in terminal.output and world.config.read_text() == before


async def test_a_group_and_its_topic_are_paired_and_removed(telegram, start, at_terminal, run_cli):
    world = await start(telegram=telegram)
    telegram.topics.add((GROUP, 7))
    async with at_terminal("approver", "add", "ops", "--group", "-c", world.config, thread=True) as terminal:
        await terminal.link()
        telegram.say(ADMIN, f"/start {terminal.code}")
        await terminal.expect("Send it in the group")
        await terminal.press_start(ADMIN, chat_id=GROUP, message_thread_id=7, is_topic_message=True)
        assert await terminal.wait() == 0
    assert "?startgroup=" in terminal.output
    assert list(world.ctx.settings.approvers) == ["admin"]
    assert (await telegram.card((await world.gate.submit("a")).code, GROUP)).topic == 7

    assert (await run_cli("approver", "remove", "--group", config=world.config)).status == 0
    assert (await telegram.card((await world.gate.submit("b")).code)).chat_id == ADMIN


async def test_a_removed_approver_can_no_longer_decide(telegram, start, run_cli):
    world = await start(telegram=telegram, approvers=BOTH)
    token = await world.approver_token("lead")
    await telegram.message("A token that decides as lead", LEAD)
    listed = json.loads((await run_cli("approver", "list", "--json", config=world.config)).out)
    assert [(person["name"], person["has_token"]) for person in listed] == [("admin", False), ("lead", True)]
    request = await world.gate.submit("deploy")
    card = await telegram.card(request.code, LEAD)

    async with Approver.connect(world.url, token) as lead:
        assert len(await lead.pending()) == 1
        assert (await run_cli("approver", "remove", "lead", config=world.config)).status == 0
        with pytest.raises(NodgateError, match="revoked"):
            await lead.approve(request)
    assert "not an approver" in await telegram.tap(card, "Approve")
    assert (await world.operator.get(request)).status == "pending"
    assert "lead" not in (await run_cli("approver", "list", config=world.config)).out


async def test_ids_need_no_terminal_and_no_service(telegram, run_cli, tmp_path):
    config = write_config(tmp_path, telegram=telegram)
    done = await run_cli("approver", "add", "lead", "--id", LEAD, "--chat-id", GROUP, config=config)
    assert "at its next start" in done.out and "nodgate doctor" in done.out
    settings = load.load(config)
    assert (settings.approver_of("telegram", str(LEAD)), settings.telegram.chat_id) == ("lead", GROUP)
    assert telegram.calls == []


async def test_the_last_approver_goes_only_if_another_channel_is_left(telegram, run_cli, tmp_path):
    config = write_config(tmp_path, '[notification]\nchannels = ["telegram"]', telegram=telegram)
    assert "the only one" in (await run_cli("approver", "remove", "admin", config=config)).err
    write_config(tmp_path, telegram=telegram)
    assert (await run_cli("approver", "remove", "admin", config=config)).status == 0
    assert load.load(config).notification.channels == ("cli",)
    assert (await run_cli("approver", "add", "admin", "--id", ADMIN, config=config)).status == 0
    assert load.load(config).notification.channels == ("telegram", "cli")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["add", "two words", "--id", 5], "one word"),
        (["add", "operator", "--id", 5], "With that change"),
        (["add", "twin", "--id", ADMIN], "same ID"),
        (["add", "lead", "--id", -5], "greater than 0"),
        (["add", "lead"], "--id"),
        (["add", "--topic-id", 5], "needs the chat_id"),
        (["remove", "admn"], 'did you mean "admin"'),
    ],
)
async def test_a_refusal_names_its_cause_and_changes_nothing(telegram, run_cli, tmp_path, arguments, told):
    config = write_config(tmp_path, telegram=telegram)
    before = config.read_text()
    done = await run_cli("approver", *arguments, config=config)
    assert done.status == 1 and told in done.err
    assert config.read_text() == before


async def test_a_change_that_the_service_does_not_get_is_never_called_applied(start, run_cli):
    world = await start(approvers=BOTH)
    other = world.config.with_name("other.toml")
    other.write_text(world.config.read_text())
    done = await run_cli("approver", "remove", "lead", config=other)
    assert done.status == 1 and "another config file" in done.err

    deaf = await start(approvers=BOTH, server={"listen": False})
    done = await run_cli("approver", "remove", "lead", config=deaf.config)
    assert done.status == 1 and "SIGHUP" in done.err


@pytest.mark.parametrize("command", [["approver", "add"], ["init", "--yes"]])
async def test_a_groups_id_without_its_minus_is_a_strangers(telegram, run_cli, tmp_path, command):
    config = write_config(tmp_path, telegram=telegram)
    done = await run_cli(*command, "--chat-id", -GROUP, config=config)
    assert done.status == 1 and "starts with a minus" in done.err
    assert load.load(config).telegram.chat_id is None
