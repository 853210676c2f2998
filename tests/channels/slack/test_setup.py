"""`init`, `approver add` and `doctor` on Slack, and its IDs and tokens."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from nodgate.config import load
from nodgate.config.platforms import Person
from nodgate.config.platforms.slack import Slack
from support.chats.slack_api import METHODS
from support.processes import NODGATE
from support.pty_process import spawn
from support.world import ADMIN, GROUP, LEAD, write_config

pytestmark = [pytest.mark.platforms, pytest.mark.sqlite_only]

NO_QUESTIONS = "--preset", "none", "--no-hooks", "--no-service"


def init(slack, *more):
    return "init", "--channel", "slack", "--api-url", slack.table()["api_url"], *NO_QUESTIONS, *more


async def pair(slack, terminal, who, **how):
    await terminal.expect("/nodgate start ")
    slack.say(who, "/nodgate start " + (await terminal.expect("\n")).strip(), **how)
    shown = await terminal.expect("[y/N]")
    terminal.send("y\n")
    return shown


async def test_from_the_manifest_link_to_the_test_click(slack, config):
    async with spawn([NODGATE, *init(slack, "--language", "en", "--listen", "127.0.0.1:0")]) as terminal:
        link = re.search(r"https://api\.slack\.com/apps\S+", await terminal.expect("paste it):"))[0]
        manifest = json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])
        slack.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        assert slack.scopes >= {scope for scope, _, _ in METHODS.values() if scope}
        assert (
            manifest["settings"]["socket_mode_enabled"]
            and manifest["settings"]["interactivity"]["is_enabled"]
        )

        for pasted, answer in [
            ("xoxp-1-a-persons-token", "neither of Slack's two tokens"),
            ("xoxb-1-revoked", "App-Level Tokens"),
            (f"Token: {slack.app_token} ", "does not accept the bot's token (invalid_auth)"),
        ]:
            terminal.send(pasted + "\n")
            assert answer in await terminal.expect("paste it):")
        terminal.send(slack.token + "\n")
        await terminal.expect("Connected to @nodgate (Acme)")
        assert "Slack ID U0111 sent the code, under the name: user.111" in await pair(slack, terminal, ADMIN)
        await slack.tap(await slack.card(), "Approve")
        await terminal.expect("It all works")
        assert await terminal.wait() == 0
    assert slack.token not in terminal.output and slack.app_token not in terminal.output
    settings = load.load(config)
    assert settings.accounts("slack") == {"admin": "U0111"} and list(settings.platforms_in_use) == ["slack"]
    assert settings.slack.tokens() == {"token_file": slack.token, "app_token_file": slack.app_token}


async def test_without_a_terminal_it_takes_both_tokens_from_the_environment(slack, run_cli, monkeypatch):
    command = init(slack, "--listen", "127.0.0.1:0", "--approver", "admin=<@U0111>")
    monkeypatch.setenv("NODGATE_SLACK_BOT_TOKEN", slack.token)
    refused = await run_cli(*command)
    assert refused.status and "NODGATE_SLACK_APP_TOKEN" in refused.err and "manifest_json=" in refused.err
    monkeypatch.setenv("NODGATE_SLACK_APP_TOKEN", slack.app_token)
    assert (await run_cli(*command)).status == 0
    await slack.message("test_card", ADMIN)


async def test_a_person_and_a_channel_pair_through_the_running_service(slack, start):
    world = await start(chats=[slack])
    for arguments, how in ((["lead"], {}), (["--group"], {"chat_id": GROUP})):
        async with spawn([NODGATE, "approver", "add", *arguments, "-c", str(world.config)]) as terminal:
            shown = await pair(slack, terminal, LEAD, **how)
            assert await terminal.wait() == 0
    assert "C0100123, called: ops" in shown
    await world.gate.submit("deploy")
    assert "Approved by lead" in await slack.tap(await slack.card(chat_id=GROUP), "Approve", by=LEAD)


@pytest.mark.parametrize(
    ("harm", "remedy"),
    [
        (lambda slack: None, None),
        (lambda slack: setattr(slack, "token", "xoxb-new"), "Install the app again"),
        (lambda slack: setattr(slack, "app_token", "xapp-new"), "connections:write"),
        (lambda slack: setattr(slack, "app_id", "A0OTHER"), "different Slack apps"),
        (lambda slack: slack.scopes.remove("files:write"), "lacks these bot scopes: files:write"),
        (lambda slack: slack.block(GROUP), "(not_in_channel). Type /invite @nodgate"),
        (lambda slack: setattr(slack, "rivals", 1), "Another program is connected"),
        (lambda slack: setattr(slack, "socket_mode", False), "Socket Mode is off"),
        (lambda slack: setattr(slack, "down", True), "cannot be reached"),
    ],
)
async def test_doctor_gives_the_remedy(slack, tmp_path, run_cli, harm, remedy):
    slack.use_group(GROUP)
    config = write_config(tmp_path, chats=[slack])
    for path in tmp_path.iterdir():
        path.chmod(0o600)
    harm(slack)
    done = await run_cli("doctor", "--probe", "--json", config=config)
    faults = [finding["detail"] for finding in json.loads(done.out) if finding["result"] == "fault"]
    assert [remedy in fault for fault in faults] == [True] * bool(remedy), faults
    assert not slack.messages


async def test_doctor_says_where_clicks_are_switched_on(slack, start, cli):
    world = await start(chats=[slack])
    await world.channel_is(slack, "up")
    assert "turn on Interactivity at https://api.slack.com/apps/A" in (await cli(world, "doctor")).out


async def test_doctor_asks_a_running_service_and_opens_no_socket(slack, start, cli):
    slack.rivals = 1
    slack.block(ADMIN)
    world = await start(chats=[slack])
    await world.channel_is(slack, "conflict")
    told = (await cli(world, "doctor", "--probe", "--json")).out
    assert "Another program is connected" in told and "No card can reach admin (user_disabled)" in told
    assert len(slack.tickets) == 1


@pytest.mark.parametrize(
    "pasted",
    [
        "U012AB3CD",
        " @U012AB3CD ",
        "<@U012AB3CD>",
        "<@U012AB3CD|ann>",
        "https://acme.slack.com/team/U012AB3CD",
    ],
)
def test_a_member_id_is_taken_as_people_paste_it(pasted):
    assert Person(slack_id=pasted).slack_id == "U012AB3CD"


@pytest.mark.parametrize(
    "pasted",
    [
        "C012AB3CD",
        "<#C012AB3CD|ops>",
        "https://acme.slack.com/archives/C012AB3CD/p1700000000000100?thread_ts=1",
        "https://app.slack.com/client/T0TEAM/C012AB3CD",
    ],
)
def test_a_channel_is_taken_as_people_paste_it(pasted):
    assert Slack(channel_id=pasted).channel_id == "C012AB3CD"


@pytest.mark.parametrize("wrong", ["@ann", "WENDY", "#ops", "D012AB3CD", "a@b.example", "", 12345])
def test_a_name_or_another_kind_of_id_is_refused(wrong):
    with pytest.raises(ValueError, match="Copy member ID"):
        Person(slack_id=wrong)
    with pytest.raises(ValueError, match="Copy link"):
        Slack(channel_id=wrong)


@pytest.mark.parametrize(
    "wrong", ["xapp-1-A0-1-secret", "xoxp-1-secret", "xoxe.xoxb-1-secret", "xoxb-1 secret"]
)
def test_a_token_of_the_wrong_kind_is_refused_and_not_quoted(monkeypatch, wrong):
    monkeypatch.setenv("NODGATE_SLACK_BOT_TOKEN", wrong)
    with pytest.raises(ValueError, match="starts with xoxb-") as refusal:
        Slack().tokens()
    assert "secret" not in str(refusal.value)
