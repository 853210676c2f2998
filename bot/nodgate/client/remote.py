"""A service in another process, over `/api`."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Hashable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import msgspec

from nodgate import disk
from nodgate.client import address, single_http
from nodgate.client.single_http import NoReply, TlsFailed
from nodgate.client.transport import Transport
from nodgate.config.locate import ConfigPath
from nodgate.errors import FileFactsNeeded, NodgateError
from nodgate.protocol import wire
from nodgate.text import jsonvalue

if TYPE_CHECKING:
    from nodgate.client.pooled_http import Pool

log = logging.getLogger(__name__)

T = TypeVar("T")

REPLY_SECONDS = 30
_LONGEST_PAUSE = 0.5


@cache
def _decoder(gives: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(gives, float_hook=jsonvalue.exact_number)


class Remote(Transport):
    longest_wait: float = 50  # Under the minute after which proxies tend to give up.

    def __init__(
        self,
        url: str | None,
        token: str | None,
        config: ConfigPath,
        token_file: str,
        patience: float,
        *,
        first_patience: float | None = None,
        pooled: bool = True,
    ) -> None:
        """`patience` is how many seconds the service may stay away; `first_patience`, before any reply.

        A command that makes few calls starts sooner if it is not `pooled`.
        """
        self._where = (url, token, config, token_file)
        self._filesystem_id = disk.filesystem_id()
        self._patience = patience
        self._first_patience = first_patience
        self._found: address.Address | None = None
        self._pooled = pooled
        self._pool: Pool | None = None

    async def close(self) -> None:
        if self._pool:
            await self._pool.close()

    async def call(self, operation: str, gives: type[T], fields: Mapping[str, Any]) -> T:
        if operation not in ("submit", "consume"):
            return await self._exchange(operation, gives, fields)
        fields, files = {**fields, "view": self._filesystem_id}, disk.Disk()
        while True:
            try:
                return await self._exchange(operation, gives, fields)
            except FileFactsNeeded as check:
                facts = await asyncio.to_thread(files.answer_all, check.questions)
                fields = {**fields, "seen": fields.get("seen", {}) | facts}

    async def _exchange(self, operation: str, gives: type[T], fields: Mapping[str, Any]) -> T:
        body, decoder = wire.encode(fields)[1], _decoder(cast(Hashable, gives))
        method, give_up_at, pause = "POST", None, 0.02
        while True:
            try:
                result: T = decoder.decode(
                    await self._send(method, operation, body, fields.get("seconds", 0))
                )
                self._first_patience = None
                return result
            except msgspec.ValidationError:
                cause = "The reply is not understood. If the service is a newer nodgate, upgrade this client."
                raise NodgateError("unavailable", cause) from None
            except msgspec.DecodeError:
                raise NodgateError(
                    "unavailable", "What answers at the service's URL is not nodgate."
                ) from None
            except NoReply as outage:
                patience = self._patience if self._first_patience is None else self._first_patience
                give_up_at = give_up_at or time.monotonic() + patience
                if time.monotonic() >= give_up_at:
                    raise NodgateError("unavailable", str(outage)) from None
                # With a key, a repeat joins the first call. PUT is taken only for what is safe to do twice.
                if outage.may_have_arrived and not (fields.get("key") or fields.get("retry_key")):
                    method = "PUT"
                if pause < _LONGEST_PAUSE <= pause * 2 and self._first_patience is None:
                    log.warning("The service is away. Trying again for up to %g s.", patience)
                if fields.get("seconds"):
                    # Only a reply shows that the service is back, and a long wait would hide a second outage.
                    fields = {**fields, "seconds": 0}
                    body = wire.encode(fields)[1]
            self._found = None
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _send(self, method: str, operation: str, body: bytes, waits: float) -> bytes:
        try:
            url, token, proxy = found = self._found = self._found or address.find(*self._where)
        except NodgateError as error:
            if error.code == "unavailable":
                raise NoReply(error.message, may_have_arrived=False) from None
            raise
        if self._pool is None and (self._pooled or proxy):
            from nodgate.client import pooled_http

            self._pool = pooled_http.Pool()
        send = self._pool.send if self._pool else single_http.send
        try:
            status, reply = await send(found, method, f"/api/{operation}", body, waits + REPLY_SECONDS)
        except TlsFailed as error:
            raise NodgateError(
                "unavailable",
                f"TLS to {url} failed: {error}. Use the name on its certificate; "
                "SSL_CERT_FILE names your own CA.",
            ) from None
        except NoReply as error:
            remedy = "Start it with `nodgate serve`, or correct NODGATE_URL."
            detour = (
                " The call went through your environment's proxy, which NO_PROXY bypasses." if proxy else ""
            )
            cause = f"nodgate does not answer at {url}. {remedy}{detour}"
            raise NoReply(cause, may_have_arrived=error.may_have_arrived) from None
        if status == 200:
            return reply
        if status == 405 and method == "PUT":
            raise NodgateError("unavailable", f"The reply was lost, so `{operation}` may or may not be done.")
        refusal = NodgateError("unavailable", f"{url} answers with status {status}, and not as nodgate.")
        with contextlib.suppress(msgspec.DecodeError, KeyError, TypeError):
            error_body = jsonvalue.decode(reply)["error"]
            refusal = NodgateError(error_body["code"], error_body["message"])
            refusal = FileFactsNeeded(error_body["questions"]) if refusal.code == "look_first" else refusal
        if status in (502, 503, 504):
            raise NoReply(refusal.message, may_have_arrived=True)
        if refusal.code in ("unauthenticated", "forbidden") and token == address.shell_token():
            # An agent's token that is still exported takes precedence over the operator's.
            raise NodgateError(refusal.code, f"{refusal} This one is from NODGATE_TOKEN.")
        raise refusal
