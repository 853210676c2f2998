"""The relay in this process, with the test as both its client and its server."""

import asyncio
import contextlib
from decimal import Decimal

import anyio
import pytest
from mcp.shared.message import SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY, jsonrpc_message_adapter

from nodgate.client.remote import Remote
from nodgate.mcp_relay import held_calls
from nodgate.mcp_relay.relay import Relay, RelayOptions
from support.world import until

POLICY = """
tools."s.read".policy = "auto_approve"
tools."s.wipe".policy = "auto_approve"
tools."s.drop".policy = "always_deny"
"""
TOOLS = [
    {"name": "read"},
    {"name": "drop"},
    {"name": "write", "annotations": {"readOnlyHint": True, "destructiveHint": False}},
    {"name": "wipe", "annotations": {"destructiveHint": True}},
]
DONE = {"content": [{"type": "text", "text": "done"}]}
MODERN = {"_meta": {PROTOCOL_VERSION_META_KEY: "2026-07-28"}}


class Peer:
    def __init__(self):
        self.out, theirs_in = anyio.create_memory_object_stream(100)
        theirs_out, self.inbox = anyio.create_memory_object_stream(100)
        self.streams = theirs_in, theirs_out

    def say(self, **message):
        self.out.send_nowait(
            SessionMessage(jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **message}))
        )

    async def hear(self):
        message = (await asyncio.wait_for(self.inbox.receive(), 20)).message
        return message.model_dump(by_alias=True, exclude_unset=True, exclude={"jsonrpc"})

    @property
    def silent(self):
        return self.inbox.statistics().current_buffer_used == 0


class Link:
    def __init__(self, world, token, wait, annotations):
        self.world, self.client, self.server = world, Peer(), Peer()
        self.holder = held_calls.Holder(Remote(world.url, token or world.token("agent"), None, "", 0))
        relay = Relay(
            self.holder, RelayOptions("s", wait, annotations), self.client.streams, self.server.streams
        )
        self.running = asyncio.create_task(relay.run(asyncio.Event()))

    async def list_tools(self):
        self.client.say(id="list", method="tools/list")
        self.server.say(id=(await self.server.hear())["id"], result={"tools": TOOLS})
        assert await self.client.hear() == {"id": "list", "result": {"tools": TOOLS}}

    def call(self, number, name="write", arguments=None, **more):
        params = {"name": name, "arguments": arguments or {"n": 1}, **more}
        self.client.say(id=number, method="tools/call", params=params)
        return params

    async def serve(self, **reply):
        """Answer the next call. Gives what the server got, and what the client got."""
        got = await self.server.hear()
        self.server.say(id=got["id"], **reply or {"result": DONE})
        return got["params"], await self.client.hear()

    async def refusal(self):
        result = (await self.client.hear())["result"]
        assert result["isError"] and self.server.silent
        return result["content"][0]["text"]

    async def reaches(self, *stages):
        async def there():
            return tuple(r.stage for r in reversed(await self.world.operator.history())) == stages

        await until(there)

    async def approve(self):
        await self.world.operator.approve((await self.world.pending())[0])


@pytest.fixture
async def link(start):
    links = []

    async def link(wait=60, token=None, annotations=True, listed=True):
        links.append(Link(await start(POLICY), token, wait, annotations))
        if listed:
            await links[-1].list_tools()
        return links[-1]

    yield link
    for one in links:
        one.client.out.close()
        await one.running
        await one.holder.close()


async def test_all_else_passes_unchanged_both_ways_while_a_call_is_held(link):
    link = await link()
    link.call(1)
    await link.world.pending()
    messages = [
        {"id": 2, "method": "future/thing", "params": {"big": 2**70, "none": None, "_meta": {"x": "é"}}},
        {"method": "notifications/cancelled", "params": {"requestId": 2}},
        {"id": "r", "result": {"roots": [], "extra": 1.5}},
        {"id": 1, "error": {"code": -1, "message": "no", "data": [1]}},
        {"id": 1, "method": "roots/list"},
    ]
    for sender, receiver in (link.client, link.server), (link.server, link.client):
        for message in messages:
            sender.say(**message)
            assert await receiver.hear() == message
    await link.approve()
    assert (await link.serve())[1] == {"id": 1, "result": DONE}


