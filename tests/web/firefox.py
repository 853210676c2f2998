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
_VISIBLE = "element.checkVisibility()"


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

    async def find(self, selector, then="true"):
        """Waits for the element, and in the same step does `then` to it, since the page may disable it."""
        script = f"""document.readyState === "complete" && [document.querySelector({json.dumps(selector)})]
            .some((element) => element && ({then}))"""

        async def found():
            return (await self.evaluate(script)).get("value") or await asyncio.sleep(0.05)

        await until(found, 60)

    async def click(self, selector):
        await self.find(f"{selector}:not(:disabled)", f"{_VISIBLE} && !element.click()")

    async def type(self, selector, text):
        await self.find(selector, f"{_VISIBLE} && !element.focus()")
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        said = await self.send(
            "input.performActions", context=self._id, actions=[{"type": "key", "id": "key", "actions": keys}]
        )
        assert "error" not in said, said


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
