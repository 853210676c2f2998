"""The protocol's own SDK, unmodified. It denies on any reply that is not exactly to the letter."""

import asyncio
import uuid

import agentapprovalprotocol as aap
import httpx
import pytest

POLICY = """
tools.read.policy = "auto_approve"
tools."github.search".policy = "auto_approve"
tools.wipe.policy = "always_deny"
"""
REFUND = aap.Call("call-1", "refund", {"amount": 49.5, "to": None}, reasoning="Charged twice")
SUBMISSION = {"tool": "refund", "arguments": {"amount": 5}, "timeout": "10m"}


@pytest.fixture
async def world(start):
    return await start(POLICY)


@pytest.fixture
async def client(world):
    # Loading the system's certificates, which plain HTTP has no use for, takes longer than a test.
    client = aap.AsyncClient(world.url, world.token("agent"), http=httpx.AsyncClient(verify=False))
    yield client
    await client.aclose()


async def asked(world, client, call=REFUND, **options):
    checking = asyncio.ensure_future(aap.AsyncGate(client, **options).check(call))
    return checking, (await world.pending())[0]


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
async def test_approve_and_outcome(world, client, outcome):
    checking, request = await asked(world, client)
    assert (request.reason, request.arguments) == ("Charged twice", REFUND.arguments)
    await world.operator.approve(request, "fine")
    assert isinstance(verdict := await checking, aap.Allow)
    assert await verdict.report(outcome, "done")
    seen = await client.get(request.id)
    assert (seen.decision.note, seen.consumption.outcome.status) == ("fine", outcome)
    assert (await world.operator.get(request)).stage == outcome


async def test_deny_passes_on_the_reason(world, client):
    checking, request = await asked(world, client)
    await world.operator.reject(request, "Refund half")
    verdict = await checking
    assert verdict.status == "denied" and verdict.reason.endswith("Refund half")


async def test_a_denial_by_policy_says_so(client):
    verdict = await aap.AsyncGate(client).check(aap.Call("1", "wipe", {}))
    assert verdict.status == "denied" and "the policy forbids it" in verdict.reason


async def test_an_edit_is_a_denial_with_the_new_arguments(world, client):
    checking, request = await asked(world, client)
    await world.operator.edit(request, {"amount": 20})
    verdict = await checking
    assert verdict.status == "denied" and '{"amount":20}' in verdict.reason


async def test_expire_at_the_shorter_timeout(world, client):
    checking, request = await asked(world, client, timeout="24h")
    assert request.deadline_at - request.created_at == 300_000
    await world.advance(301)
    assert (await checking).status == "expired"


async def test_cancel_ends_the_long_poll_and_can_be_repeated(world, client):
    checking, request = await asked(world, client)
    assert await client.cancel(request.id) == await client.cancel(request.id)
    assert (await checking).status == "cancelled"


async def test_a_replay_joins_and_never_runs_twice(world, client):
    checking, request = await asked(world, client)
    await world.operator.approve(request)
    assert await checking
    again = await aap.AsyncGate(client).check(REFUND)
    assert (again.status, again.request_id) == ("consumed", request.id)


async def conflict(call):
    with pytest.raises(aap.ConflictError) as caught:
        await call
    return caught.value.code


async def test_each_conflict_has_the_protocols_code(world, client):
    made = await client.create(SUBMISSION, "k")
    for other in ({"timeout": "600s"}, {"arguments": {"amount": 6}}, {"context": {}}, {"server": "s"}):
        assert await conflict(client.create(SUBMISSION | other, "k")) == "idempotency_conflict"
    assert await conflict(client.consume(made.id, "a")) == "not_approved"
    await world.operator.approve(made.id)
    assert await conflict(client.cancel(made.id)) == "already_terminal"
    assert await conflict(client.report_outcome(made.id, "failed")) == "not_consumed"
    assert await client.consume(made.id, "a") == await client.consume(made.id, "a")
    assert await conflict(client.consume(made.id, "b")) == "already_consumed"
    assert await client.report_outcome(made.id, "failed") == await client.report_outcome(made.id, "failed")
    assert await conflict(client.report_outcome(made.id, "succeeded")) == "outcome_conflict"

    late = await client.create(SUBMISSION | {"tool": "read"}, "late")
    await world.advance(301)
    assert await conflict(client.consume(late.id, "a")) == "approval_expired"
    assert (await client.get(late.id)).decision == late.decision


async def test_of_racing_consumers_one_wins(client):
    made = await client.create(SUBMISSION | {"tool": "read"}, "k")
    tries = await asyncio.gather(*(client.consume(made.id, str(n)) for n in range(8)), return_exceptions=True)
    assert sorted(getattr(result, "code", "won") for result in tries) == ["already_consumed"] * 7 + ["won"]


async def test_times_stay_in_order_when_the_clock_steps_back(world, client):
    made = await client.create(SUBMISSION, "k")
    for step in (
        world.operator.approve(made.id),
        client.consume(made.id, "a"),
        client.report_outcome(made.id, "succeeded"),
    ):
        await world.advance(-60)
        last = await step
    assert last.consumption.outcome.reported_at == made.created_at


async def test_server_and_context_reach_the_policy_and_come_back_as_sent(world, client):
    context = {"session_id": 7, "cwd": "/srv", "context_summary": "", "risk_level": None, "git": {"b": "x"}}
    verdict = await aap.AsyncGate(client).check(aap.Call("1", "search", {}, "github", context=context))
    stored = await world.operator.get(verdict.request_id)
    assert verdict and (stored.tool, stored.session_id, stored.cwd) == ("github.search", "7", "/srv")
    assert stored.context == {"git": {"b": "x"}, "call_id": "1"}

    checking, request = await asked(world, client, aap.Call("2", "read", {}, context={"confidence": 0.6}))
    assert request.tightened == "confidence"
    await world.operator.approve(request)
    assert await checking


async def test_only_calls_are_shown(world, client):
    asking = asyncio.ensure_future(world.gate.question("Deploy?"))
    [question] = await world.pending()
    for missing in (question.id, str(uuid.uuid4())):
        for call in (client.get(missing), client.cancel(missing), client.consume(missing, "a")):
            with pytest.raises(aap.NotFound):
                await call
    await world.operator.answer(question, "yes")
    assert await asking
    with pytest.raises(aap.NotFound):
        await client.get(question.id)


async def test_a_call_from_another_door_can_be_read(world, client):
    request = await world.gate.submit("refund", {"amount": 5}, timeout=90, reason="why")
    seen = await client.get(request.id)
    assert (seen.tool, seen.timeout, seen.agent_reasoning) == ("refund", "90s", "why")


async def test_a_removed_agent_is_refused(world, client):
    assert await aap.AsyncGate(client).check(aap.Call("1", "read", {}))
    await world.operator.call("remove_agent", dict, name="default")
    with pytest.raises(aap.CredentialRefused):
        await client.create(SUBMISSION, "k")


async def test_by_default_no_webhook_is_sent_anywhere(world):
    with pytest.raises(aap.ProvisionError) as caught:
        await aap.Receiver(resumers={}).provision(
            provider_url=world.url, provisioner_token=world.token("operator"), url=world.url + "/receiver"
        )
    assert (caught.value.status, caught.value.code) == (400, "unsupported_delivery_type")