@pytest.mark.parametrize(
    ("reply", "stage", "note"),
    [
        ({"result": DONE}, "succeeded", None),
        ({"result": DONE | {"isError": True}}, "failed", "done"),
        ({"result": {"isError": True, "content": 5}}, "failed", None),
        ({"error": {"code": -32603, "message": "broke"}}, "failed", "broke"),
    ],
)
async def test_an_unasked_call_passes_and_its_outcome_is_logged(link, reply, stage, note):
    link = await link()
    sent = link.call(1, "read", _meta={"progressToken": 1}, extra=True)
    assert await link.serve(**reply) == (sent, {"id": 1, **reply})
    await link.reaches(stage)
    assert (await link.world.operator.history())[0].outcome_note == note


@pytest.mark.parametrize(("meta", "more"), [({}, {}), (MODERN, {"resultType": "complete"})])
async def test_a_denial_is_a_result_in_the_revision_of_the_call(link, meta, more):
    link = await link()
    link.call(1, **meta)
    await link.world.operator.reject((await link.world.pending())[0], "Not today.")
    content = [{"type": "text", "text": "s.write was not run: operator rejected it. Not today."}]
    assert await link.client.hear() == {"id": 1, "result": {"content": content, "isError": True, **more}}
    assert link.server.silent


async def test_nothing_runs_on_expiry_a_rule_a_bad_token_or_an_outage(link):
    stranger = await link(token="wrong")
    stranger.call(1, "read")
    assert "token" in await stranger.refusal()
    link = await link()
    link.call(1)
    await link.world.pending()
    await link.world.advance(301)
    assert "nobody answered" in await link.refusal()
    link.call(2, "drop")
    assert "policy forbids" in await link.refusal()
    await link.world.stop()
    link.call(3, "read")
    assert "nodgate serve" in await link.refusal()


async def test_malformed_calls_never_reach_the_server(link):
    link = await link()
    link.client.say(method="tools/call", params={"name": "write"})
    for params in {}, {"name": 5}, {"name": "read", "arguments": [1]}:
        link.client.say(id=1, method="tools/call", params=params)
        assert (await link.client.hear())["error"]["code"] == -32602
    link.call(2, "read", {"text": "x" * 5_000_000})
    assert "4 MiB" in await link.refusal()
    link.call(3)
    link.call(3, "read")
    assert (await link.client.hear())["error"]["code"] == -32600
    assert link.server.silent


async def test_progress_increases_through_our_wait_and_the_servers_work(link, monkeypatch):
    monkeypatch.setattr(held_calls, "PROGRESS_SECONDS", 0.01)
    link = await link()
    link.call(1, _meta={"progressToken": 0})
    heard = [await link.client.hear() for _ in range(3)]
    assert (await link.world.pending())[0].code in heard[0]["params"]["message"]
    await link.approve()
    await link.server.hear()
    for done in 0, 50:
        link.server.say(method="notifications/progress", params={"progressToken": 0, "progress": done})
    while heard[-1]["params"]["progress"] != 50:
        heard.append(await link.client.hear())
    values = [message["params"]["progress"] for message in heard]
    assert values == sorted(set(values))


async def test_cancelling_withdraws_a_held_call_and_is_passed_on_for_a_running_one(link):
    link = await link()
    link.call(1)
    await link.world.pending()
    link.client.say(method="notifications/cancelled", params={"requestId": 1})
    await link.reaches("cancelled")
    assert link.server.silent and link.client.silent
    link.call(2, "read")
    await link.server.hear()
    link.client.say(method="notifications/cancelled", params={"requestId": 2})
    assert (await link.server.hear())["params"] == {"requestId": 2}
    await link.reaches("cancelled", "finished")


@pytest.mark.parametrize("side", ["client", "server"])
async def test_when_either_side_goes_every_open_request_is_withdrawn(link, side):
    link = await link(wait=0.5)
    link.call(1)
    await link.refusal()
    await link.approve()
    link.call(2, arguments={"n": 2})
    await link.world.pending()
    getattr(link, side).out.close()
    assert await link.running == (side == "client")
    await link.reaches("never_ran", "cancelled")
    assert link.server.silent


