import asyncio
import errno
import json
import shutil
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
import trustme

from nodgate import hook
from nodgate.config import locate
from nodgate.hook import connection
from support.hooks import HOOK, MODES, allowed, assert_failed_safely, event, fire, reason
from support.processes import free_port, process, run

pytestmark = pytest.mark.sqlite_only
each_mode = pytest.mark.parametrize(("host", "mode"), MODES)
ALLOW_ALL = 'default_policy = "auto_approve"'


def at(port, token="nodgate_x"):
    return {"NODGATE_URL": f"http://127.0.0.1:{port}", "NODGATE_TOKEN": token}


@asynccontextmanager
async def answering(reply):
    """Something else on the service's port. Yields the variables that lead to it, and what it was sent."""
    heard = []

    async def serve(reader, writer):
        heard.append(await reader.read(65536))
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield at(server.sockets[0].getsockname()[1]), heard


@each_mode
async def test_service_down(host, mode):
    answer = await fire(None, host, event(host, mode), "--wait", 0.3, env=at(free_port()))
    assert_failed_safely(host, mode, answer, "nodgate serve")


@each_mode
async def test_bad_token(start, host, mode):
    world = await start(ALLOW_ALL)
    for token, cause in [
        ("nodgate_wrong", "wrong or revoked"),
        (await world.approver_token("admin"), "takes the token of an agent"),
        ("a\r\nHost: b", "Copy it again"),
    ]:
        answer = await fire(world, host, event(host, mode), env={"NODGATE_TOKEN": token})
        assert_failed_safely(host, mode, answer, cause)


@each_mode
async def test_garbage(start, host, mode):
    world, whole = await start(ALLOW_ALL), json.dumps(event(host, mode)).encode()
    for garbage in [
        b"",
        b"\xff\x00not json",
        b"[]",
        b"[" * 100_000,
        whole[:-9],
        whole.replace(b'"make deploy"', b'"ls", "command": "make deploy"'),
        whole.replace(b"deploy", b"\\ud800"),
        event(host, mode) | {"tool_input": "make deploy"},
        event(host, mode) | {"hook_event_name": ["Stop"]},
        event(host, mode, arguments={"command": "x" * 5_000_000}),
    ]:
        answer = await fire(world, host, garbage, *["--forward"] * (mode == "forward"))
        assert_failed_safely(host, mode, answer, "could not check it")
    assert await world.operator.history() == []


async def test_with_nothing_set_up_a_call_is_blocked_whatever_its_arguments_say():
    sent = event("claude", "enforce", "mcp__a__b", {"hook_event_name": "PostToolUse"})
    for options in ([], ["--forward"]):
        assert "no token" in reason("claude", "enforce", await fire(None, "claude", sent, *options))


async def test_the_wrong_dialect_still_blocks(start):
    world = await start(ALLOW_ALL)
    assert "Claude Code" in reason(
        "gemini", "enforce", await fire(world, "claude", event("gemini", "enforce"))
    )


@pytest.mark.parametrize("arguments", [[], ["cursor"], ["claude", "--wait"], ["claude", "--wait", "nan"]])
async def test_a_wrong_command_line_blocks(arguments):
    done = await run(HOOK, *arguments)
    assert (done.status, done.out, done.err) == (2, "", hook.USAGE + "\n")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\n", "is not nodgate"),
        (b"HTTP/1.0 302 Found\r\nLocation: /login\r\n\r\n<html>", "is not nodgate"),
        (b"HTTP/1.0 200 OK\r\nNodgate-Answer: 90\r\n\r\n", "cut short"),
        (b"HTTP/1.0 502 Bad Gateway\r\n\r\n", "does not answer"),
        (b"", "does not answer"),
    ],
)
async def test_only_a_whole_answer_of_ours_counts(reply, cause):
    async with answering(reply) as (env, _):
        answer = await fire(None, "codex", event("codex", "enforce"), "--wait", 0.3, env=env)
    assert cause in reason("codex", "enforce", answer)


@pytest.mark.parametrize("name", ["PostToolUse", "Stop", "UserPromptSubmit"])
async def test_events_that_decide_nothing_neither_block_nor_wait_for_the_service(home, name):
    async with answering(b"") as (env, heard):
        assert await fire(None, "claude", event("claude", name), env=env) is None
    assert len(heard) == 1
    shutil.rmtree(home)  # With the outcome that it has kept.


async def test_a_frozen_service_does_not_use_up_the_hooks_patience(start):
    world, sent = await start(), json.dumps(event("claude", "enforce")).encode()
    hurried = "from nodgate import hook; hook.connection.REPLY_SECONDS = hook.PATIENCE = 0.1; hook.main()"
    done = asyncio.ensure_future(
        run(sys.executable, "-c", hurried, "claude", "--state", world.state, stdin=sent)
    )
    [request] = await world.pending()
    time.sleep(1)  # The service shares this thread, so its port takes connections and nothing answers.
    await world.operator.approve(request.id)
    assert json.loads((await done).out) == allowed("claude", "enforce")


