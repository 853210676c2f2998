"""The attention benchmark, on tiny model-written logs."""

import json
import subprocess
import sys

import pytest

from support.processes import ROOT

pytestmark = pytest.mark.programs("git")


def event(tool, arguments, cwd="/Users/u/shop", **fields):
    call = {"tool_name": tool, "tool_input": arguments}
    return {"session_id": "a", "hook_event_name": "PreToolUse", "cwd": cwd, **call, **fields}


def lines(*records):
    return "".join(json.dumps(record) + "\r\n" for record in records)


def test_logs_of_every_form_are_replayed_and_nothing_in_them_is_done(tmp_path):
    outside, build = tmp_path / "outside", {"command": "make build"}
    claude = [
        event("Read", {"file_path": "/Users/u/shop/a.py"}),
        event("Bash", build),
        event("Bash", build, hook_event_name="PostToolUse"),
        event("Bash", build),
        event("ExitPlanMode", {"plan": "Ship it"}),
        event("Read", {"file_path": "/Users/u/.ssh/id_rsa"}),
        event("Write", {"file_path": str(outside), "content": ""}),
        event("Bash", {"command": f"sudo touch {outside}"}),
        # What it wrote is lost by `rm` only until it is committed.
        *(
            event("Bash", {"command": c})
            for c in ("echo > b.py > c.py", "rm b.py", "git commit -m x", "rm c.py")
        ),
    ]
    windows = {"session_id": "b", "transcript_path": r"C:\Users\u\.claude\projects\C--my-shop\b.jsonl"}
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": build}
    said = {"type": "assistant", "sessionId": "c", "cwd": "/srv/shop", "message": {"content": [use]}}
    patch = {"command": "*** Begin Patch\n*** Add File: b.py\n+x\n*** End Patch"}
    logs = {
        "a.jsonl": lines(*claude) + lines(claude[1])[:-9],
        "b.json": json.dumps(
            [event("Read", {"file_path": r"C:\my shop\a.py"}, r"C:\my shop\src", **windows)]
        ),
        "c.jsonl": lines(said, said),
        "d.log": lines(
            event("read_file", {"file_path": "a.py"}, session_id="d", hook_event_name="BeforeTool"),
            event("apply_patch", patch, session_id="e", turn_id="1"),
        ),
    }
    for name, text in logs.items():
        (tmp_path / name).write_text(text, "utf-8-sig", newline="")

    command = [sys.executable, "-m", "benchmarks.attention", tmp_path, "--cards", tmp_path / "cards"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.stdout.splitlines()[:6] == [
        "Sessions: 5",
        "Calls: 14",
        "Questions and plans, counted apart: 1",
        "Calls that the service refused to judge: 0",
        "Cards with no grants: 7 (50.0 per 100 calls)",
        "Cards with the offered grant: 6 (42.9 per 100 calls)",
    ], done.stderr
    assert "Red cards: 3 " in done.stdout
    cards = [json.loads(line) for line in (tmp_path / "cards").read_text().splitlines()]
    builds = [card for card in cards if card["arguments"] == build]
    assert [(card["session"], bool(card["grant"])) for card in builds] == [
        ("a", True),
        ("a", False),
        ("c", True),
    ]
    assert not outside.exists()