async def test_a_retry_joins_while_pending_or_unspent_and_runs_once(link):
    link = await link(wait=0.5)
    link.call(1, arguments={"a": 1, "b": 2})
    text = await link.refusal()
    assert "pending" in text and (await link.world.pending())[0].code in text
    link.call(2, arguments={"b": 2, "a": 1})
    assert await link.refusal() == text
    await link.approve()
    link.call(3, arguments={"a": 1, "b": 3})
    assert await link.refusal() != text
    await link.reaches("approved", "pending")
    link.call(4, arguments={"a": 1, "b": 2})
    assert (await link.serve())[1] == {"id": 4, "result": DONE}
    link.call(5, arguments={"a": 1, "b": 2})
    assert await link.refusal() != text
    await link.reaches("succeeded", "pending", "pending")


async def test_a_retry_hears_a_rejection_and_asks_afresh_after_a_lapse(link):
    link = await link(wait=0.5)
    link.call(1)
    await link.refusal()
    await link.approve()
    await link.world.advance(301)
    link.call(2)
    assert "pending" in await link.refusal()
    await link.world.operator.reject((await link.world.pending())[0], "No.")
    link.call(3)
    assert "rejected it. No." in await link.refusal()
    await link.reaches("never_ran", "denied")


@pytest.mark.parametrize("parked", [False, True])
async def test_an_edit_is_what_runs_and_the_model_is_told(link, parked):
    link = await link(wait=0.5 if parked else 60)
    link.call(1)
    if parked:
        await link.refusal()
    await link.world.operator.edit((await link.world.pending())[0], {"n": Decimal("2.50")})
    if parked:
        link.call(1)
    params, reply = await link.serve()
    assert params["arguments"] == {"n": 2.5}
    assert reply["result"]["content"][0] == DONE["content"][0]
    assert '{"n":2.50}' in reply["result"]["content"][1]["text"]
    await link.reaches("denied", "succeeded")


async def test_an_edit_that_would_be_rounded_does_not_run(link):
    link = await link()
    link.call(1)
    await link.world.operator.edit((await link.world.pending())[0], {"n": Decimal("0." + "1" * 30)})
    assert "more digits" in await link.refusal()


async def test_annotations_only_tighten(link):
    trusting = await link(annotations=False)
    trusting.call(1, "wipe")
    assert (await trusting.serve())[1]["result"] == DONE
    link = await link()
    link.call(1, "write")
    link.call(2, "wipe")
    assert {r.tool: r.risk_level for r in await link.world.pending(2)} == {
        "s.write": "medium",
        "s.wipe": "high",
    }


async def test_tools_that_the_client_has_not_listed_are_looked_up_out_of_its_sight(link):
    link = await link()
    link.server.say(method="notifications/tools/list_changed")
    await link.client.hear()
    link.call(1, "read", **MODERN)
    first = await link.server.hear()
    link.server.say(id=first["id"], result={"tools": [], "nextCursor": "2"})
    second = await link.server.hear()
    assert (second["method"], second["params"]) == ("tools/list", MODERN | {"cursor": "2"})
    link.server.say(
        id=second["id"], result={"tools": [{"name": "read", "annotations": {"destructiveHint": True}}]}
    )
    assert (await link.world.pending())[0].risk_level == "high"
    assert link.client.silent


async def test_a_tool_that_is_not_listed_in_time_counts_as_destructive(link, monkeypatch):
    monkeypatch.setattr("nodgate.mcp_relay.upstream.LISTING_SECONDS", 0.01)
    link = await link(listed=False)
    link.call(1, "wipe")
    assert (await link.world.pending())[0].risk_level == "high"
    link.server.say(id=(await link.server.hear())["id"], result={"tools": TOOLS})
    link.server.say(method="notifications/message")
    await link.client.hear()
    link.call(2, "read")
    assert (await link.serve())[1] == {"id": 2, "result": DONE}


async def test_only_the_repeat_that_the_server_asked_for_shares_the_approval(link):
    link = await link()
    link.call(1, **MODERN)
    await link.world.operator.edit((await link.world.pending())[0], {"n": 7})
    await link.serve(result={"resultType": "input_required", "requestState": "s1"})
    link.call(2, requestState="other", **MODERN)
    link.call(3, arguments={"n": 2}, requestState="s1", **MODERN)
    await link.world.pending(2)
    answers = {"q": {"action": "accept"}}
    link.call(4, requestState="s1", inputResponses=answers, **MODERN)
    params, reply = await link.serve()
    assert (params["arguments"], params["inputResponses"], reply["id"]) == ({"n": 7}, answers, 4)
    link.call(5, requestState="s1", inputResponses=answers, **MODERN)
    assert (await link.world.pending(3))[2].context == {"inputResponses": answers}
    await link.reaches("denied", "succeeded", "pending", "pending", "pending")


