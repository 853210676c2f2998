"""A signed-in visitor over plain HTTP, and a Chromium that the tests share."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from contextlib import AsyncExitStack

import aiohttp
import pytest

from support.panel import Visitor
from support.world import TEAM, until
from web.scenery import CHANNELS, POLICY, code_for
from web.user import visit

QUIET = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --password-store=basic
    --blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"""
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"


@pytest.fixture
async def visitor():
    async with AsyncExitStack() as stack:

        async def visitor(world, approver=None):
            http = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
            one = Visitor(world, http)
            if approver:
                assert (await one.redeem(await code_for(approver))).ok
            return one

        yield visitor


@pytest.fixture
async def world(start):
    return await start(CHANNELS + POLICY, approvers=TEAM)


@pytest.fixture
async def admin(world, visitor):
    return await visitor(world, await world.approver("admin"))


@pytest.fixture
def expect():
    expect = pytest.importorskip("playwright.async_api").expect
    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """Its address for debuggers. It is a process of its own, since each test has its own event loop."""
    program = shutil.which("chromium") or pytest.skip("Needs chromium.")
    profile = tmp_path_factory.mktemp("chromium")
    flags = [*QUIET.split(), ONLY_LOOPBACK, "--remote-debugging-port=0", f"--user-data-dir={profile}"]
    log, env = profile / "log", {"HOME": str(profile), "PATH": os.environ["PATH"]}
    with log.open("wb") as err:
        child = subprocess.Popen(
            [program, *flags, "about:blank"], stderr=err, env=env, start_new_session=True
        )
    try:
        yield asyncio.run(until(lambda: re.search(r"(ws://\S+)\n", log.read_text("utf-8")), 90))[1]
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@pytest.fixture
async def page(expect, chromium):
    """Any script error, or anything that the content security policy refuses, fails the test."""
    from playwright.async_api import async_playwright

    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        context = await browser.new_context(
            viewport={"width": 1280, "height": 900}, timezone_id="Asia/Shanghai", ignore_https_errors=True
        )
        page = await context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
        await context.close()
    assert faults == []


@pytest.fixture
async def panel(telegram, start, page):
    """A service, with the page signed in to it as `lead`."""
    channels = CHANNELS.replace('"web"', '"web", "telegram"')
    world = await start(channels + POLICY, telegram=telegram, approvers=TEAM)
    world.link = f"{world.url}/sign-in#{await code_for(await world.approver('lead'))}"
    await visit(page, world.link)
    return world
