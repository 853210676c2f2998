"""Passes every message on as it is, except `tools/call`."""

import asyncio
import contextlib
import logging
import re
import secrets
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp.shared.message import SessionMessage
from mcp_types import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    ErrorData,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from nodgate.client import outcomes
from nodgate.client.decision import Decision
from nodgate.core.lifecycle import CONSUME_WITHIN
from nodgate.core.request import Request
from nodgate.core.request_fields import Outcome
from nodgate.errors import NodgateError
from nodgate.mcp_relay.call import Call, append_note, key_of, outcome, reads_as, still_pending
from nodgate.mcp_relay.held_calls import Holder
from nodgate.mcp_relay.upstream import Upstream

log = logging.getLogger(__name__)

FINISH_SECONDS = 3
SHORTEST_WAIT = 0.5
_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError)


@dataclass(frozen=True)
class RelayOptions:
    name: str
    wait: float
    annotations: bool = True


class Relay:
    """`client` and `server` are each a transport of the SDK: a stream to read and one to write."""

    def __init__(self, holder: Holder, options: RelayOptions, client: Any, server: Any) -> None:
        self._holder, self._options = holder, options
        self._from_client, self._to_client = client
        self._from_server, self._upstream = server[0], Upstream(server[1])
        self._wait = options.wait
        self._session = f"mcp-{secrets.token_hex(6)}"
        # Reading never waits for a busy server, or a cancellation behind it would be seen too late.
        self._passing: asyncio.Queue[JSONRPCMessage] = asyncio.Queue()
        self._calls: dict[RequestId | None, Call] = {}
        self._continuations: list[tuple[str, float, Decision]] = []
        """The repeats that the server has asked for: their digest, their deadline, and the approval."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self, stop: asyncio.Event) -> bool:
        """Until either side has gone, or `stop`. False if it was the server."""
        server = [self._start(self._read_server()), self._start(self._pass_on())]
        loops = [self._start(self._read_client()), asyncio.create_task(stop.wait()), *server]
        keeper = self._start(self._holder.keep_parked())
        try:
            ended, _ = await asyncio.wait(loops, return_when=asyncio.FIRST_COMPLETED)
            return ended.isdisjoint(server)
        finally:
            for loop in (*loops, keeper):
                loop.cancel()
            self._abandon_all()
            self._start(self._holder.withdraw_parked())
            await asyncio.wait(self._tasks, timeout=FINISH_SECONDS)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _reply(self, message: JSONRPCMessage) -> None:
        with contextlib.suppress(*_CLOSED):
            await self._to_client.send(SessionMessage(message))

    async def _pass_on(self) -> None:
        with contextlib.suppress(*_CLOSED):
            while True:
                await self._upstream.send(await self._passing.get())

    async def _read_client(self) -> None:
        async for item in self._from_client:
            if isinstance(item, SessionMessage):  # The SDK has answered what it could not read.
                self._take(item.message)
        self._abandon_all()

    def _take(self, message: JSONRPCMessage) -> None:
        method = getattr(message, "method", "")
        if reads_as(method, "tools/call"):
            if isinstance(message, JSONRPCRequest):  # Without an ID, nobody waits for it.
                self._admit(message)
            return
        if method == "notifications/cancelled" and isinstance(message, JSONRPCNotification):
            call = self._abandon(cancelled_request_id_from_params(message.params), "The client cancelled it")
            if call and not call.forwarded:
                # No client states its time limit, but the SDKs say so when they have reached it.
                if re.search(r"timed? ?out", str((message.params or {}).get("reason")), re.IGNORECASE):
                    self._wait = min(self._wait, max(SHORTEST_WAIT, call.age * 0.8))
                return
        self._passing.put_nowait(message)

    def _admit(self, request: JSONRPCRequest) -> None:
        call = Call(request)
        if key_of(request.id) in self._calls:
            error = ErrorData(code=INVALID_REQUEST, message="A call with this ID is still open.")
        elif not call.well_formed:
            error = ErrorData(
                code=INVALID_PARAMS, message="Give one text `name`, and one object `arguments`."
            )
        else:
            self._calls[key_of(request.id)] = call
            call.task = self._start(self._hold(call))
            return
        self._start(self._reply(JSONRPCError(jsonrpc="2.0", id=request.id, error=error)))

    def _abandon(self, request_id: RequestId | None, why: str) -> Call | None:
        call = self._calls.pop(key_of(request_id), None)
        if call and call.task:
            call.task.cancel()
            if call.decision:
                self._report(call.decision, "finished", f"{why}, so its result is unknown.")
        return call

    def _abandon_all(self) -> None:
        for request_id in list(self._calls):
            self._abandon(request_id, "The connection ended")

    def _report(self, decision: Decision, ending: Outcome, note: str | None) -> None:
        """In the background, so that the reply does not wait for it."""
        self._start(outcomes.report(decision, ending, note))

    async def _hold(self, call: Call) -> None:
        tool = f"{self._options.name}.{call.params['name']}"
        try:
            answer = self._continued(call) or await self._ask(call, tool)
            if isinstance(answer, Request):
                why = still_pending(answer)
            elif not answer:
                why = answer.message
            elif not self._is_open(call):  # A library may swallow a cancellation.
                call.decision, why = answer, outcomes.not_run(tool, "The client has gone.")
            else:
                call.decision = answer
                approved = call.approved(answer)
                call.forwarded = True
                await self._upstream.send(approved)
                return
        except NodgateError as error:
            log.warning("%s", why := outcomes.not_run(tool, error))
        except _CLOSED:
            why = outcomes.not_run(tool, "The server has gone.")
        except Exception:
            log.exception("A call could not be held.")
            why = outcomes.not_run(tool, "The relay failed. Its log has the cause.")
        if call.decision:
            self._report(call.decision, "failed", why)
        if self._is_open(call):
            del self._calls[key_of(call.request.id)]
            await self._reply(call.not_run(why))

    def _is_open(self, call: Call) -> bool:
        return self._calls.get(key_of(call.request.id)) is call

    async def _ask(self, call: Call, tool: str) -> Decision | Request:
        destructive = await self._upstream.is_destructive(call.params["name"], call.request, self._wait / 2)
        responses = call.params.get("inputResponses")
        return await self._holder.hold(
            call.digest(call.params.get("requestState"), responses),
            tool,
            call.arguments,
            self._wait - call.age,
            partial(self._show_progress, call),
            session_id=self._session,
            risk_level="high" if destructive and self._options.annotations else None,
            context=None if responses is None else {"inputResponses": responses},
            # The reply to a call that is run as a task has no room for a note about an edit.
            accept_edits=not call.wants_task,
            hides_arguments=call.continues,
            will_report=True,
        )

    async def _show_progress(self, call: Call, request: Request) -> None:
        if call.token is not None:
            await self._reply(call.waiting(request))

    def _continued(self, call: Call) -> Decision | None:
        """The approval of the call that this one repeats, once, if the server did ask for the repeat."""
        self._continuations = [entry for entry in self._continuations if entry[1] > time.monotonic()]
        digest = call.continues and call.digest(call.params.get("requestState"))
        for index, (expected, _, _) in enumerate(self._continuations):
            if expected == digest:
                return self._continuations.pop(index)[2]
        return None

    async def _read_server(self) -> None:
        with contextlib.suppress(*_CLOSED):
            async for item in self._from_server:
                if isinstance(item, SessionMessage) and self._upstream.observe(item.message):
                    self._follow(item.message)
                    await self._reply(item.message)
                    if getattr(item.metadata, "error_type", None) is SessionNotFoundError:
                        return  # The client repeats the handshake only when it restarts the relay.

    def _follow(self, message: JSONRPCMessage) -> None:
        if isinstance(message, JSONRPCResponse | JSONRPCError):
            call = self._calls.get(key_of(message.id))
            if call and call.decision and call.forwarded:
                del self._calls[key_of(message.id)]
                self._finish(call, call.decision, message)
        elif message.method == "notifications/progress" and message.params:
            for call in self._calls.values():
                if call.token == message.params.get("progressToken"):
                    call.keep_increasing(message.params)

    def _finish(self, call: Call, decision: Decision, reply: JSONRPCResponse | JSONRPCError) -> None:
        if isinstance(reply, JSONRPCResponse) and reply.result.get("resultType") == "input_required":
            digest = call.digest(reply.result.get("requestState"))
            self._continuations.append((digest, time.monotonic() + CONSUME_WITHIN / 1000, decision))
        else:
            self._report(decision, *outcome(reply))
            if note := outcomes.edit_note(decision):
                append_note(reply, note)
