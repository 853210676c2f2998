"""The panel in Chromium. Needs the `browser` group, and `npm install` in this folder."""

import asyncio
from pathlib import Path

import pytest
from aiohttp import test_utils, web

from support.processes import free_port
from web.scenery import CHANNELS, code_for, furnish
from web.user import button, card, click, go, pick, press, visit

pytestmark = [pytest.mark.browser, pytest.mark.sqlite_only]

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
SCRIPT = "<script>window.ran=1</script><img src=x onerror=ran=1>"
TOO_SMALL_FOR_A_FINGER = """[...document.querySelectorAll("a, button, summary, select, input")]
    .filter((control) => {
        const target = control.type === "checkbox" ? control.closest("label") : control
        const { width, height } = target.getBoundingClientRect()
        return width && Math.min(width, height) < 43.5
    }).map((control) => control.outerHTML)"""


@pytest.fixture
def world(panel):
    return panel


async def test_a_request_appears_and_a_click_releases_its_agent(telegram, world, page, expect):
    await page.evaluate("window.neverReloaded = true")
    asking = asyncio.ensure_future(world.gate.request("shell.execute", {"command": "make deploy"}))
    await expect(page.locator(".card pre")).to_have_text("make deploy")
    await expect(page).to_have_title("(1) Waiting · nodgate")
    countdown = page.get_by_role("timer")
    await expect(countdown).not_to_have_text(await countdown.inner_text())
    in_chat = await telegram.card()
    await press(page, "Approve")
    decision = await asking
    assert decision
    assert decision.approver == "lead"
    await telegram.until(lambda: "Approved by lead" in in_chat.text)
    await decision.report("failed")
    await expect(page.locator(".card .status")).to_contain_text("ran and FAILED")
    assert await page.evaluate("window.neverReloaded")


async def test_nothing_slides_under_the_pointer(world, page, expect):
    above, aimed, below = [await world.gate.submit("refund", {"n": n}) for n in range(3)]
    approve = button(card(page, aimed), "Approve")
    await approve.hover()
    await expect(approve).to_be_enabled()
    box = await approve.bounding_box()
    # Tells whether a card could be clicked at the moment it came.
    await page.evaluate("""new MutationObserver(([{addedNodes: [card]}]) => {
        window.armedOnArrival ??= Boolean(card.querySelector("button:enabled"))
    }).observe(document.querySelector("#cards"), {childList: true})""")

    urgent = await world.gate.submit("db.delete", timeout=100)
    await expect(card(page, urgent)).to_be_attached()
    assert await page.evaluate("window.armedOnArrival") is False
    await world.operator.reject(above, "A long reason. " * 20)
    await world.operator.pause()
    await expect(card(page, above)).to_contain_text("Rejected")
    await page.evaluate("document.querySelector('.ended').endedAt = 0")
    await expect(page.get_by_role("timer").first).not_to_have_text(
        await page.get_by_role("timer").first.inner_text()
    )
    assert await approve.bounding_box() == box

    for _ in range(2):
        await page.mouse.click(box["x"] + 20, box["y"] + 20)
        await expect(card(page, aimed)).to_contain_text("Approved by lead")
    assert [request.id for request in await world.operator.pending()] == [below.id, urgent.id]
    await page.mouse.move(2, 300)
    await expect(card(page, above)).not_to_be_attached()


async def test_each_way_to_answer(world, page, expect):
    gate = world.gate
    opened, granted, first, second = [await gate.submit("refund", {"n": n}) for n in range(4)]
    edited = await gate.submit("shell.execute", {"command": "rm -r a"}, accept_edits=True)
    critical, chained = await gate.submit("db.delete"), await gate.submit("deploy")
    asking = asyncio.ensure_future(gate.question("Which?", ["Red", "Blue"]))

    await press(card(page, chained), "Reject…")
    await page.keyboard.type("Not on ")
    await (await world.approver("admin")).approve(chained)
    await expect(card(page, chained)).to_contain_text("1 of 2")
    await expect(button(card(page, chained), "Reject")).to_be_enabled()
    await page.keyboard.type("Fridays\n")
    assert (await gate.wait(chained)).note == "Not on Fridays"

    await press(card(page, edited), "Edit")
    await card(page, edited).get_by_label("Command").fill("rm -r b")
    await press(page, "Show the change")
    await press(page, "Approve with this change")
    assert (await gate.wait(edited)).arguments == {"command": "rm -r b"}

    await press(card(page, critical), "Approve…")
    await press(page, "Yes, run it")
    assert await gate.wait(critical)

    await press(page, "2. Blue")
    assert (await asking).text == "Blue"

    await pick(page, first, second)
    await expect(button(page, "Approve selected")).to_be_enabled()
    await page.get_by_label("Note (optional)").press("Enter")
    await press(page, "Reject selected")
    assert [(await gate.wait(request)).status for request in (first, second)] == ["denied", "denied"]

    await press(card(page, granted), "Grant")
    await press(card(page, granted), "This tool · 1 h")
    assert await gate.wait(granted)
    await visit(page, f"{world.url}/request?id={opened.code}")
    await press(page, "Approve")
    await expect(page.locator("#story")).to_contain_text("through web")
    await go(page, "Trust")
    await press(page, "Revoke")
    assert await world.operator.grants() == []
    await expect(page.locator("#grants")).to_contain_text("None.")


