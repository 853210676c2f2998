"""Chromium over what stands between it and the service: TLS, nginx, two nodes, and networks that fail."""

import asyncio
import re
import shutil
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
import trustme

from nodgate.web import site
from support.processes import ROOT, free_port, process
from support.world import ADMIN, until
from web.scenery import CHANNELS, code_for
from web.user import button, card, click, go, press, visit

pytestmark = [pytest.mark.browser, pytest.mark.sqlite_only]

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"


@pytest.fixture
def certificate(tmp_path):
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        path := tmp_path / "tls.pem"
    )
    return path


@pytest.fixture
async def no_polling(page, monkeypatch):
    """So that only the stream can bring news, and only because something has happened."""
    monkeypatch.setattr(site, "POLL_SECONDS", 600)
    await page.add_init_script("window.setInterval = () => {}")


@asynccontextmanager
async def nginx(folder, certificate, port, *worlds):
    """With the manual's own `location`. It gives each request to the next service in turn."""
    location = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs/guides/web.md").read_text("utf-8"))[1]
    servers = "".join(f"server {urlsplit(world.url).netloc};" for world in worlds)
    scratch = "".join(
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {scratch} upstream nodes {{ {servers} }}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {certificate};
                {location.replace("127.0.0.1:8787", "nodes")}
            }}
        }}""")
    async with process(NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log") as child:
        await until(lambda: (folder / "nginx.pid").exists() or child.returncode is not None)
        assert child.returncode is None, (folder / "error.log").read_text()
        yield


async def sign_in_and_approve(page, url, world):
    """The request is made once the stream is open."""
    async with page.expect_response(re.compile("/news")):
        await page.goto(f"{url}/sign-in#{await code_for(world.operator)}")
    request = await world.gate.submit("refund")
    await press(card(page, request), "Approve")
    assert await world.gate.wait(request)
    [cookie] = await page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
    assert cookie["path"] == urlsplit(page.url).path.rstrip("/")


async def test_over_tls(start, page, certificate, no_polling):
    url = f"https://localhost:{(port := free_port())}"
    tls = {"tls_cert": str(certificate), "tls_key": str(certificate), "public_url": url}
    await sign_in_and_approve(page, url, await start(CHANNELS, server={"listen": f"127.0.0.1:{port}", **tls}))


@pytest.mark.programs(NGINX)
async def test_behind_nginx_with_a_path(start, page, expect, tmp_path, certificate, no_polling):
    url = f"https://localhost:{(port := free_port())}/gate"
    world = await start(CHANNELS, server={"public_url": url})
    async with nginx(tmp_path, certificate, port, world):
        await sign_in_and_approve(page, url, world)
        await go(page, "History")
        await page.get_by_role("link", name="refund").last.click()
        await expect(page.locator("#story")).to_contain_text("through web")
        await visit(page, f"{url}/trust")
        await expect(page.locator("h1")).to_have_text("Trust")


@pytest.mark.postgres
@pytest.mark.programs(NGINX)
async def test_a_session_spans_two_nodes(start, new_schema, page, expect, tmp_path, certificate):
    url, database = f"https://localhost:{(port := free_port())}/gate", new_schema()
    nodes = [await start(CHANNELS, database=database, server={"public_url": url}) for _ in range(2)]
    async with nginx(tmp_path, certificate, port, *nodes):
        await sign_in_and_approve(page, url, nodes[0])
        await nodes[0].stop()
        request = await nodes[1].gate.submit("refund", {"n": 2})
        await press(card(page, request), "Approve")
        assert await nodes[1].gate.wait(request)
        await expect(page.locator("#offline")).to_be_hidden()


async def test_a_decision_in_the_chat_shows_at_once(no_polling, telegram, panel, page, expect):
    first, second = await panel.gate.submit("refund"), await panel.gate.submit("deploy")
    await expect(page.locator(".waits")).to_have_count(2)
    await telegram.tap(await telegram.card(first.code), "Approve")
    await expect(card(page, first)).to_contain_text(f"Approved by {(await panel.gate.wait(first)).approver}")
    await telegram.command(ADMIN, f"/reject {second.code} Not today")
    await expect(card(page, second)).to_contain_text("Not today")
    await telegram.command(ADMIN, "/pause 30")
    await expect(page.locator("#mode")).to_have_text("Paused")


@asynccontextmanager
async def line_to(world):
    """Gives its address and an event. While that is clear, no byte passes and nothing closes."""
    passing, writers = asyncio.Event(), []
    passing.set()

    async def pipe(reader, writer):
        writers.append(writer)
        with suppress(ConnectionError):
            while chunk := await reader.read(65536):
                await passing.wait()
                writer.write(chunk)
        writer.close()

    async def serve(near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", urlsplit(world.url).port)
        await asyncio.gather(pipe(near_reader, far_writer), pipe(far_reader, near_writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", passing
        finally:
            passing.set()
            for writer in writers:
                writer.close()


async def test_a_line_that_goes_silent(start, page, expect):
    world = await start(CHANNELS)
    await page.clock.install()
    async with line_to(world) as (url, passing):
        async with page.expect_response(re.compile("/news")):
            await page.goto(f"{url}/sign-in#{await code_for(world.operator)}")
        await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        passing.clear()
        request = await world.gate.submit("refund")
        await page.clock.run_for(18_000)
        await expect(page.locator("#offline")).to_be_visible()
        await expect(page.get_by_text("Nothing is waiting")).to_be_hidden()
        passing.set()
        await expect(button(page, "Approve")).to_be_enabled()
        await expect(page.locator("#offline")).to_be_hidden()
        passing.clear()
        await click(button(page, "Approve"))
        await expect(page.locator("[aria-busy] .busy")).to_be_visible()
        passing.set()
        assert await world.gate.wait(request)


async def test_signing_in_without_a_network_and_again_after_a_restore(start, page, expect, tmp_path):
    world = await start(CHANNELS, server={"listen": f"127.0.0.1:{free_port()}"})
    await page.route("**/s/*/sign-in", lambda route: route.abort(), times=1)
    await page.goto(f"{world.url}/sign-in#{await code_for(world.operator)}")
    await expect(page.get_by_role("heading")).to_have_text("nodgate cannot be reached")
    await press(page, "Try again")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    await world.stop()
    shutil.copyfile(world.state / "nodgate.db", tmp_path / "backup.db")
    await expect(card(page, await (await world.start()).gate.submit("refund"))).to_be_visible()
    await world.stop()
    shutil.copyfile(tmp_path / "backup.db", world.state / "nodgate.db")
    await world.start()
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