@pytest.mark.parametrize(
    ("fault", "reached", "frozen"),
    [
        (TimeoutError, True, True),
        (OSError(errno.EHOSTUNREACH, "asleep"), True, True),
        (TimeoutError, False, False),
        (ConnectionRefusedError, True, False),
    ],
)
def test_a_machine_that_falls_silent_is_waited_for(monkeypatch, fault, reached, frozen):
    monkeypatch.setattr("_socket.getaddrinfo", Mock(side_effect=fault))
    for name, value in at(1).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(connection.Away) as caught:
        connection.Service(None).post("/", b"", reached=reached)
    assert isinstance(caught.value, connection.Frozen) == frozen


async def test_it_answers_when_something_hangs():
    hurried = "from nodgate import hook; hook.GRACE = 0; hook.main()"
    async with process(
        sys.executable, "-c", hurried, "gemini", "--wait", 0.1
    ) as child:  # Its input stays open.
        assert "in time" in reason("gemini", "enforce", json.loads(await child.stdout.read()))


@pytest.mark.parametrize("url", ["https://gate.example", "http://127.0.0.1:1"])
def test_the_local_token_goes_to_no_other_machine(tmp_path, monkeypatch, url):
    (tmp_path / "agent.token").write_text("nodgate_local")
    monkeypatch.setenv("NODGATE_URL", url)
    with pytest.raises(connection.Failure, match="Set NODGATE_TOKEN"):
        connection.Service(str(tmp_path))


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("https://gate.example/", (True, "gate.example", 443, "")),
        ("http://[::1]", (False, "::1", 80, "")),
        (" http://[::1]:81/a/b/\n", (False, "::1", 81, "/a/b")),
    ],
)
def test_urls(monkeypatch, url, parts):
    monkeypatch.setenv("NODGATE_URL", url)
    monkeypatch.setenv("NODGATE_TOKEN", "nodgate_x")
    service = connection.Service(None)
    assert (service.tls, service.host, service.port, service.prefix) == parts


async def test_https_checks_the_certificate(start, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    world = await start(ALLOW_ALL, server={"tls_cert": str(tmp_path / "tls.pem")})
    sent = event("claude", "enforce")
    trusting = await fire(world, "claude", sent, env={"SSL_CERT_FILE": tmp_path / "ca.pem"})
    assert trusting == allowed("claude", "enforce")
    assert "SSL_CERT_FILE" in reason("claude", "enforce", await fire(world, "claude", sent))


@pytest.mark.parametrize("xdg", [False, True])
@pytest.mark.parametrize(
    "config",
    [None, "# state_dir = 'no'", "\ufeff[server]\r\nstate_dir = 'a#b' # c", "server.state_dir = '~/状态'"],
)
def test_it_finds_the_same_state_folder_as_the_other_clients(home, monkeypatch, xdg, config):
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME") * xdg:
        monkeypatch.setenv(name, str(home / name))
    if config:
        locate.default_config().parent.mkdir(parents=True)
        locate.default_config().write_text(config, "utf-8", newline="")
    assert Path(connection.state_dir()) == locate.state_dir()
    assert (locate.URL_FILE, locate.AGENT_TOKEN_FILE) == ("url", "agent.token")


async def test_a_call_that_goes_well_imports_next_to_nothing(start):
    world, sent = await start(ALLOW_ALL), json.dumps(event("claude", "enforce")).encode()

    async def imports(code, *arguments):
        done = await run(sys.executable, "-X", "importtime", "-c", code, *arguments, stdin=sent)
        return {line.rpartition("|")[2].strip() for line in done.err.splitlines()}

    used = await imports("from nodgate.hook import main; main()", "claude", "--state", world.state)
    assert used - await imports("pass") == {
        "nodgate",
        "nodgate.hook",
        "nodgate.hook.connection",
        "nodgate.hook.events",
        "nodgate.disk",
        "nodgate.disk.repository",
        "_json",
        "_socket",
    }
    sent = json.dumps(event("codex", "PostToolUse", transcript_path=__file__)).encode()
    more = await imports("from nodgate.hook import main; main()", "codex", "--state", world.state)
    assert more - used == {"nodgate.hook.transcript"}


def test_the_local_token_goes_nowhere_until_its_service_has_listened(tmp_path, monkeypatch):
    (tmp_path / "agent.token").write_text("nodgate_local")
    with pytest.raises(connection.Away, match="No service has listened"):
        connection.Service(str(tmp_path))
    monkeypatch.setenv("NODGATE_URL", connection.DEFAULT_URL)
    for own_url in ("", "https://gate.example:8787"):
        (tmp_path / "url").write_text(own_url)
        with pytest.raises(connection.Failure, match="Set NODGATE_TOKEN"):
            connection.Service(str(tmp_path))
    (tmp_path / "url").write_text("http://localhost:8787\n")
    assert connection.Service(str(tmp_path)).token == "nodgate_local"
