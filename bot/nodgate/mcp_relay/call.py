"""One `tools/call`, and the messages that the relay makes or changes for it."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from mcp.shared.dispatcher import coerce_request_id
from mcp_types import ErrorData, JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, RequestId

from nodgate.client.decision import Decision
from nodgate.core.request import Request
from nodgate.core.request_fields import Outcome
from nodgate.errors import NodgateError
from nodgate.mcp_relay.upstream import object_at, stated_version
from nodgate.text import jsonvalue

# Progress must increase, and the server's own follows ours. So ours stays next to zero.
_STEP = 2**-20
# Outside the range that JSON-RPC and MCP reserve, so no client takes it for a time-out or a lost connection.
NOT_RUN = -31000


def reads_as(text: str, word: str) -> bool:
    """Whether a lenient server may take `text` for `word`. Go's JSON decoder ignores case."""
    return re.sub(r"[^a-z/]", "", text.casefold()) == word


def key_of(request_id: RequestId | None) -> RequestId | None:
    """To the SDKs, "7" and 7 are one ID."""
    return request_id and coerce_request_id(request_id)


@dataclass
class Call:
    request: JSONRPCRequest
    came_at: float = field(default_factory=time.monotonic)
    task: asyncio.Task[None] | None = None
    decision: Decision | None = None
    """Set once it is approved."""
    forwarded: bool = False
    progress: float = 0

    @property
    def age(self) -> float:
        return time.monotonic() - self.came_at

    @property
    def params(self) -> dict[str, Any]:
        return self.request.params or {}

    @property
    def arguments(self) -> Any:
        return {} if self.params.get("arguments") is None else self.params["arguments"]

    @property
    def well_formed(self) -> bool:
        lookalikes = (
            key != word and reads_as(key, word) for key in self.params for word in ("name", "arguments")
        )
        return (
            isinstance(self.params.get("name"), str)
            and isinstance(self.arguments, dict)
            and not any(lookalikes)
        )

    @property
    def token(self) -> object:
        return object_at(self.params, "_meta").get("progressToken")

    @property
    def continues(self) -> bool:
        """From 2026-07-28 on, a server that needs input has the client repeat the call with it."""
        return any(self.params.get(name) is not None for name in ("requestState", "inputResponses"))

    @property
    def wants_task(self) -> bool:
        return self.params.get("task") is not None

    def digest(self, *more: object) -> str:
        return jsonvalue.digest([self.params.get("name"), self.arguments, *more])

    def approved(self, decision: Decision) -> JSONRPCRequest:
        if not decision.request.replaces:
            return self.request
        text = jsonvalue.encode(decision.arguments)
        arguments = json.loads(text)
        if json.loads(json.dumps(arguments), parse_float=Decimal) != json.loads(text, parse_float=Decimal):
            raise NodgateError("invalid_request", "A changed number has more digits than can be passed on.")
        return self.request.model_copy(update={"params": {**self.params, "arguments": arguments}})

    def not_run(self, why: str) -> JSONRPCResponse | JSONRPCError:
        """A result if the client can take one, since many hosts keep a protocol error from the model."""
        if self.wants_task:  # The only result that it accepts is a task.
            return JSONRPCError(jsonrpc="2.0", id=self.request.id, error=ErrorData(code=NOT_RUN, message=why))
        result = {"content": [{"type": "text", "text": why}], "isError": True}
        if stated_version(self.request):
            result["resultType"] = "complete"
        return JSONRPCResponse(jsonrpc="2.0", id=self.request.id, result=result)

    def waiting(self, request: Request) -> JSONRPCNotification:
        self.progress += _STEP
        message = f"Waiting for approval (#{request.code})"
        params = {"progressToken": self.token, "progress": self.progress, "message": message}
        return JSONRPCNotification(jsonrpc="2.0", method="notifications/progress", params=params)

    def keep_increasing(self, params: dict[str, Any]) -> None:
        if self.progress and isinstance(params.get("progress"), int | float):
            params["progress"] = self.progress = max(params["progress"], self.progress + _STEP)


def still_pending(request: Request) -> str:
    return (
        f"{request.tool} has not run yet: approval is pending (#{request.code}). "
        "Call it again with exactly the same arguments to go on waiting. It runs only if you do."
    )


def append_note(reply: JSONRPCResponse | JSONRPCError, note: str) -> None:
    if isinstance(reply, JSONRPCError):
        reply.error.message += f"\n{note}"
    elif isinstance(content := reply.result.setdefault("content", []), list):
        content.append({"type": "text", "text": note})


def outcome(reply: JSONRPCResponse | JSONRPCError) -> tuple[Outcome, str | None]:
    if isinstance(reply, JSONRPCError):
        return "failed", reply.error.message
    if reply.result.get("isError"):
        content = reply.result.get("content")
        first = content[0] if isinstance(content, list) and content else None
        return "failed", str(first.get("text", "")) if isinstance(first, dict) else None
    if "task" in reply.result or reply.result.get("resultType", "complete") != "complete":
        return "finished", "The server took it on as a task, so its result is unknown."
    return "succeeded", None
