"""What of the protocol its SDK does not exercise: instances, statuses and headers."""

import asyncio
import hmac
import uuid
from functools import partial
from hashlib import sha256

import pytest

from nodgate.api import aap
from nodgate.service.accounts import tokens

CALL = {"tool": "refund", "arguments": {}, "timeout": "5m"}


@pytest.fixture
async def world(start):
    return await start()


@pytest.fixture
def operator(world, http):
    return partial(http, world, token=world.token("operator"))


@pytest.fixture
def agent(world, http):
    return partial(http, world, token=world.token("agent"))


async def test_a_replay_gives_the_same_credential_across_a_restart_and_a_rename(world, operator, http):
    made = await operator("POST /v1/instances", {"instance_name": "laptop"})
    instance, token = made.json["instance"], made.json["credential"]["token"]
    assert (made.status, instance["name"]) == (201, "laptop")
    await operator(f"PATCH /v1/instances/{instance['id']}", {"instance_name": "desk"})
    await world.restart()
    again = await operator("POST /v1/instances", {"instance_name": "laptop"})
    assert (again.status, again.json) == (200, made.json)
    assert (await operator("POST /v1/instances", {})).refusal == (409, "idempotency_conflict")
    assert (await http(world, "POST /v1/requests", CALL, token=token)).status == 201
    assert (await world.pending())[0].agent == "desk"


@pytest.mark.sqlite_only
async def test_the_database_holds_no_token(world, operator):
    issued = [
        (await operator("POST /v1/instances", {})).json["credential"]["token"],
        await world.agent_token("builder"),
        await world.approver_token("admin"),
        world.token("operator"),
        world.token("agent"),
    ]
    stored = b"".join(path.read_bytes() for path in world.state.glob("nodgate.db*"))
    for token in issued:
        assert tokens.hashed(token).encode() in stored and token[-32:].encode() not in stored


def test_a_stored_hash_does_not_derive_a_credential():
    long_token = "x" * 100
    from_hash = hmac.digest(sha256(long_token.encode()).digest(), b"salt", "sha256").hex()
    assert from_hash[:32] not in tokens.derived(long_token, "salt")
    assert len({tokens.derived(parent, salt) for parent in "ab" for salt in "cd"}) == 4


async def test_names_may_repeat_or_be_left_out(operator):
    bodies = [{"instance_name": "default"}, {"instance_name": "default"}, {}]
    made = [(await operator("POST /v1/instances", b, key=f"k{n}")).json for n, b in enumerate(bodies)]
    assert len({m["credential"]["token"] for m in made}) == len({m["instance"]["id"] for m in made}) == 3
    assert made[2]["instance"]["name"].startswith("instance-")


async def test_racing_provisions_make_one_instance(operator):
    replies = await asyncio.gather(*(operator("POST /v1/instances", {}) for _ in range(5)))
    assert sorted(reply.status for reply in replies) == [200, 200, 200, 200, 201]
    assert len({reply.body for reply in replies}) == 1


async def test_a_replayed_update_undoes_no_later_one(operator):
    path = "/v1/instances/" + (await operator("POST /v1/instances", {})).json["instance"]["id"]
    for key, name in [("1", "first"), ("2", "second"), ("1", "first")]:
        assert (await operator(f"PATCH {path}", {"instance_name": name}, key=key)).json["name"] == name
    assert (await operator(f"GET {path}")).json == {"id": path[-36:], "name": "second"}
    assert (await operator(f"PATCH {path}", {"delivery": None})).json["name"] == "second"
    for body, refusal in [
        ({"instance_name": "third"}, (409, "idempotency_conflict")),
        ({}, (400, "invalid_request")),
        ({"instance_name": "x", "delivery": {"type": "webhook"}}, (400, "unsupported_delivery_type")),
    ]:
        assert (await operator(f"PATCH {path}", body, key="1")).refusal == refusal


async def test_deleting_revokes_and_cancels_for_good(world, operator, http):
    made = (await operator("POST /v1/instances", {})).json
    path, token = "/v1/instances/" + made["instance"]["id"], made["credential"]["token"]
    request = (await http(world, "POST /v1/requests", CALL, token=token)).json
    assert [(await operator(f"DELETE {path}")).status for _ in range(2)] == [204, 204]
    assert (await world.operator.get(request["id"])).status == "cancelled"
    assert (await http(world, "POST /v1/requests", CALL, token=token, key="2")).status == 401
    assert (await operator("POST /v1/instances", {})).refusal == (409, "instance_deleted")
    assert (await operator(f"GET {path}")).status == 404
    assert (await operator(f"PATCH {path}", {"instance_name": "x"})).status == 404
    for unknown in (uuid.uuid4(), "operator", "default"):
        assert (await operator(f"DELETE /v1/instances/{unknown}")).status == 404


async def test_keys_are_compared_on_values_and_scoped_to_the_agent(world, agent, http):
    made = await agent("POST /v1/requests", b'{"tool":"t","timeout":"5m","arguments":{"a":1,"b":2}}')
    body = b'{ "arguments": {"b": 2, "a": 1}, "timeout": "5m", "tool": "t" }'
    again = await agent("POST /v1/requests", body)
    assert (made.status, again.status, again.json["id"]) == (201, 200, made.json["id"])
    assert (await http(world, "POST /v1/requests", body, token=await world.agent_token("b"))).status == 201


async def test_a_wait_is_capped_and_may_end_pending(agent, monkeypatch):
    monkeypatch.setattr(aap, "LONGEST_WAIT", 0.01)
    path = "/v1/requests/" + (await agent("POST /v1/requests", CALL)).json["id"]
    assert (await agent(f"GET {path}?wait=24h")).json["status"] == "pending"
    for wait in ("soon", "-1s", "30", ""):
        assert (await agent(f"GET {path}?wait={wait}")).refusal == (400, "invalid_request")


@pytest.mark.parametrize(
    ("change", "key", "code", "named"),
    [
        ({}, None, "invalid_request", "Idempotency-Key"),
        ({}, "k" * 257, "invalid_request", "Idempotency-Key"),
        ({"timeout": 300}, "k", "invalid_request", "timeout"),
        ({"timeout": "169h"}, "k", "too_long", "timeout"),
        ({"accept_edits": True}, "k", "invalid_request", "accept_edits"),
        ({"context": {"confidence": "high"}}, "k", "invalid_request", "confidence"),
        ({"context": {"risk_level": "spicy"}}, "k", "invalid_request", "risk_level"),
    ],
)
async def test_a_refusal_names_its_cause_and_its_exchange(agent, change, key, code, named):
    reply = await agent("POST /v1/requests", CALL | change, key=key)
    error = reply.json["error"]
    assert (reply.status, error["type"], error["code"]) == (400, "invalid_request", code)
    assert named in error["message"] and uuid.UUID(error["request_id"]) == uuid.UUID(
        reply.headers["X-Request-ID"]
    )


async def test_too_many_pending_is_a_rate_limit(start, http):
    world = await start(server={"max_pending": 1})
    replies = [await http(world, "POST /v1/requests", CALL, token=world.token("agent"), key=k) for k in "ab"]
    assert (
        replies[1].refusal == (429, "too_many_pending") and replies[1].json["error"]["type"] == "rate_limit"
    )
