"""The whole hook process on a call that runs unasked, against an interpreter that does nothing."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config

HOOK = str(Path(sys.executable).with_name("nodgate-hook"))
CHECKOUT = Path(__file__).resolve().parents[1]
ROUNDS = 200
CODING = f'[security.approval]\npresets = ["coding"]\nworkspaces = [{json.dumps(str(CHECKOUT))}]\n'
# As if on another machine, so that the hook has to check the files.
FAR_SERVICE = (
    "from nodgate import disk; disk.is_own_filesystem = lambda view: False\n"
    "from nodgate.cli.main import main; main()"
)
FILE_CHECKS = {
    "a file": ("Read", {"file_path": "README.md"}),
    "a search": ("Grep", {"pattern": "x", "path": "bot"}),
    "`git show`": ("Bash", {"command": "git show"}),
}


def run(command, env, event="", expected=b"", call=("read", {"path": "README.md"})):
    fields = {"session_id": "s", "cwd": str(CHECKOUT), "tool_name": call[0], "tool_input": call[1]}
    stdin = json.dumps({"hook_event_name": event, **fields}).encode()
    done = subprocess.run(command, input=stdin, env=env, capture_output=True, check=True)
    assert expected in done.stdout and not done.stderr, done


def file_checks(env, who, service):
    with scratch() as folder, serving(write_config(folder, CODING), service):
        hook = [HOOK, "claude", "--state", folder / "state"]
        calls = {
            name: partial(timed, run, hook, env, "PreToolUse", b'"allow"', call)
            for name, call in FILE_CHECKS.items()
        }
        seconds = medians(
            ROUNDS // 4, floor=partial(timed, run, [sys.executable, "-c", "pass"], env), **calls
        )
    for name in FILE_CHECKS:
        detail = f"{seconds[name] * 1000:.1f} ms against {seconds['floor'] * 1000:.1f} ms"
        show(
            f"Hook on {name}, where {who} checks files, to `python -c pass`",
            seconds[name] / seconds["floor"],
            detail,
            at_most=2,
        )


def main():
    # As installed: the URL and the token come from files, and compiled modules are kept.
    unset = ("NODGATE_", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    with scratch() as folder, serving(write_config(folder)):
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
    file_checks(env, "the service", [NODGATE])
    file_checks(env, "the hook", [sys.executable, "-c", FAR_SERVICE])


if __name__ == "__main__":
    main()
