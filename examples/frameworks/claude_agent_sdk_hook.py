"""Every tool call of the Claude Agent SDK behind the gate. Start `nodgate serve`, then run this.

A scripted transport stands in for Claude Code, so no agent is started. Leave out `transport=` for a real one.
"""

import asyncio
import json

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, Transport

from nodgate import Gate

gate = Gate.connect()


async def ask(event, tool_use_id, context):
    decision = await gate.request(
        event["tool_name"],
        event["tool_input"],
        session_id=event["session_id"],
        cwd=event["cwd"],
        key=tool_use_id,
    )
    if decision and decision.cause in ("watching", "timeout"):
        return {}  # Nobody said yes, and "allow" would skip the SDK's own permissions.
    return {
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "allow" if decision else "deny",
            "permissionDecisionReason": decision.message,
        }
    }


# Without on_failure="block", an exception in the hook would let the tool run.
options = ClaudeAgentOptions(
    hooks={"PreToolUse": [HookMatcher(hooks=[ask], timeout=86400, on_failure="block")]}
)


class Scripted(Transport):
    """Calls the hook for one tool, and prints what would follow."""

    def __init__(self):
        self.said, self.finished = asyncio.Queue(), asyncio.Event()

    async def write(self, data):
        message = json.loads(data)
        if message["type"] == "control_request":
            self.hook = message["request"]["hooks"]["PreToolUse"][0]["hookCallbackIds"][0]
            reply = {"request_id": message["request_id"], "response": {"hook_on_failure_supported": True}}
            self.said.put_nowait({"type": "control_response", "response": {"subtype": "success", **reply}})
        elif message["type"] == "user":
            call = {"tool_name": "mcp__shop__refund", "tool_input": {"order": "A-17", "amount": 90}}
            event = {"hook_event_name": "PreToolUse", "session_id": "s1", "cwd": "/srv/shop", **call}
            request = {"subtype": "hook_callback", "callback_id": self.hook, "input": event}
            self.said.put_nowait({"type": "control_request", "request_id": "1", "request": request})
        else:
            response = message["response"]
            answer = response.get("response", {}).get("hookSpecificOutput", {})
            why = answer.get("permissionDecisionReason", response.get("error"))
            why = why or "Whatever the SDK's own permissions decide."
            print("The model read:", "Refunded 90." if answer.get("permissionDecision") == "allow" else why)
            self.finished.set()

    async def read_messages(self):
        while message := await self.said.get():
            yield message

    async def close(self):
        self.said.put_nowait(None)

    async def connect(self): ...
    async def end_input(self): ...

    def is_ready(self):
        return True


async def main():
    async with ClaudeSDKClient(options, transport=(scripted := Scripted())) as client:
        await client.query("Refund order A-17.")
        await scripted.finished.wait()


asyncio.run(main())
