"""A verdict among 1,000 entries against one among 10, a long command, and searches of large folders."""

import asyncio
import itertools
import subprocess
import time
from functools import partial

from benchmarks.common import medians, scratch, serving, show, timed, write_config
from nodgate import Gate
from nodgate.config import load
from nodgate.policy.shell.steps import MAX_LINE

CALLS = 1000
LONGEST = MAX_LINE - 100
LINES = {
    "one long word": lambda n: "abcdefgh",
    "many words": lambda n: f" src/f{n}.py",
    "many commands": lambda n: f" && cat src/f{n}.py",
    "a here-document": lambda n: f"<p>{n}</p>\n" if n > 1 else "<<'E'\n",
    "an unfinished pipeline": lambda n: f" a{n} |",
    "unclosed substitutions": lambda n: " $(a",
}


def policy(folder, **approval):
    return load.parse({"security": {"approval": approval}}, folder / "etc" / "config.toml").policy()


def entries(count):
    """A fifth each of tools, patterns, and rules on commands, paths and conditions."""
    numbers = range(count // 5)

    def outcome(n):
        return {"policy": ("auto_approve", "require_approval", "always_deny")[n % 3]}

    return {
        "tools": {f"tool{n}": outcome(n) for n in numbers},
        "patterns": {f"server{n}.*": outcome(n) for n in numbers},
        "rules": [
            rule | outcome(n)
            for n in numbers
            for rule in (
                {"tools": "Bash", "commands": f"git sub{n}"},
                {"tools": "Edit", "paths": f"/code/project{n}/**"},
                {"tools": f"pay{n}", "when": f"args.amount <= {n + 50}"},
            )
        ],
    }


def among_many(folder):
    few, many = (policy(folder, **entries(count)) for count in (10, 1000))
    fresh = itertools.count()
    calls = {
        "a plain tool": lambda: ("tool0", {"id": 1}),
        "a tool never seen before": lambda: (f"server0.new{next(fresh)}", {"id": 1}),
        "a command": lambda: ("Bash", {"command": "git sub0 -v"}),
        "a path": lambda: ("Edit", {"file_path": "/code/project0/a.py"}),
        "a condition": lambda: ("pay0", {"amount": 5}),
    }
    for name, call in calls.items():

        def judge(built, call=call):
            start = time.process_time()
            for _ in range(CALLS):
                assert built.judge(*call(), agent="a", cwd="/code").action == "allow"
            return (time.process_time() - start) / CALLS

        took = medians(5, few=lambda: judge(few), many=lambda: judge(many))
        detail = f"{took['many'] * 1e6:.1f} µs against {took['few'] * 1e6:.1f} µs"
        show(f"1,000 entries against 10, {name}", took["many"] / took["few"], detail, at_most=3)


def line(piece, size):
    pieces, length = ["cat "], 0
    while length < size:
        pieces.append(piece(len(pieces)))
        length += len(pieces[-1])
    return "".join(pieces)


def linear(folder):
    coding = policy(folder, presets=["coding"], workspaces=[str(folder / "code")])
    for name, piece in LINES.items():

        def judge(size, piece=piece):
            arguments = {"command": line(piece, size)}
            start = time.process_time()
            coding.judge("Bash", arguments, agent="a", cwd=str(folder / "code"))
            return time.process_time() - start

        small, large = min(judge(LONGEST // 16) for _ in range(2)), judge(LONGEST)
        show(f"Time per byte, 200 kB against 12 kB, {name}", large / small / 16, f"{large:.2f} s", at_most=2)
        unparsed = judge(3_600_000)
        show(f"3.6 MB against one second, {name}", unparsed, f"{unparsed:.2f} s", at_most=1)


def looking(folder):
    """Judging a search, against the least that listing the same files takes."""
    coding = policy(folder, presets=["coding"], workspaces=[str(folder / "code")])
    for count in (1000, 100_000):
        project = folder / "code" / f"project{count}"
        for number in range(count):
            place = project / f"part{number // 2000}" / f"module{number // 20}"
            if number % 20 == 0:
                place.mkdir(parents=True)
            (place / f"file{number}.py").touch()
        (project / ".gitignore").write_text("".join(f"build{n}/\n*.tmp{n}\n" for n in range(50)))

        def run(line, project=project):
            subprocess.run(line.split(), cwd=project, stdout=subprocess.DEVNULL, check=True)

        def judge(line, project=project):
            assert coding.judge("Bash", {"command": line}, agent="a", cwd=str(project)).action == "allow"

        run("git init --quiet")
        run("git add .")
        for line, floor in (("rg x", "find ."), ("git diff", "git diff")):
            took = medians(5, judged=partial(timed, judge, line), floor=partial(timed, run, floor))
            detail = f"{took['judged'] * 1e3:.1f} ms against {took['floor'] * 1e3:.1f} ms"
            show(
                f"Judging `{line}` among {count:,} files, to running `{floor}`",
                took["judged"] / took["floor"],
                detail,
            )


async def beside_a_large_command(environment, folder):
    async with Gate.connect(environment["NODGATE_URL"], environment["NODGATE_TOKEN"]) as gate:
        await gate.request("read", {})
        start, waits = time.perf_counter(), []
        command = {"command": line(LINES["many commands"], LONGEST)}
        large = asyncio.create_task(gate.request("Bash", command, cwd=str(folder / "code")))
        while not large.done():
            before = time.perf_counter()
            assert await gate.request("read", {})
            waits.append(time.perf_counter() - before)
        assert await large
        took = time.perf_counter() - start
    median = sorted(waits)[len(waits) // 2]
    detail = (
        f"{len(waits)} ran in its {took:.1f} s: median {median * 1e3:.0f} ms, worst {max(waits) * 1e3:.0f} ms"
    )
    show(
        "Worst wait of other requests against the time of a 200 kB command",
        max(waits) / took,
        detail,
        at_most=0.2,
    )


def main():
    with scratch() as folder:
        among_many(folder)
        linear(folder)
        config = write_config(folder, '[security.approval]\npresets = ["coding"]\nworkspaces = ["code"]\n')
        with serving(config) as environment:
            asyncio.run(beside_a_large_command(environment, folder))
        looking(folder)


if __name__ == "__main__":
    main()
