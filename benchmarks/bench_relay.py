"""What `nodgate mcp` adds to a call that runs unasked."""

import itertools
import json
import statistics
import subprocess
import sys

from benchmarks.common import NODGATE, medians, scratch, serving, show, timed, write_config

SERVER = """
import json, sys
for line in sys.stdin:
    result = {"tools": [{"name": "read"}], "content": [{"type": "text", "text": "x" * 200}]}
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}), flush=True)
"""
numbers = itertools.count()


def call(process):
    params = {"name": "read", "arguments": {"path": "README.md"}}
    message = {"jsonrpc": "2.0", "id": next(numbers), "method": "tools/call", "params": params}
    process.stdin.write(json.dumps(message, ensure_ascii=False, separators=",:").encode() + b"\n")
    process.stdin.flush()
    assert "isError" not in json.loads(process.stdout.readline())["result"]


def back_to_back(process):
    """Each call also waits behind the logging of the one before, which a model's pauses would hide."""
    return statistics.mean(timed(call, process) for _ in range(20))


def main():
    server, pipes = [sys.executable, "-c", SERVER], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    policy = '[security.approval.tools."bench.read"]\npolicy = "auto_approve"\n'
    with (
        scratch() as folder,
        serving(write_config(folder, policy)) as env,
        subprocess.Popen(server, **pipes) as direct,
        subprocess.Popen([NODGATE, "mcp", "--name", "bench", "--", *server], env=env, **pipes) as relayed,
    ):
        call(direct), call(relayed)
        took = medians(
            40,
            direct=lambda: back_to_back(direct),
            relayed=lambda: back_to_back(relayed),
        )
    added = took["relayed"] - took["direct"]
    show("What the MCP relay adds to a call", f"{added * 1000:.1f} ms")


if __name__ == "__main__":
    main()
