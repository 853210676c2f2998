"""Commands that only call the service, against a peer's command that does nothing."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.common import NODGATE, installed, medians, scratch, serving, show, timed, write_config
from nodgate import SyncGate

PEER = [str(Path(sys.executable).with_name("agentbarrier")), "--help"]
POLICY = """[[security.approval.rules]]
name = "nothing"
tools = ["@shell"]
commands = ["true"]
policy = "auto_approve"
"""
COMMANDS = ("run -- true", "status", "approval list")


def main():
    with scratch() as folder, serving(config := write_config(folder, POLICY)):
        with SyncGate.connect(config=config) as gate:
            for number in range(20):
                gate.submit("shell.execute", {"command": f"make target-{number}"})
        env, nothing = installed() | {"NODGATE_CONFIG": str(config)}, subprocess.DEVNULL
        run = partial(timed, subprocess.run, env=env, check=True, stdin=nothing, stdout=nothing)
        ours = {words: partial(run, [NODGATE, *words.split()]) for words in COMMANDS}
        seconds = medians(11, peer=partial(run, PEER), **ours)
    peer = seconds.pop("peer")
    slowest = max(seconds.values()) / peer
    took = ", ".join(f"{each * 1000:.0f}" for each in seconds.values())
    what = ", ".join(f"`{words}`" for words in COMMANDS)
    show(what, f"{took} ms: at most {slowest:.2f}× `agentbarrier --help`", slowest, at_most=0.75)


if __name__ == "__main__":
    main()
