"""The two ways to send a call behave alike."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from nodgate import Gate
from nodgate.client import pooled_http, single_http
from nodgate.client.address import Address
from nodgate.errors import NodgateError


@pytest.fixture(params=["single", "pooled"])
async def post(request):
    pool = pooled_http.Pool()
    send = pool.send if request.param == "pooled" else single_http.send
    yield lambda url, body=b"{}", seconds=20: send(Address(url, "t", None), "POST", "/api/x", body, seconds)
    await pool.close()


def serving(handle, path="/api/x"):
    app = web.Application(client_max_size=2**23)
    app.router.add_post(path, handle)
    return TestServer(app)


def url_of(server, path=""):
    return f"http://127.0.0.1:{server.port}{path}"


@pytest.mark.parametrize("prefix", ["/gate", "/审批", "/%E5%AE%A1%E6%89%B9"])
async def test_a_large_body_goes_under_a_prefix_and_comes_back_in_chunks(post, prefix):
    async def echo(request):
        assert request.headers["Authorization"] == "Bearer t"
        response = web.Response(body=await request.read())
        response.enable_chunked_encoding()
        return response

    async with serving(echo, "/{prefix:gate|审批}/api/x") as server:
        assert await post(url_of(server, prefix), body := b"x" * 3_000_000) == (200, body)


async def test_a_redirect_is_not_followed(post):
    async def redirect(request):
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    async with serving(redirect) as server:
        assert await post(url_of(server)) == (307, b"")


@pytest.mark.parametrize("fault", ["silence", "cut short", "closed port"])
async def test_only_a_call_that_was_sent_may_have_arrived(post, fault):
    over = asyncio.Event()

    async def fail(request):
        if fault == "silence":
            await over.wait()
        else:
            request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}")
            request.transport.close()
        return web.Response()

    async with serving(fail) as server:
        url = url_of(server)
        if fault == "closed port":
            await server.close()
        with pytest.raises(single_http.NoReply) as failure:
            await post(url, seconds=0.2 if fault == "silence" else 20)
        over.set()
    assert failure.value.may_have_arrived == (fault != "closed port")


async def test_tls_to_a_plain_port_is_named_as_the_fault(post):
    async def greet(reader, writer):
        await reader.read(4096)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        with pytest.raises(single_http.TlsFailed):
            await post(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")


@pytest.mark.parametrize(
    ("reply", "cause"), [("<html>", "is not nodgate"), ('{"id": 5}', "upgrade this client")]
)
async def test_a_reply_that_cannot_be_read_is_told_from_one_of_another_version(reply, cause):
    async def answer(request):
        return web.Response(text=reply)

    async with serving(answer, "/api/submit") as server, Gate.connect(url_of(server), "token") as gate:
        with pytest.raises(NodgateError, match=cause):
            await gate.submit("refund")
