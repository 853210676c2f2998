"""`/api` under schemathesis, from its own OpenAPI document. `make fuzz` hands this file to pytest."""

import asyncio
import os

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from nodgate.protocol.accounts import Credential
from nodgate.service.operations import OPERATIONS

checks.load_all_checks()
CHECKS = checks.CHECKS.get_by_names(
    [
        "not_a_server_error",
        "content_type_conformance",
        "response_schema_conformance",
        "negative_data_rejection",
    ]
)
LONGEST_WAIT = {"wait": 7 * 86400, "events": 300}
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 100))
# An auditor's replies are masked on their way out, so what they may call is tried twice.
CALLS = [(name, "operator" if "operator" in each.roles else "approver") for name, each in OPERATIONS.items()]
CALLS += [(name, "auditor") for name, each in OPERATIONS.items() if "auditor" in each.roles]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("name", "role"), CALLS)
async def test_no_input_fails_it_or_breaks_its_document(start, name, role):
    world = await start('timeout = "1d"\n[tools.read]\npolicy = "auto_approve"')
    operator, token = world.operator, world.token("operator")
    if role != "operator":
        token = (await operator.call(f"{role}_token", Credential, name="admin")).token
    waiting = [await operator.call("submit", object, tool="a", session_id="s") for _ in range(20)]
    waiting += [await operator.call("question", object, text="a", choices=["b"]) for _ in range(5)]
    waiting += [await operator.call("submit", object, tool="read", consume_key="k") for _ in range(5)]
    # Made-up names would be turned away at the interface.
    real = {"id": [request.id for request in waiting], "agent": ["default"], "to": ["admin"]}
    real["name"] = ["admin", "default"]

    def fuzz():
        operation = schemathesis.openapi.from_url(f"{world.url}/api/openapi.json")[f"/api/{name}"]["POST"]

        @settings(max_examples=EXAMPLES, derandomize=False, phases=[Phase.generate])
        @given(
            st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode), st.randoms()
        )
        def check(case, chance):
            if isinstance(body := case.body, dict):
                for field in real.keys() & body.keys():
                    if case.meta.generation.mode.is_positive and chance.random() < 0.8:
                        body[field] = chance.choice(real[field])
                wait, longest = body.get("seconds", 30), LONGEST_WAIT.get(name, 0)
                if isinstance(wait, int | float) and 0.01 < wait <= longest:
                    body["seconds"] = 0.01
            case.call_and_validate(world.url, headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

        check()

    await asyncio.to_thread(fuzz)
