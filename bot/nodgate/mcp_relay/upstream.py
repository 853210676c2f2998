"""The server's side of the relay: what goes to it, and what it has said of its tools."""

import asyncio
import secrets
from typing import Any

from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import (
    PROTOCOL_VERSION_META_KEY,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

LISTING_SECONDS = 5


def object_at(holder: object, name: str) -> dict[str, Any]:
    """A member that should be an object. Both sides may send anything."""
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def stated_version(request: JSONRPCRequest) -> str | None:
    """From 2026-07-28 on, every request states its revision. Before, the handshake settles it."""
    version = object_at(request.params, "_meta").get(PROTOCOL_VERSION_META_KEY)
    return version if isinstance(version, str) else None


class Upstream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._version: str | None = None
        self._watched: dict[RequestId | None, str] = {}
        self._own: dict[RequestId | None, asyncio.Future[dict[str, Any]]] = {}
        self._tools: dict[str, dict[str, Any]] = {}
        self._listed = False
        self._listing = asyncio.Lock()

    async def send(self, message: JSONRPCMessage) -> None:
        if isinstance(message, JSONRPCRequest) and message.method in ("initialize", "tools/list"):
            self._watched[message.id] = message.method
        await self._stream.send(
            SessionMessage(message, ClientMessageMetadata(headers=self._headers(message)))
        )

    def observe(self, message: JSONRPCMessage) -> bool:
        """Learn from a message of the server. False if it answers a request of the relay's own."""
        if not isinstance(message, JSONRPCResponse | JSONRPCError):
            if message.method == "notifications/tools/list_changed":
                self._tools, self._listed = {}, False
            return True
        result = message.result if isinstance(message, JSONRPCResponse) else {}
        method = self._watched.pop(message.id, None)
        if method == "initialize" and isinstance(result.get("protocolVersion"), str):
            self._version = result["protocolVersion"]
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            self._tools |= {str(tool.get("name")): tool for tool in result["tools"] if isinstance(tool, dict)}
        own = self._own.pop(message.id, None)
        if own and not own.done():
            own.set_result(result)
        return own is None

    async def is_destructive(self, name: str, call: JSONRPCRequest, seconds: float) -> bool:
        """Only an outright claim counts: by the protocol's defaults, nearly every tool would be."""
        if name not in self._tools:
            try:
                async with asyncio.timeout(min(seconds, LISTING_SECONDS)), self._listing:
                    if not self._listed:
                        await self._list(call)
                        self._listed = True
            except TimeoutError:
                return True  # The cautious answer, when the server is too slow to say.
        return object_at(self._tools.get(name), "annotations").get("destructiveHint") is True

    async def _list(self, call: JSONRPCRequest) -> None:
        """A client may call from a list that it has cached, which the relay never saw."""
        meta = {
            key: value for key, value in object_at(call.params, "_meta").items() if key != "progressToken"
        }
        params: dict[str, Any] = {"_meta": meta} if meta else {}
        while True:
            own_id = f"nodgate-{secrets.token_hex(8)}"
            page = self._own[own_id] = asyncio.get_running_loop().create_future()
            await self.send(JSONRPCRequest(jsonrpc="2.0", id=own_id, method="tools/list", params=params))
            if not (cursor := (await page).get("nextCursor")):
                return
            params = {**params, "cursor": cursor}

    def _headers(self, message: JSONRPCMessage) -> dict[str, str]:
        """What HTTP mirrors of the body. It is taken from the body as sent, so it follows an edit."""
        if not isinstance(message, JSONRPCRequest) or not (version := stated_version(message)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message.method}
        name = (message.params or {}).get(inbound.NAME_BEARING_METHODS.get(message.method, ""))
        if isinstance(name, str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            schema = object_at(self._tools.get(name), "inputSchema")
            if message.method == "tools/call" and not inbound.find_invalid_x_mcp_header(schema):
                mirrored = inbound.x_mcp_header_map(schema)
                headers |= inbound.mcp_param_headers(mirrored, object_at(message.params, "arguments"))
        return headers
