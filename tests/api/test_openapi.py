import jsonschema
import pytest

from nodgate.service.operations import OPERATIONS


async def test_the_document_describes_what_is_really_exchanged(start, http):
    world = await start()
    document = (await http(world, "GET /api/openapi.json")).json
    assert set(document["paths"]) == {f"/api/{name}" for name in OPERATIONS}
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)

    def validate(part, value):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    async def exchange(name, body):
        described = document["paths"][f"/api/{name}"]["post"]
        reply = await http(world, f"POST /api/{name}", body, token=world.token("operator"))
        validate(described["requestBody"], body)
        validate(described["responses"]["200" if reply.status == 200 else "default"], reply.json)
        return reply

    which = {
        "id": (await exchange("submit", {"tool": "t", "arguments": {"a": 1}, "timeout": "1m"})).json["id"]
    }
    for name in ("get", "approve", "story"):
        assert (await exchange(name, which)).status == 200
    for name in ("history", "status", "levels", "verify", "export", "agents"):
        assert (await exchange(name, {})).status == 200
    assert [(await exchange("reject", which)).status for _ in range(2)] == [200, 409]
    with pytest.raises(jsonschema.ValidationError):
        await exchange("submit", {"arguments": {}})
