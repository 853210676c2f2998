"""`nodgate mcp` as a process, between the official client and real servers."""

import asyncio
import json
import os
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from nodgate import NodgateError
from nodgate.mcp_relay import target
from support.processes import NODGATE, finish, free_port, nodgate, process

HERE = Path(__file__).parent
NOTES = [sys.executable, str(HERE / "notes_server.py")]
FILESYSTEM = HERE / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
POLICY = """
default_policy = "auto_approve"
tools."notes.write".policy = "require_approval"
"""
REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
# Answers nothing but `tools/list`, and writes down the rest.
SCRIBE = """
import json, sys
for line in sys.stdin:
    if (message := json.loads(line))["method"] == "tools/list":
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"tools": []}}), flush=True)
    else:
        print("server got", line, file=sys.stderr, flush=True)
"""
CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"write"}}\r\n'


def variables(world):
    return {"NODGATE_URL": world.url, "NODGATE_TOKEN": world.token("agent")}


def relayed(world, *arguments, **more):
    env = {name: os.environ[name] for name in ("HOME", "SSL_CERT_FILE")} | variables(world) | more
    return StdioServerParameters(command=NODGATE, args=["mcp", *map(str, arguments)], env=env)


@asynccontextmanager
async def notes_over_http():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with process(*NOTES, listener.fileno(), pass_fds=[listener.fileno()]):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


async def use_notes(world, client, mode):
    assert (client.protocol_version, client.server_info.name) == (REVISIONS[mode], "notes")
    progress = []

    async def on_progress(value, total, message):
        progress.append(value)

    writing = asyncio.create_task(client.call_tool("write", {"text": "a"}, progress_callback=on_progress))
    await world.operator.edit((await world.pending())[0], {"text": "é"})
    assert (await writing).content[0].text == "wrote é"
    assert len(progress) >= 3 and progress == sorted(set(progress))

    writing = asyncio.create_task(client.call_tool("write", {"text": "b"}))
    await world.operator.reject((await world.pending())[0], "No more.")
    assert (await writing).is_error and "No more." in (await writing).content[0].text
    assert (await client.call_tool("read")).structured_content["result"][-1] == "é"


@pytest.mark.parametrize("mode", REVISIONS)
async def test_a_server_that_we_start(start, mode):
    world = await start(POLICY)
    token = world.token("agent")
    server = relayed(world, "--name", "notes", "--", *NOTES, THEIRS="kept", COPY=f"Bearer {token}")
    async with Client(server, mode=mode) as client:
        await use_notes(world, client, mode)
        seen = (await client.call_tool("variables")).structured_content
    assert seen["THEIRS"] == "kept"
    assert token not in str(seen) and not any(name.startswith("NODGATE") for name in seen)


async def test_a_client_that_timed_out_is_answered_in_time_from_then_on(start):
    world = await start(POLICY)
    async with Client(relayed(world, "--name", "notes", "--", *NOTES)) as client:
        await client.list_tools()
        with pytest.raises(MCPError, match="timed out"):
            await client.call_tool("write", {"text": "a"}, read_timeout_seconds=1)
        pending = await client.call_tool("write", {"text": "a"}, read_timeout_seconds=20)
        assert "Call it again" in pending.content[0].text
        await world.operator.approve((await world.pending())[-1])
        assert (await client.call_tool("read")).structured_content == {"result": []}
        await client.call_tool("write", {"text": "a"})
        assert (await client.call_tool("read")).structured_content == {"result": ["a"]}


async def test_a_remote_server(start):
    world = await start(POLICY)
    async with notes_over_http() as url:
        server = relayed(world, "--name", "notes", "--url", url, "--header", "X-Key: k ${KEY}", KEY="theirs")
        for mode in REVISIONS:
            async with Client(server, mode=mode) as client, Client(url, mode=mode) as direct:
                await use_notes(world, client, mode)
                assert await client.list_tools() == await direct.list_tools()
                assert len((await client.call_tool("large")).content[0].text) == 2_000_000
                seen = (await client.call_tool("headers")).structured_content
            assert (seen["x-key"], seen["mcp-protocol-version"]) == ("k theirs", REVISIONS[mode])
            assert world.token("agent") not in str(seen)


async def test_a_remote_server_that_is_down_is_an_error_for_that_request():
    async with process(NODGATE, "mcp", "--url", f"http://127.0.0.1:{free_port()}/mcp") as relay:
        relay.stdin.write(b'\xef\xbb\xbf{"jsonrpc":"2.0","id":1,"method":"ping"}\n\n')
        assert "HTTP request failed" in json.loads(await relay.stdout.readline())["error"]["message"]
        assert (await finish(relay)).status == 0


