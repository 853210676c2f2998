"""Whatever is sent gets a clear refusal or comes back exactly."""

import asyncio
import gzip
import io
import json
from decimal import Decimal

import pytest

from nodgate.service.operations import OPERATIONS
from nodgate.text.jsonvalue import MAX_BYTES

DOORS = ["POST /api/submit", "POST /v1/requests"]


def call(value):
    return b'{"tool":"t","timeout":"5m","arguments":{"v":%s}}' % value


BAD = {
    "cut short": (call(b"1")[:-3], 400, "invalid_json"),
    "not JSON": (b"tool=t", 400, "invalid_json"),
    "two values": (call(b"1") * 2, 400, "invalid_json"),
    "not UTF-8": (call(b'"\xff"'), 400, "invalid_json"),
    "a key twice": (call(b'1,"v":2'), 400, "invalid_json"),
    "NaN": (call(b"NaN"), 400, "invalid_json"),
    "infinity": (call(b"-Infinity"), 400, "invalid_json"),
    "endless digits": (call(b"9" * 100_000), 400, "invalid_json"),
    "an endless exponent": (call(b"1e" + b"9" * 30), 400, "invalid_json"),
    "a list": (b"[]", 400, "invalid_request"),
    "null": (b"null", 400, "invalid_request"),
    "a lone surrogate": (call(rb'"\ud800"'), 400, "invalid_request"),
    "a lone surrogate in a key": (call(rb'{"\udc00":1}'), 400, "invalid_request"),
    "one level too deep": (call(b"[" * 64 + b"]" * 64), 400, "too_deep"),
    "far too deep": (call(b"[" * 200_000 + b"]" * 200_000), 400, "too_deep"),
    "too large": (call(b'"%s"' % (b"x" * MAX_BYTES)), 413, "too_large"),
}


@pytest.mark.parametrize("interface", DOORS)
async def test_a_bad_body_gets_its_code_and_makes_no_request(start, http, interface):
    world = await start()
    for what, (body, *refusal) in BAD.items():
        reply = await http(world, interface, io.BytesIO(body), token=world.token("agent"))
        assert reply.refusal == tuple(refusal), what
    assert await world.operator.history() == []


async def test_the_limit_holds_without_a_length(start, http):
    world, large = await start(), BAD["too large"][0]

    async def chunks():
        yield large

    for body, headers, refusal in [
        (chunks(), {}, (413, "too_large")),
        (gzip.compress(large), {"Content-Encoding": "gzip"}, (413, "too_large")),
        (call(b"1"), {"Content-Encoding": "gzip"}, (400, "invalid_request")),
    ]:
        assert (
            await http(world, DOORS[0], body, token=world.token("agent"), headers=headers)
        ).refusal == refusal


async def test_no_field_of_any_operation_gives_a_500(start, http):
    world = await start()
    tokens = {role: world.token(role) for role in ("agent", "operator")}
    tokens["approver"] = await world.approver_token("admin")
    odd = [b"null", b"-1", b"1e400", b"9" * 40, b'""', rb'"\u0000"', rb'"\ud800"', b"[{}]"]
    fitting = {"arguments": b"{}", "outcome": b'"failed"', "scope": b'"deny"', "timeout": b"1"}
    for name, operation in OPERATIONS.items():
        model = operation.takes
        fields = model.__struct_fields__
        required = fields[: len(fields) - len(model.__struct_defaults__)]
        for field in fields:
            for value in odd:
                given = {key: fitting.get(key, b'"x"') for key in required} | {field: value}
                body = b"{%s}" % b",".join(b'"%s":%s' % (key.encode(), text) for key, text in given.items())
                reply = await http(world, f"POST /api/{name}", body, token=tokens[operation.roles[0]])
                assert reply.status < 500, (name, body)


EXACT = [
    b"123456789012345678901234567890123456789",
    b"-9223372036854775809",
    b"0.1000000000000000055511151231257827",
    b"1.10",
    b"100.0",
    rb'"a\u0000b"',
    '"😀\u202e e\u0301"'.encode(),
    b'{"z":null,"a":[true,"5",5]}',
    b"[" * 63 + b"]" * 63,
]


async def test_arguments_come_back_exactly_as_sent(start, http):
    world = await start()
    token = world.token("agent")
    for number, value in enumerate(EXACT):
        made = await http(world, DOORS[1], call(value), token=token, key=f"k{number}")
        own = await http(world, DOORS[0], call(value), token=token)
        for reply in (
            made,
            await http(world, f"GET /v1/requests/{made.json['id']}", token=token),
            await http(world, "POST /api/get", {"id": own.json["id"]}, token=token),
        ):
            assert b'"arguments":{"v":%s}' % value in reply.body


async def test_numbers_in_any_spelling_keep_their_value(start, http):
    world = await start()
    body = (
        b'{"tool":"t","timeout":"5m","arguments":{"v":[1E400,1e-400,2.50e3]},"context":{"confidence":0.90}}'
    )
    made = await http(world, DOORS[1], b"\xef\xbb\xbf" + body, token=world.token("agent"))
    read = await http(world, f"GET /v1/requests/{made.json['id']}", token=world.token("agent"))
    sent, echoed = (json.loads(text, parse_float=Decimal) for text in (body, read.body))
    assert {name: echoed[name] for name in sent} == sent
    assert (await world.pending())[0].confidence == 0.9


async def test_an_unknown_route_or_method_has_the_same_shape(start, http):
    world = await start()
    assert (await http(world, "POST /api/nothing")).refusal == (404, "not_found")
    wrong = await http(world, "GET /api/submit")
    assert (wrong.refusal, wrong.headers["Allow"]) == ((405, "method_not_allowed"), "POST")
    for odd in ("%00", "%ff", "x" * 300):
        reply = await http(world, f"GET /v1/requests/{odd}", token=world.token("agent"))
        assert reply.status in (400, 404)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "rest", ["\r\r\n\r\n", "\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\njunk"]
)
async def test_malformed_http_leaves_no_token_or_traceback_in_the_log(start, caplog, rest):
    """The first is a token from a file with Windows line ends."""
    world = await start()
    reader, writer = await asyncio.open_connection("127.0.0.1", world.url.rpartition(":")[2])
    writer.write(
        f"POST /api/submit HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {world.token('agent')}{rest}".encode()
    )
    assert b" 400 " in await reader.read()
    writer.close()
    assert "malformed HTTP" in caplog.text
    assert world.token("agent") not in caplog.text and "Traceback" not in caplog.text
