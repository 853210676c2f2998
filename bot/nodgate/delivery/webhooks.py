"""Calls agents back, signed as Standard Webhooks. An event only wakes a run, which then asks the service."""

import asyncio
import base64
import hmac
import logging
import secrets
from functools import partial

import aiohttp

from nodgate.config.fields import origin_of
from nodgate.core import ids, net, times
from nodgate.delivery.errors import TryAgain
from nodgate.errors import NodgateError
from nodgate.service import waiters
from nodgate.service.context import Context
from nodgate.service.outbox import webhooks
from nodgate.service.outbox.webhooks import Event, Webhook
from nodgate.text import jsonvalue

log = logging.getLogger(__name__)

ATTEMPT_SECONDS = 10
AT_ONCE = 8
POLL_SECONDS = 1.0
_LONGEST_REPLY = 4096


def signing_key(secret: str) -> bytes:
    """Raises ValueError."""
    key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    if not secret.startswith("whsec_") or not 24 <= len(key) <= 64:
        raise ValueError
    return key


def _session() -> aiohttp.ClientSession:
    """It has no limit on connections, which a few slow receivers could use up, and keeps no cookies."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


async def _post(ctx: Context, session: aiohttp.ClientSession, to: Webhook, message: dict[str, str]) -> bytes:
    """Gives the start of the reply. An error never quotes the URL's path, which may be secret."""
    if origin_of(to.url) not in ctx.settings.server.webhook_origins:
        raise TryAgain("server.webhook_origins does not list it")
    body, sent_at = jsonvalue.encode(message), times.now() // 1000
    signature = hmac.digest(signing_key(to.secret), f"{message['id']}.{sent_at}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message["id"],
        "webhook-timestamp": str(sent_at),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        async with (
            asyncio.timeout(ATTEMPT_SECONDS),
            session.post(
                to.url, data=body, headers=headers, allow_redirects=False, proxy=net.proxy_for(to.url)
            ) as response,
        ):
            if not 200 <= response.status < 300:
                redirect = ", and no redirect is followed" if 300 <= response.status < 400 else ""
                raise TryAgain(f"it answered with status {response.status}{redirect}")
            return await response.content.readexactly(_LONGEST_REPLY)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial
    except TimeoutError:
        raise TryAgain(f"it did not answer within {ATTEMPT_SECONDS} s") from None
    except aiohttp.ClientError as error:
        cause = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
        raise TryAgain(f"the connection failed ({cause})") from None


async def verify(ctx: Context, to: Webhook, registration_id: str, agent_id: str) -> None:
    """Has the receiver show that it holds the secret, and expects this registration."""
    now, challenge = ctx.db.now(), secrets.token_urlsafe(24)
    message = {
        "id": ids.new_id(now),
        "type": "webhook.verification",
        "registration_id": registration_id,
        "instance_id": agent_id,
        "created_at": times.iso(now),
        "challenge": challenge,
    }
    try:
        async with _session() as session:
            if not _echoes(await _post(ctx, session, to, message), challenge):
                raise TryAgain("its answer is not the JSON object with the `challenge` that it was sent")
    except TryAgain as failure:
        text = f"The receiver at {origin_of(to.url)} cannot be verified: {failure}."
        log.warning("%s", text)  # The protocol's SDK shows only the code.
        raise NodgateError("webhook_verification_failed", text) from None


def _echoes(reply: bytes, challenge: str) -> bool:
    try:
        return bool(jsonvalue.loads(reply) == {"challenge": challenge})
    except NodgateError:
        return False


class Webhooks:
    """Each agent has a queue of its own, so that a slow receiver holds up no other, and no card."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._busy: set[str] = set()

    async def run(self) -> None:
        async with _session() as session, asyncio.TaskGroup() as queues:
            while True:
                with self._ctx.waiters.watch(waiters.ANY_CARD) as watch:
                    try:
                        for agent_id in await webhooks.agents_due(self._ctx.db) - self._busy:
                            self._busy.add(agent_id)
                            queues.create_task(self._drain(session, agent_id))
                    except NodgateError as error:
                        log.warning("The webhooks' outbox cannot be read: %s", error)
                    # Under a flood of commits, reading after each would cost more than sending.
                    await asyncio.sleep(0.02)
                    await watch.changed(POLL_SECONDS)

    async def _drain(self, session: aiohttp.ClientSession, agent_id: str) -> None:
        db = self._ctx.db
        try:
            while due := await webhooks.due(db, agent_id, AT_ONCE):
                results = await asyncio.gather(*(self._send(session, *each) for each in due))
                await asyncio.gather(
                    *(
                        db.write(partial(webhooks.sent if arrived else webhooks.put_off, event=event))
                        for (_, event), arrived in zip(due, results, strict=True)
                    )
                )
        except NodgateError as error:
            log.warning("Sending webhooks failed, and is tried again: %s", error)
        finally:
            self._busy.remove(agent_id)

    async def _send(self, session: aiohttp.ClientSession, to: Webhook, event: Event) -> bool:
        message = {
            "id": event.id,
            "type": "request.resolved",
            "instance_id": event.agent_id,
            "request_id": event.request_id,
            "created_at": times.iso(event.created_at),
        }
        try:
            await _post(self._ctx, session, to, message)
        except Exception as error:
            log.warning(
                "The webhook to %s for request %s failed, and is tried again: %s",
                origin_of(to.url),
                event.request_id,
                error,
                exc_info=not isinstance(error, TryAgain),
            )
            return False
        return True
