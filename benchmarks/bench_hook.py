"""The whole hook process on a call that runs unasked, against an interpreter that does nothing."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import NODGATE, installed, medians, scratch, serving, show, timed, write_config
from benchmarks.mix import FILES, repository

HOOK = str(Path(sys.executable).with_name("nodgate-hook"))
ROUNDS = 40
# As if on another machine, so that the hook has to check the files.
FAR_SERVICE = (
    "from nodgate import disk; disk.is_own_filesystem = lambda view: False\n"
    "from nodgate.cli.main import main; main()"
)
# Each runs unasked under `coding`.
WITHOUT_GIT = {
    "read": ("Read", {"file_path": FILES[0]}),
    "edit": ("Edit", {"file_path": FILES[0], "old_string": "os", "new_string": "sys"}),
    "shell line": ("Bash", {"command": f"grep -n import {FILES[0]} | head -5"}),
    "search": ("Grep", {"pattern": "x", "path": "src"}),
}
WITH_GIT = {
    "`git show`": ("Bash", {"command": "git show"}),
    "commit": ("Bash", {"command": f"git add {FILES[0]} && git commit -m Fix"}),
}


def run(command, event, expected=b""):
    stdin = json.dumps(event).encode()
    done = subprocess.run(command, input=stdin, env=installed(), capture_output=True, check=True)
    assert expected in done.stdout and not done.stderr, done


def measure(title, service, project):
    coding = f'[security.approval]\npresets = ["coding"]\nworkspaces = [{json.dumps(str(project))}]'
    with scratch() as folder, serving(write_config(folder, coding), service):
        hook = [HOOK, "claude", "--state", folder / "state"]
        shared = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(project)}
        calls = {
            name: partial(timed, run, hook, shared | {"tool_name": tool, "tool_input": given}, b'"allow"')
            for name, (tool, given) in (WITHOUT_GIT | WITH_GIT).items()
        }
        seconds = medians(ROUNDS, floor=partial(timed, run, [sys.executable, "-c", "pass"], {}), **calls)
    for names, target in ((WITHOUT_GIT, 1.5), (WITH_GIT, 2)):
        ratios = [seconds[name] / seconds["floor"] for name in names]
        took = ", ".join(f"{seconds[name] * 1000:.0f}" for name in names)
        result = f"{took} ms: {min(ratios):.1f}× to {max(ratios):.1f}× `python -c pass`"
        show(f"{title}: {', '.join(names)}", result, max(ratios), at_most=target)


def main():
    with repository() as project:
        measure("Hook under `coding`", [NODGATE], project)
        measure("With a service elsewhere", [sys.executable, "-c", FAR_SERVICE], project)


if __name__ == "__main__":
    main()
