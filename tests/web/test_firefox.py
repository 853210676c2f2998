"""The panel in Firefox, which also keeps a form's values through Back and through a reload."""

import pytest

from web.firefox import firefox
from web.scenery import CHANNELS, POLICY, code_for

pytestmark = [pytest.mark.browser, pytest.mark.sqlite_only, pytest.mark.programs("firefox-esr")]


async def test_deciding_pausing_and_going_back(start, tmp_path):
    world = await start(CHANNELS + POLICY)
    gate, editor = world.gate, world.operator.identity("default")
    await editor.edit("soul", "kind")
    async with firefox(tmp_path / "profile") as tab:
        await tab.goto(f"{world.url}/sign-in#{await code_for(world.operator)}")
        await tab.find("#nothing")
        approved = await gate.submit("refund")
        await tab.click("[action='do/approve'] button")
        assert await gate.wait(approved)

        edited = await gate.submit("shell.execute", {"command": "ls"}, accept_edits=True)
        await tab.click(f"[aria-controls=edit-{edited.code}]")
        await tab.type("[name=command]", "nice ")
        await tab.click("[action='do/edit'] > button")
        await tab.click("[name=seen]")
        assert (await gate.wait(edited)).arguments == {"command": "nice ls"}

        rejected = await gate.submit("refund", {"n": 2})
        await tab.click(f"#card-{rejected.code} .pick")
        await tab.type("#picked [name=note]", "no")
        await tab.click("#picked .danger")
        assert (await gate.wait(rejected)).note == "no"

        await tab.click("nav [href=trust]")
        await tab.type("#level-default select", "5")
        for leave in ("location.reload()", "location.assign('history')"):
            await tab.evaluate(f"document.body.id = 'left'; {leave}")
            await tab.find("body:not(#left)")
        await tab.evaluate("history.back()")
        await tab.find("#level-default [value='3']:checked")
        await tab.click("[action='do/pause'] button")
        await tab.find("#controls.paused")
        assert (await world.operator.status()).paused_until == (await world.events())[-1].at + 30 * 60_000

        await tab.click("nav [href=identity]")
        await tab.click("[aria-controls=edit-soul]")
        await tab.type("#edit-soul textarea", "be ")
        await tab.click("#edit-soul .primary")
        await tab.find("#edit-soul[hidden]")
        assert (await editor.read()).soul == "be kind"