@pytest.mark.parametrize("how", ["closes", "terminates"])
async def test_a_call_whose_client_has_gone_is_withdrawn(start, how):
    world = await start()
    async with process(NODGATE, "mcp", "--", sys.executable, "-c", SCRIBE, env=variables(world)) as relay:
        relay.stdin.write(b"garbage\n[" + CALL.strip() + b"]\n" + CALL)
        (request,) = await world.pending()
        if how == "terminates":
            relay.terminate()
            await relay.wait()
        relay.stdin.close()
        ended = await finish(relay)
    assert ended.status == 0 and "server got" not in ended.err and "Traceback" not in ended.err
    assert (await world.operator.get(request)).status == "cancelled"


async def test_the_card_of_a_relay_that_was_killed_closes_within_a_minute(start):
    world = await start()
    async with process(NODGATE, "mcp", "--", sys.executable, "-c", SCRIBE, env=variables(world)) as relay:
        relay.stdin.write(CALL)
        (request,) = await world.pending()
        relay.kill()
        await relay.wait()
    await world.advance(61)
    assert (await world.operator.get(request)).cause == "abandoned"


async def test_a_client_that_stops_reading_has_gone_too(start):
    world = await start()
    theirs, ours = os.pipe()
    command = NODGATE, "mcp", "--name", "n", "--", sys.executable, "-c", SCRIBE
    async with process(*command, env=variables(world), stdout=ours) as relay:
        os.close(ours)
        relay.stdin.write(CALL)
        (request,) = await world.pending()
        os.close(theirs)
        relay.stdin.write(b'{"jsonrpc":"2.0","id":2,"method":"tools/list"}\n')
        assert (await relay.wait(), await relay.stderr.read()) == (0, b"")
    assert (await world.operator.get(request)).status == "cancelled"


async def test_it_ends_with_its_server_although_the_client_stays():
    last_words = """print('{"jsonrpc":"2.0","method":"bye"}')"""
    async with process(NODGATE, "mcp", "--name", "n", sys.executable, "-c", last_words) as relay:
        assert await relay.wait() == 1
        ended = await finish(relay)
    assert json.loads(ended.out)["method"] == "bye"
    assert ended.err == "nodgate: The MCP server n has ended the connection.\n"


@pytest.mark.parametrize(
    ("arguments", "words"), [((), "Give either"), (("--", HERE / "missing"), "missing cannot be started")]
)
async def test_a_wrong_command_line_says_why(arguments, words):
    ended = await nodgate("mcp", *arguments)
    assert ended.status and words in ended.err and not ended.out and "Traceback" not in ended.err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /srv", "server-filesystem"),
        ("uvx mcp-server-git==1.0 --repository .", "mcp-server-git"),
        ("env KEY=a/secret uv run shop.py", "shop"),
        ("/usr/bin/python3.12 -m notes", "notes"),
        (r"node.exe C:\tools\shop.mjs", "shop"),
    ],
)
def test_the_default_name_is_the_servers_and_not_its_launchers(command, name):
    assert target.name_of(command.split(), None) == name


def test_bad_urls_and_headers_are_refused(monkeypatch):
    monkeypatch.setenv("NODGATE_TOKEN", "ours")
    for url in "", "localhost/mcp", "ftp://localhost", "http://localhost:port", "http://[":
        with pytest.raises(NodgateError, match="--url"):
            target.name_of((), url)
    for line in "no colon", "A: ${NODGATE_TOKEN}", "A: ${NOT_SET}", "A: b\nC: d", "A: é":
        with pytest.raises(NodgateError, match="--header"):
            target.headers([line])


@pytest.mark.node
@pytest.mark.skipif(
    not FILESYSTEM.exists(), reason="run: npm install --prefix tests/mcp_relay --no-package-lock"
)
async def test_the_real_filesystem_server(telegram, start, tmp_path):
    world = await start('patterns."fs.read_*".policy = "auto_approve"', telegram=telegram)
    (folder := tmp_path / "files").mkdir()
    (folder / "old.txt").write_text("hello")
    arguments = [str(FILESYSTEM), str(folder)]
    async with (
        Client(relayed(world, "--name", "fs", "--", "node", *arguments)) as client,
        Client(StdioServerParameters(command="node", args=arguments)) as direct,
    ):
        listed = await client.list_tools()
        assert listed.tools and listed == await direct.list_tools()
        read = await client.call_tool("read_text_file", {"path": str(folder / "old.txt")})
        assert read.content[0].text == "hello" and not telegram.messages

        for button, written in ("Approve", True), ("Reject", False):
            path = folder / f"{button}.txt"
            writing = asyncio.create_task(
                client.call_tool("write_file", {"path": str(path), "content": "new"})
            )
            card = await telegram.card((await world.pending())[0].code)
            assert "HIGH" in card.text and "fs.write_file" in card.text
            assert not writing.done() and not path.exists()
            await telegram.tap(card, button)
            assert (await writing).is_error != written
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "old.txt": "hello",
        "Approve.txt": "new",
    }