async def test_nothing_can_be_sent_before_the_script_has_come(world, page, expect):
    request, held = await world.gate.submit("refund"), asyncio.Queue()
    await page.route("**/panel.js", lambda route: held.put_nowait(route))
    await page.reload(wait_until="commit")
    box = await page.locator("[action='do/approve'] button").bounding_box()
    await page.mouse.click(box["x"] + 20, box["y"] + 20)
    await (await held.get()).continue_()
    await press(page, "Approve")
    assert await world.gate.wait(request)


async def test_the_page_outlives_a_restart(start, page, expect):
    world = await start(CHANNELS, server={"listen": f"127.0.0.1:{free_port()}"})
    await visit(page, f"{world.url}/sign-in#{await code_for(world.operator)}")
    await world.stop()
    await expect(page.get_by_text("Offline")).to_be_visible()
    await world.start()
    request = await world.gate.submit("refund")
    await press(card(page, request), "Approve")
    assert await world.gate.wait(request)
    await expect(page.get_by_text("Offline")).to_be_hidden()


async def test_another_server_on_this_host_gets_no_cookie(world, page, expect):
    cookies = []

    async def note(request):
        cookies.extend(request.cookies)
        return web.Response(text="A page of an agent's", content_type="text/html")

    other = web.Application()
    other.router.add_get("/{rest:.*}", note)
    await click(button(page, "中文"))
    await expect(page.locator("h1")).to_have_text("待审批")
    async with test_utils.TestServer(other) as server:
        for path in ("/", "/s/", "/history", f"/s/{'0' * 32}/"):
            await page.goto(str(server.make_url(path)))
    assert set(cookies) == {"nodgate_language"}
    await visit(page, f"{world.url}/s/{'0' * 32}/history?tool=refund")  # A colleague's link.
    await expect(page.locator("[name=tool]")).to_have_value("refund")


async def test_an_open_tab_follows_a_new_sign_in(world, page, expect):
    second = await page.context.new_page()
    await visit(second, f"{world.url}/sign-in#{await code_for(await world.approver('admin'))}")
    request = await world.gate.submit("refund")
    await page.get_by_text("Signed in as admin").wait_for()
    await press(card(page, request), "Approve")
    assert (await world.gate.wait(request)).approver == "admin"


async def test_select_all_leaves_out_the_critical_and_the_unseen(world, page, expect):
    first, critical = await world.gate.submit("refund"), await world.gate.submit("db.delete")
    *between, last = [await world.gate.submit("refund", {"n": n}) for n in range(20)]
    await expect(card(page, last).get_by_role("checkbox")).to_be_enabled()
    await expect(card(page, first).locator("[data-seen]")).to_have_count(2)
    await page.evaluate("scrollTo(0, document.body.scrollHeight)")
    await expect(card(page, last).locator("[data-seen]")).to_have_count(2)
    await press(page, "Select all that you have seen")
    await press(page, "Approve selected")
    assert await world.gate.wait(first)
    assert await world.gate.wait(last)
    assert {critical.id, between[10].id} <= {request.id for request in await world.operator.pending()}


async def test_a_signed_out_visitor_sees_nothing(world, page, expect):
    await world.gate.submit("refund", {"order": "A-7"})
    await expect(page.locator("body")).to_contain_text("A-7")
    assert await page.evaluate("document.cookie") == ""
    await press(page, "Sign out")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert "A-7" not in await page.content()
    await page.goto(world.link)
    await expect(page.get_by_role("heading", level=1)).to_have_text("This link is used or out of date")


@pytest.mark.parametrize(("width", "scheme", "language"), [(1280, "light", "en"), (390, "dark", "zh")])
async def test_every_page_is_accessible_fits_and_keeps_a_script_as_text(
    world, page, expect, width, scheme, language
):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    await page.set_viewport_size({"width": width, "height": 900})
    await page.emulate_media(color_scheme=scheme)
    paths = await furnish(world, SCRIPT + "W" * 100)
    await expect(page.locator(".waits")).to_have_count(7)
    assert await page.evaluate("window.ran") is None
    if language == "zh":
        async with page.expect_event("load"):
            await click(button(page, "中文"))
        await expect(page.locator("h1")).to_have_text("待审批")
    for path in paths.values():
        await visit(page, world.url + path)
        await expect(page.locator("main")).to_contain_text("<script>window.ran=1</script>")
        await page.evaluate("document.querySelectorAll('.drawer').forEach((drawer) => drawer.hidden = false)")
        assert await page.evaluate("[window.ran, document.documentElement.scrollWidth <= innerWidth]") == [
            None,
            True,
        ]
        if width < 640:
            assert await page.evaluate(TOO_SMALL_FOR_A_FINGER) == [], path
        await page.evaluate(AXE.read_text("utf-8"))
        found = (await page.evaluate("axe.run({preload: false})"))["violations"]
        serious = [(v["id"], v["nodes"][0]) for v in found if v["impact"] in ("serious", "critical")]
        assert serious == [], path
    assert all(url.startswith(world.url) for url in fetched)
