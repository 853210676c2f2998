"""A small server on the official SDK: over stdio, or over HTTP on the listening socket that is passed."""

import gc
import os
import sys
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import ToolAnnotations
from pydantic import Field

server = MCPServer("notes", log_level="ERROR")
notes = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read() -> list[str]:
    return notes


@server.tool()
async def write(text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})], ctx: Context) -> str:
    await ctx.report_progress(0, 1)
    notes.append(text)
    await ctx.report_progress(1, 1)
    return f"wrote {text}"


@server.tool()
def variables() -> dict[str, str]:
    return dict(os.environ)


@server.tool()
def headers(ctx: Context) -> dict[str, str]:
    return dict(ctx.request_context.request.headers)


@server.tool()
def large() -> str:
    return "x" * 2_000_000


if __name__ == "__main__":
    gc.freeze()  # Or its exit takes a third as long as its start.
    if sys.argv[1:]:
        uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="error")
    else:
        server.run()