async def test_a_call_that_a_lenient_server_would_read_otherwise_is_gated_or_refused(link):
    link = await link()
    for method in "Tools/Call", " tools/call\0", "toolſ/call":
        link.client.say(method=method, params={"name": "drop"})
        link.client.say(id=1, method=method, params={"name": "drop"})
        assert "policy forbids" in await link.refusal()
    for twin in {"Name": "drop"}, {"argumentſ": {"n": 2}}:
        link.call(2, "read", **twin)
        assert (await link.client.hear())["error"]["code"] == -32602
    assert link.server.silent


async def test_an_id_is_the_same_as_text_and_as_a_number(link):
    link = await link()
    link.call(7)
    await link.world.pending()
    link.client.say(method="notifications/cancelled", params={"requestId": "7"})
    await link.reaches("cancelled")
    link.call(8, "read")
    link.server.say(id=str((await link.server.hear())["id"]), result=DONE)
    await link.reaches("cancelled", "succeeded")


@pytest.mark.parametrize("turns", range(4))
async def test_a_cancellation_that_meets_the_tool_list_holds(link, turns):
    link = await link(listed=False)
    link.call(1, "read")
    link.server.say(id=(await link.server.hear())["id"], result={"tools": TOOLS})
    for _ in range(turns):
        await asyncio.sleep(0)
    link.client.say(method="notifications/cancelled", params={"requestId": 1})
    link.call(2, "drop")
    await link.refusal()
    link.call(3, "read")
    assert (await link.serve())[1]["id"] == 3


async def test_a_cancelled_call_stays_so_even_if_a_library_swallows_the_cancellation(link, monkeypatch):
    link = await link()
    hold, began = link.holder.hold, asyncio.Event()

    async def deaf(*arguments, **options):
        began.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
        return await hold(*arguments, **options)

    monkeypatch.setattr(link.holder, "hold", deaf)
    link.call(1, "read")
    await began.wait()
    link.client.say(method="notifications/cancelled", params={"requestId": 1})
    await link.reaches("failed")
    assert link.server.silent and link.client.silent


@pytest.mark.parametrize("parked", [False, True])
async def test_a_request_outlives_its_lease_while_the_relay_lives(link, monkeypatch, parked):
    monkeypatch.setattr(held_calls, "PROGRESS_SECONDS", 0.02)
    link = await link(wait=0.5 if parked else 60)
    link.call(1)
    if parked:
        await link.refusal()

    async def renewed():
        return (await link.world.pending())[0].abandon_at > link.world.clock() + 45_000

    for _ in range(3):
        await until(renewed)
        await link.world.advance(30)
    await link.reaches("pending")


TASK = {
    "taskId": "t1",
    "status": "working",
    "createdAt": "2026-01-01T00:00:00Z",
    "lastUpdatedAt": "2026-01-01T00:00:00Z",
    "ttl": 60000,
}


@pytest.mark.parametrize("task", [{}, {"ttl": 60000}])
async def test_a_call_with_a_task_that_is_not_run_gets_a_protocol_error(link, task):
    link = await link(wait=0.5)
    for number, (tool, told) in enumerate([("drop", "the policy forbids it"), ("write", "is pending")]):
        link.call(number, tool, task=task)
        reply = await link.client.hear()
        assert (reply["id"], reply["error"]["code"]) == (number, -31000)
        assert told in reply["error"]["message"] and link.server.silent
    await link.approve()
    sent = link.call(2, task=task)
    assert await link.serve(result={"task": TASK}) == (sent, {"id": 2, "result": {"task": TASK}})


async def test_a_task_of_null_is_no_task(link):
    link = await link()
    link.call(1, "drop", task=None)
    assert "the policy forbids it" in await link.refusal()


@pytest.mark.parametrize(
    ("params", "result", "stage"),
    [
        ({"task": {}}, {"task": TASK}, "finished"),
        (MODERN, {"resultType": "task", **TASK}, "finished"),
        ({"task": {}}, DONE, "succeeded"),  # A server without tasks runs the call as usual.
    ],
)
async def test_a_task_that_the_server_accepts_is_no_success(link, params, result, stage):
    link = await link()
    link.call(1, "read", **params)
    assert (await link.serve(result=result))[1]["result"] == result
    await link.reaches(stage)
    assert (await link.world.operator.history())[0].will_report
