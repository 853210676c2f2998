"""Each target, and the texts that its fuzzing starts from."""

import json
from functools import partial
from pathlib import Path

from fuzz import interfaces, platforms, texts
from nodgate.config.platforms import NAMES


def _json(*values):
    return [json.dumps(value, ensure_ascii=False) for value in values]


def _event(name, tool=None, arguments=None, **more):
    return {"hook_event_name": name, "session_id": "s", "cwd": "/srv", "tool_name": tool} | {
        "tool_input": arguments,
        **more,
    }


_COMMANDS = [
    *("/approve k7m2qx fine", "／ＡＰＰＲＯＶＥ@gate_bot ＃Ｋ７Ｍ２ＱＸ，好", "/reject #k7m2qx, 2bc3de: no"),
    *('/edit k7m2qx {"command": "ls -l", "token": null}', "/edit k7m2qx rm ⟦secret 1⟧", "/answer k7m2qx yes"),
    *("/history 5", "/history default", "/level default 4", "/level autonomous", "/delegate lead 2h"),
    *("/pause 1h 30m", "/stop", "/resume", "/status", "/grants", "/pending", "/help", "/start abc123"),
    "01a2d580-0e88-7000-8069-a270d4ac9875 why",
]
_SECRETS = [
    *("\nTOKEN=abc12345; ls", "password\ncorrect horse", "\ncurl -u me:hunter22 https://u:p4ssw0rd@h.io/a"),
    *("\nghp_" + "a1B2" * 9, "authorization\nBearer abcDEF123456", "\n--api-key abc12345 \u202e⟦ \t\n"),
    "\n-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n-----END PRIVATE KEY-----",
]
_ARGUMENTS = _json(
    {"file_path": "a b", "old_string": "a\nb", "new_string": "a\n<b>\u200b", "n": [1.5, None, {"": True}]},
    {"path": "a", "content": "x \n", "edits": [{"oldText": "x", "newText": ""}], "odd key\n": "a\nb"},
    {"command": "curl -H 'Authorization: Bearer abcDEF123456' https://a.io @me /approve", "url": "x"},
)
_EVENTS = _json(
    _event("PreToolUse", "Bash", {"command": "ls", "description": "look"}),
    _event("PermissionRequest", "mcp__notes__save", {"text": "a"}, agent_id="sub"),
    _event("PreToolUse", "AskUserQuestion", {"questions": [{"question": "a?", "options": [{"label": "b"}]}]}),
    _event("PermissionRequest", "ExitPlanMode", {"plan": "a"}),
    _event("PostToolUse", "Write", {"file_path": "a"}, tool_response={"exit_code": 1, "isError": True}),
    _event("PostToolUseFailure", "Bash", {"command": "ls"}, error="no"),
    _event("BeforeTool", "x", {}, mcp_context={"server_name": "s", "tool_name": "t"}),
    _event("AfterTool", "run_shell_command", {"command": "ls"}, tool_response={"error": {"message": "m"}}),
    _event("Stop", last_assistant_message="done"),
    _event("UserPromptSubmit"),
)
_CASES = (Path(__file__).parents[1] / "policy" / "shell" / "shell.jsonl").read_text("utf-8").splitlines()
_LINES = [
    *(json.loads(case)["command"] for case in _CASES),
    *("if ls; then { echo 'a' \"b\"; } 2>&1 | cat; fi # c", "cat <<'E'\n$(a)\nE", "cd src && ls *.py ~/x"),
    *(
        "env A=1 timeout 5 xargs -I{} sh -c 'ls {}'",
        "find . -name a -exec cat {} +",
        "l\\\ns $'\\x41' ${a:-b}",
    ),
]
_BODIES = _json(
    {"tool": "refund", "arguments": {"n": [1.5, None, 10**30]}, "timeout": "5m", "agent_reasoning": "why"},
    {"tool": "run", "server": "s", "arguments": {}, "timeout": "2h", "context": {"session_id": 1, "a": {}}},
    {"tool": "wipe", "arguments": {}, "timeout": "1s", "context": {"cwd": "/srv", "confidence": 0.5}},
    {"tool": "a", "arguments": {}, "timeout": "9h", "context": {"risk_level": "high", "on_behalf_of": ""}},
    {"status": "failed", "note": "no"},
    {"instance_name": "builder", "delivery": None},
)
_CALLS = [
    *("git push --force origin $X", "gh api -X DELETE repos/a/b", "kubectl -n a exec p -- rm -rf /data"),
    *("curl -X PUT -u me:hunter22 -d x https://a.example:8/x", "psql -h db\nselect 1; delete from t;"),
    *(
        "uv run python -m pip install x",
        "ssh host 'sudo reboot; ls'",
        "npx vercel --prod",
        "frob purge --all",
    ),
    *("sqlite3 a.db 'with a as (select 1) update t set b = 1'", "sed -i s/a/b/ f", "aws s3 rm s3://a/b"),
    *_json(
        {"tool": "mcp__db__query", "sql": "drop table t -- a"},
        {"tool": "http_request", "method": "POST", "url": "https://u:p@a.example/x?y"},
        {"tool": "WebFetch", "url": "http://[::1]:80/"},
        {"tool": "Write", "file_path": ".env", "content": "a"},
    ),
]
_ACTS = _json(
    {"say": "/approve k7m2qx", "stranger": True, "changes": {"a": "x"}},
    {"press": "approve:k7m2qx", "stranger": True, "changes": {"b": 1, "c": ""}},
    {"press": "more:k7m2qx", "changes": {"d": None}, "bytes": {"e": "x"}},
    {"press": "", "fill": '{"n": 2}', "changes": {"f": "x"}},
    {"say": "/reject no", "reply": True, "changes": {"g": [], "h": "x"}},
    {"say": "/status", "changes": {"i": {}}, "bytes": {"j": "\0", "k": "9"}},
)

TARGETS = {
    "command_text": (texts.command_text, _COMMANDS),
    "bot_commands": (interfaces.bot_commands, _COMMANDS),
    "masks": (texts.masks, _SECRETS),
    "cards": (texts.cards, _ARGUMENTS),
    "hook_events": (interfaces.hook_events, _EVENTS),
    "shell": (texts.shell, _LINES),
    "effects": (texts.effects, _CALLS),
    "protocol": (interfaces.protocol, _BODIES),
    **{name: (partial(platforms.events, name), _ACTS) for name in NAMES},
}
