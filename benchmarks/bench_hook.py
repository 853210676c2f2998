"""The whole hook process on a call that runs unasked, against an interpreter that does nothing."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import medians, scratch, serving, show, timed, write_config

HOOK = str(Path(sys.executable).with_name("nodgate-hook"))
ROUNDS = 200


def run(command, env, event="", expected=b""):
    fields = {"session_id": "s", "cwd": "/", "tool_name": "read", "tool_input": {"path": "README.md"}}
    stdin = json.dumps({"hook_event_name": event, **fields}).encode()
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, check=True)
    assert expected in done.stdout and not done.stderr, done


def main():
    with scratch() as folder, serving(write_config(folder)):
        # As installed: the URL and the token come from files, and compiled modules are kept.
        unset = ("NODGATE_", "PYTHONDONTWRITEBYTECODE")
        env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
        hook = [HOOK, "claude", "--state", folder / "state"]
        seconds = medians(
            ROUNDS,
            floor=partial(timed, run, [sys.executable, "-c", "pass"], env),
            before=partial(timed, run, hook, env, "PreToolUse", b'"allow"'),
            after=partial(timed, run, hook, env, "PostToolUse"),
        )
    for name, what in (("before", "a call that runs unasked"), ("after", "reporting its outcome")):
        detail = f"{seconds[name] * 1000:.1f} ms against {seconds['floor'] * 1000:.1f} ms"
        show(f"Hook on {what}, to `python -c pass`", seconds[name] / seconds["floor"], detail, at_most=2)


if __name__ == "__main__":
    main()
