"""The agent's side: ask, wait, run once."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, Self, TypedDict, Unpack

from nodgate.client import guard
from nodgate.client.approver import Approver
from nodgate.client.decision import Answer, Decision
from nodgate.client.identity import Identity
from nodgate.client.transport import Client, Reference, Transport, id_of
from nodgate.client.waiting import Waiting
from nodgate.config import locate
from nodgate.core import ids, times
from nodgate.core.request import Detail, Request
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.settlement import Settlement, settle
from nodgate.protocol.wire import given
from nodgate.text import jsonvalue

WITHDRAW_SECONDS = 2


class Options(TypedDict, total=False):
    """What an agent may say about a call. None of it can make the policy more lenient."""

    reason: str | None
    session_id: str | None
    key: str | None
    again: bool
    timeout: float | str | None
    cwd: str | os.PathLike[str] | None
    context_summary: str | None
    context: Mapping[str, Any] | None
    confidence: float | None
    risk_level: str | None
    on_behalf_of: str | None
    accept_edits: bool
    has_rollback: bool
    hides_arguments: bool
    will_report: bool


def _new_key() -> str:
    return ids.new_id(times.now())


def _keyed(fields: dict[str, Any]) -> dict[str, Any]:
    return fields if "key" in fields else {**fields, "retry_key": _new_key()}


class Gate(Client):
    _TOKEN_FILE, _PATIENCE = locate.AGENT_TOKEN_FILE, 30

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._waiting = Waiting(transport)

    @classmethod
    def embedded(
        cls, config: locate.ConfigPath = None, *, agent: str = "default", terminal: bool = True
    ) -> Self:
        """The whole service in this process, for as long as `async with` lasts.

        With `terminal=False` it never prompts, for a program that needs standard input itself.
        """
        from nodgate.client.local import Embedded

        return cls(Embedded(config, agent, terminal))

    @property
    def identity(self) -> Identity:
        return Identity(self._transport)

    def approver(self, name: str | None = None) -> Approver:
        """Decide as an approver from the config, or with no name as the operator. Only when embedded."""
        as_person = getattr(self._transport, "as_person", None)
        if as_person is None:
            raise NodgateError("forbidden", "An agent's token never decides. Use Approver.connect().")
        return Approver(as_person(name))

    async def request(
        self, tool: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[Options]
    ) -> Decision:
        """Ask, and wait for the decision. Run the call only if the decision is true."""
        shown, consume_key = jsonvalue.plain({} if arguments is None else arguments), _new_key()
        # The consume key is random too, so it serves as the key when the caller has none.
        retry_key = None if options.get("key") else consume_key
        fields = given(tool=tool, arguments=shown, consume_key=consume_key, retry_key=retry_key, **options)
        try:
            settling = self._settle(await self._transport.call("submit", Request, fields), consume_key, shown)
            del arguments, options, fields  # Thousands may wait here for hours.
            return Decision(*await settling, self._transport)
        except asyncio.CancelledError:
            await self._withdraw(retry_key=retry_key)
            raise

    async def submit(
        self, tool: str, arguments: Mapping[str, Any] | None = None, **options: Unpack[Options]
    ) -> Request:
        """Ask, and return at once. Nothing may run until `wait` gives a true decision."""
        return await self._transport.call(
            "submit", Request, _keyed(given(tool=tool, arguments=arguments, **options))
        )

    async def wait(self, request: Reference) -> Decision:
        """Wait for a submitted request, given as it is or by its ID or code, and consume its approval."""
        try:
            detail = await self._transport.call("get", Detail, {"id": id_of(request)})
            return Decision(*await self._settle(detail, _new_key(), detail.arguments), self._transport)
        except asyncio.CancelledError:
            await self._withdraw(id=id_of(request))
            raise

    async def cancel(self, request: Reference) -> Request:
        return await self._transport.call("cancel", Request, {"id": id_of(request)})

    async def question(
        self,
        text: str,
        choices: Sequence[str] = (),
        *,
        timeout: float | str | None = None,
        session_id: str | None = None,
        key: str | None = None,
    ) -> Answer:
        """Ask people something. They tap one of the choices, or type any other answer."""
        fields = _keyed(given(text=text, choices=choices, timeout=timeout, session_id=session_id, key=key))
        try:
            ended = await self._waiting.ended((await self._transport.call("question", Request, fields)).id)
        except asyncio.CancelledError:
            await self._withdraw(retry_key=fields.get("retry_key"))
            raise
        return Answer(ended.answer, ended.approver, ended.stage, ended)

    async def notify(self, text: str) -> None:
        """Send people a message that needs no answer."""
        await self._transport.call("notify", wire.Nothing, {"text": text})

    def guard(self, tool: str | None = None, **settings: Unpack[guard.Settings]) -> guard.Decorator:
        """Decorate an async function so that each call asks first. See `guard.Settings`."""
        return guard.decorator(tool, settings, self.request, block=None)

    def _settle(self, request: Request, consume_key: str, arguments: dict[str, Any]) -> Awaitable[Settlement]:
        return settle(self._transport.call, request, arguments, consume_key, self._waiting.ended)

    async def _withdraw(self, **which: str | None) -> None:
        if any(which.values()):
            # Shielded, so that it goes out even if the caller is cancelled again.
            await asyncio.shield(self._try_withdrawing(which))

    async def _try_withdrawing(self, which: Mapping[str, str | None]) -> None:
        with contextlib.suppress(NodgateError, TimeoutError):  # It then ends at its deadline.
            async with asyncio.timeout(WITHDRAW_SECONDS):
                await self._transport.call("withdraw", wire.Nothing, which)
