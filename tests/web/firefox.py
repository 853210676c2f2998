"""Drives Firefox over WebDriver BiDi, since Playwright takes only a build of its own."""

import asyncio
import itertools
import json
import re
from contextlib import asynccontextmanager

import aiohttp

from support.processes import process
from support.world import until

# With no DNS it reaches only addresses that a test names.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "fission.autostart": False,
}


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers, self.faults = socket, itertools.count(), []

    async def send(self, method, **params):
        await self._socket.send_json(
            {"id": (number := next(self._numbers)), "method": method, "params": params}
        )
        while (said := await self._socket.receive_json()).get("id") != number:
            if said["params"].get("type") == "javascript" and said["params"]["level"] == "error":
                self.faults.append(said["params"]["text"])
        return said.get("result", said)

    async def open(self):
        await self.send("session.new", capabilities={})
        await self.send("session.subscribe", events=["log.entryAdded"])
        self._id = (await self.send("browsingContext.getTree"))["contexts"][0]["context"]
        return self

    async def goto(self, url):
        await self.send("browsingContext.navigate", context=self._id, url=url, wait="none")

    async def evaluate(self, script):
        said = await self.send(
            "script.evaluate", expression=script, target={"context": self._id}, awaitPromise=False
        )
        return said.get("result", {})

    async def find(self, selector):
        """Waits for the element."""

        async def found():
            script = f"document.readyState === 'complete' && document.querySelector({json.dumps(selector)})"
            return (await self.evaluate(script)).get("sharedId") or await asyncio.sleep(0.05)

        return await until(found, 60)

    async def _act(self, kind, actions):
        said = await self.send(
            "input.performActions", context=self._id, actions=[{"type": kind, "id": kind, "actions": actions}]
        )
        assert "error" not in said, said

    async def click(self, selector):
        origin = {"type": "element", "element": {"sharedId": await self.find(f"{selector}:not(:disabled)")}}
        await self.evaluate(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})"
        )
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self._act("pointer", [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}, *press])

    async def type(self, selector, text):
        await self.find(selector)
        await self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")
        await self._act(
            "key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        )


@asynccontextmanager
async def firefox(profile):
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = (
        "firefox-esr",
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    )
    async with process(*command) as child, aiohttp.ClientSession() as http:
        while not (address := re.search(r"ws://\S+", line := (await child.stderr.readline()).decode())):
            assert line, "Firefox has ended."
        async with http.ws_connect(f"{address[0]}/session") as socket:
            tab = await Tab(socket).open()
            try:
                yield tab
            finally:
                await tab.send("browser.close")
        await child.communicate()
    assert tab.faults == []
