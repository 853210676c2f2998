"""Waits for requests to end. When many wait, they share calls, and so connections."""

import asyncio
from typing import Any, cast
from weakref import WeakKeyDictionary

from nodgate.client.transport import Transport
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.requests import WAIT_TOGETHER

MAX_SINGLE_WAITS = 256
BRIEF_SECONDS = 1.0
# A group's call is restarted for a new member at most this often.
JOIN_SECONDS = 0.1


class _Group:
    def __init__(self, transport: Transport) -> None:
        self.waiters: dict[asyncio.Future[Request], str] = {}
        self._transport = transport
        self._task: asyncio.Task[None] | None = None
        self._joined: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    def join(self, request_id: str) -> asyncio.Future[Request]:
        future = asyncio.get_running_loop().create_future()
        self.waiters[future] = request_id
        if not self._joined.done():
            self._joined.set_result(None)
        self._task = self._task or asyncio.create_task(self._run())
        return future

    def leave(self, future: asyncio.Future[Request]) -> None:
        del self.waiters[future]
        if self._task and not self.waiters:
            self._task.cancel()
            self._task = None

    async def _run(self) -> None:
        while True:
            await asyncio.sleep(0)  # Lets answered waiters leave, and new ones join.
            self._joined = asyncio.get_running_loop().create_future()
            if not (waiting := {future: name for future, name in self.waiters.items() if not future.done()}):
                continue
            first, *others = waiting.values()
            fields = {"id": first, "others": others, "seconds": self._transport.longest_wait}
            call: asyncio.Future[Any] = asyncio.ensure_future(self._transport.call("wait", Request, fields))
            try:
                await asyncio.wait([call], timeout=JOIN_SECONDS)
                await asyncio.wait([call, self._joined], return_when=asyncio.FIRST_COMPLETED)
            finally:
                unanswered = call.cancel()
            for future, request_id in () if unanswered else waiting.items():
                if future.done():
                    continue
                if error := call.exception():
                    future.set_exception(error)
                elif call.result().id == request_id and call.result().status != "pending":
                    future.set_result(call.result())


class Waiting:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._alone = 0
        self._groups: WeakKeyDictionary[asyncio.AbstractEventLoop, list[_Group]] = WeakKeyDictionary()

    async def ended(self, request_id: str) -> Request:
        # Joining a group takes a moment, so half the calls are kept for an answer that comes at once.
        if self._alone < MAX_SINGLE_WAITS and (
            ended := await self._wait_alone(request_id, self._alone >= MAX_SINGLE_WAITS // 2)
        ):
            return ended
        groups = self._groups.setdefault(asyncio.get_running_loop(), [])
        if not (group := next((g for g in reversed(groups) if len(g.waiters) < WAIT_TOGETHER), None)):
            groups.append(group := _Group(self._transport))
        future = group.join(request_id)
        try:
            return await future
        except NodgateError as error:
            if error.code != "not_found":  # That may be about another member, so each then waits alone.
                raise
        finally:
            group.leave(future)
            if not group.waiters:
                groups.remove(group)
        return cast(Request, await self._wait_alone(request_id, briefly=False))

    async def _wait_alone(self, request_id: str, briefly: bool) -> Request | None:
        fields = {"id": request_id, "seconds": BRIEF_SECONDS if briefly else self._transport.longest_wait}
        self._alone += 1
        try:
            while (request := await self._transport.call("wait", Request, fields)).status == "pending":
                if briefly:
                    return None
            return request
        finally:
            self._alone -= 1
