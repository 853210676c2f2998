"""Every route, with every kind of token."""

import msgspec
import pytest

from nodgate.api import aap, native
from nodgate.api.hooks import HOSTS
from nodgate.protocol.accounts import Credential
from nodgate.service.operations import OPERATIONS

AGENT, APPROVER, OPERATOR, AUDITOR = "agent", "approver", "operator", "auditor"

# Written out, so that a change to the service's table cannot widen a role unnoticed.
API = {
    (AGENT, OPERATOR): "submit question notify cancel withdraw consume report propose",
    (AGENT, APPROVER, OPERATOR, AUDITOR): "wait get",
    (AGENT, APPROVER, OPERATOR): "identity recognise_identity",
    (APPROVER, OPERATOR, AUDITOR): """pending history count grants levels waiting browse sessions status
        events story verify export export_requests approvers auditors agents sign_in_link statistics""",
    (APPROVER, OPERATOR): """approve reject answer edit grant revoke set_level try_call away back
        pause stop resume begin_enrolment confirm_enrolment edit_proposal init_identity edit_identity
        snapshots compare_snapshots name_snapshot restore_snapshot""",
    (APPROVER,): "delegate authenticator",
    (OPERATOR,): """approver_token invite_approver auditor_token invite_auditor remove_auditor
        add_agent remove_agent begin_pairing pairing end_pairing reload prune""",
}
ALLOWED = {f"POST /api/{name}": roles for roles, names in API.items() for name in names.split()} | {
    "POST /v1/requests": (AGENT,),
    "GET /v1/requests/{id}": (AGENT,),
    "DELETE /v1/requests/{id}": (AGENT,),
    "POST /v1/requests/{id}/consume": (AGENT,),
    "POST /v1/requests/{id}/outcome": (AGENT,),
    "POST /v1/instances": (OPERATOR,),
    "GET /v1/instances/{id}": (OPERATOR,),
    "PATCH /v1/instances/{id}": (OPERATOR,),
    "DELETE /v1/instances/{id}": (OPERATOR,),
}
REPEATABLE = """wait cancel withdraw report get pending waiting history browse count events story verify
    export export_requests auditors authenticator prune status levels grants agents approvers sessions"""
ALLOWED |= {f"PUT /api/{name}": ALLOWED[f"POST /api/{name}"] for name in REPEATABLE.split()}
ROUTES = [f"{route.method} {route.path}" for route in [*native.routes(), *aap.routes]]
HOOKS = [f"POST /hooks/{host}" for host in HOSTS]
FITTING = {
    "arguments": {},
    "outcome": "failed",
    "scope": "deny",
    "document": "soul",
    "documents": {},
    "hashes": {},
}


def valid_body(route):
    if "/api/" not in route:
        return {
            "POST /v1/requests": {"tool": "t", "arguments": {}, "timeout": "1m"},
            "PATCH /v1/instances/{id}": {"instance_name": "x"},
            "POST /v1/requests/{id}/outcome": {"status": "failed"},
        }.get(route, {})
    model = OPERATIONS[route.rpartition("/")[2]].takes
    return {
        field.name: FITTING.get(field.name, "x") for field in msgspec.structs.fields(model) if field.required
    }


def test_the_table_has_every_route():
    assert sorted(ALLOWED) == sorted(ROUTES)


async def test_each_role_reaches_its_routes_and_no_others(start, http):
    world = await start()
    tokens = {AGENT: world.token(AGENT), OPERATOR: world.token(OPERATOR)}
    tokens[APPROVER] = await world.approver_token("admin")
    tokens[AUDITOR] = (await world.operator.call("auditor_token", Credential, name="eve")).token
    for route in ROUTES:
        for role, token in tokens.items():
            # The unknown field stops an admitted call before it does anything.
            reply = await http(world, route.format(id="none"), {"unknown": 1}, token=token)
            expected = (
                [(400, "invalid_request"), (404, "not_found")]
                if role in ALLOWED[route]
                else [(403, "forbidden")]
            )
            assert reply.refusal in expected, (route, role)


async def test_no_route_answers_without_a_valid_token(start, http):
    world = await start()
    replaced = await world.approver_token("admin")
    removed = await world.agent_token("gone")
    for token in (replaced, removed):  # Now the service has seen them.
        assert (await http(world, "POST /api/get", {"id": "none"}, token=token)).status == 404
    await world.approver_token("admin")
    await world.operator.call("remove_agent", dict, name="gone")
    headers = [None, "Bearer", "Bearer nodgate_wrong", "Bearer é", f"Basic {world.token(OPERATOR)}"]
    for route in ROUTES:
        for header in [*headers, f"Bearer {replaced}", f"Bearer {removed}"]:
            reply = await http(
                world, route.format(id="none"), valid_body(route), headers={"Authorization": header}
            )
            assert reply.refusal == (401, "unauthenticated"), (route, header)
            assert reply.headers["WWW-Authenticate"] == "Bearer"


async def test_a_hook_takes_an_agents_token(start, http):
    world = await start()
    approver = await world.approver_token("admin")
    for route in HOOKS:
        assert [(await http(world, route, {}, token=token)).status for token in (None, approver)] == [
            401,
            403,
        ]


@pytest.mark.parametrize("tool", ["asks", "runs"])
async def test_to_another_agent_a_request_does_not_exist(start, http, tool):
    world = await start('tools.runs.policy = "auto_approve"')
    other = await world.agent_token("other")
    request = await world.gate.submit(tool, {"n": 1})
    before = await world.operator.get(request)
    bodies = {
        "POST /api/wait": {"seconds": 0, "lease": 1},
        "POST /api/consume": {"key": "k"},
        "POST /api/report": {"outcome": "failed"},
        **{f"POST /api/{name}": {} for name in ("get", "cancel", "withdraw")},
    }
    for reference in {request.id, request.code or request.id}:
        tries = [(route, body | {"id": reference}) for route, body in bodies.items()]
        tries += [(r.format(id=reference), {"status": "failed"}) for r in ROUTES if "/v1/requests/" in r]
        for route, body in tries:
            assert (await http(world, route, body, token=other)).refusal == (404, "not_found"), route
    assert await world.operator.get(request) == before


async def test_the_operator_cannot_spend_an_agents_approval(start, http):
    world = await start('tools.runs.policy = "auto_approve"')
    body = {"id": (await world.gate.submit("runs")).id, "key": "k"}
    assert (await http(world, "POST /api/consume", body, token=world.token(OPERATOR))).status == 403
