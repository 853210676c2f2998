"""A visitor of the panel, over plain HTTP."""

import secrets

from nodgate.web import site


class Visitor:
    def __init__(self, world, http):
        self.world, self.http, self.cookie, self.key = world, http, "", ""
        self.folder = f"/s/{secrets.token_hex(16)}"

    async def send(self, method, path, body=None, **headers):
        headers = {"Cookie": self.cookie, site.KEY_HEADER: self.key} | headers
        url = self.world.url + ("" if (method, path) == ("GET", "/sign-in") else self.folder) + path
        response = await self.http.request(method, url, json=body, headers=headers)
        await response.read()
        return response

    async def redeem(self, code, **headers):
        response = await self.send("POST", "/sign-in", **{site.KEY_HEADER: code}, **headers)
        if response.ok:
            self.cookie = response.headers["Set-Cookie"].partition(";")[0]
            self.key = (await response.json())["key"]
        return response

    async def page(self, path, status=200):
        response = await self.send("GET", path)
        assert response.status == status, await response.text()
        return await response.text()

    async def do(self, action, status=200, **form):
        response = await self.send("POST", f"/do/{action}", form)
        assert response.status == status, await response.text()
        return await response.json()
