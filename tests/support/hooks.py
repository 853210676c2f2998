"""Plays a coding agent's part in its hook contract, with the real `nodgate-hook`."""

import asyncio
import json
import sys
from pathlib import Path

from nodgate.api.hooks.events import HookOptions, read_event
from nodgate.protocol.hosts import HOSTS
from support.processes import run

HOOK = str(Path(sys.executable).with_name("nodgate-hook"))
SHELL = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
MODES = [(host, "enforce") for host in SHELL] + [("claude", "forward"), ("codex", "forward")]
_GEMINI = {"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool", "Stop": "AfterAgent"}


def event(host, name, tool=None, arguments=None, **fields):
    """`name` is a mode, or Claude Code's name for the event."""
    name = {"enforce": "PreToolUse", "forward": "PermissionRequest"}.get(name, name)
    if name not in ("Stop", "UserPromptSubmit"):
        arguments = {"command": "make deploy"} if arguments is None else arguments
        fields |= {"tool_name": tool or SHELL[host], "tool_input": arguments}
    name = _GEMINI[name] if host == "gemini" else name
    return {"session_id": "s1", "cwd": "/shop", "transcript_path": "/t", "hook_event_name": name, **fields}


def to_reach(folder, target, command="ls"):
    """The fields of Codex's own prompt for a network host, with the transcript that confirms it."""
    step = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": command})}
    (path := folder / "rollout.jsonl").write_text(json.dumps({"payload": step}) + "\n")
    arguments = {"command": command, "description": f"network-access {target}"}
    return {"arguments": arguments, "transcript_path": str(path)}


def as_read(host, sent, **terms):
    """The event as the service reads it."""
    return read_event(HOSTS[host], HookOptions("k" * 16, 1, 1, **terms), json.loads(json.dumps(sent)))


def fire(world, host, sent, *options, env=None):
    """Start the hook. The task gives its answer, which is None where it says nothing."""

    async def answer():
        stdin = sent if isinstance(sent, bytes) else json.dumps(sent).encode()
        state = ("--state", world.state) if world else ()
        done = await run(HOOK, host, *state, *options, stdin=stdin, env=env)
        assert done.status == 0, done.err
        return json.loads(done.out) if done.out else None

    return asyncio.ensure_future(answer())


def allowed(host, mode):
    """The exact answer for a yes. Codex takes a bare allow before a call for a failure."""
    if mode == "forward":
        return {
            "hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        }
    claude = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    return {"claude": claude, "codex": None, "gemini": {"decision": "allow"}}[host]


def reason(host, mode, answer):
    """That of an answer which must be exactly the host's denial."""
    if host == "gemini":
        assert answer == {"decision": "deny", "reason": answer["reason"]}
        return answer["reason"]
    output = answer["hookSpecificOutput"]
    if mode == "forward":
        text = output["decision"]["message"]
        fields = {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny", "message": text}}
    else:
        text = output["permissionDecisionReason"]
        fields = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": text,
        }
    assert answer == {"hookSpecificOutput": fields}
    return text


def assert_failed_safely(host, mode, answer, cause):
    """Enforcing blocks and says why. Forwarding leaves the local prompt."""
    if mode == "forward":
        assert answer is None
    else:
        assert cause in reason(host, mode, answer)
