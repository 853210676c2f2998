"""Where an agent is called back. It shares no code with the service."""

import asyncio
import base64
import hmac
import json
import secrets
from collections import defaultdict

from aiohttp import web
from aiohttp.test_utils import RawTestServer


class Receiver:
    def __init__(self, ledger):
        self.fault = None
        """While it is "refuse", events get a 503. While it is "lose_reply", they arrive and get no answer."""
        self.woken = defaultdict(asyncio.Event)
        """By request."""
        self._ledger = ledger
        self._key = secrets.token_bytes(32)
        self._event_ids = {}
        self._server = RawTestServer(self._handle)

    async def __aenter__(self):
        await self._server.start_server()
        self.origin = f"http://127.0.0.1:{self._server.port}"
        return self

    async def __aexit__(self, *_):
        await self._server.close()

    def delivery(self):
        secret = f"whsec_{base64.b64encode(self._key).decode()}"
        return {"type": "webhook", "url": self.origin, "registration_id": "faults", "signing_secret": secret}

    async def _handle(self, request):
        body, headers = await request.read(), request.headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = f"v1,{base64.b64encode(hmac.digest(self._key, signed, 'sha256')).decode()}"
        self._ledger.expect(headers["webhook-signature"] == signature, "A webhook is wrongly signed", body)
        if (event := json.loads(body))["type"] == "webhook.verification":
            return web.json_response({"challenge": event["challenge"]})
        first_id = self._event_ids.setdefault(event["request_id"], event["id"])
        self._ledger.expect(event["id"] == first_id, "A request ended twice, by its webhooks", event)
        self._ledger.counts["webhooks spoilt" if self.fault else "webhooks"] += 1
        if self.fault == "refuse":
            return web.Response(status=503)
        self.woken[event["request_id"]].set()
        if self.fault and request.transport:
            request.transport.abort()
        return web.Response(status=204)
