"""A verdict among 1,000 entries against one among 10, and searches of a large repository."""

import subprocess
from functools import partial

from benchmarks.common import medians, scratch, show, timed
from benchmarks.mix import Mix
from nodgate.config import load

FILES = 100_000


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
    calls = Mix(folder).calls(500)

    def judge(built):
        for call in calls:
            built.judge(*call, agent="a", cwd=str(folder))

    few, many = (partial(timed, judge, policy(folder, **entries(count))) for count in (10, 1000))
    took = medians(5, few=few, many=many)
    ratio = took["many"] / took["few"]
    result = f"{took['many'] / len(calls) * 1000:.2f} ms, {ratio:.1f}× that among 10"
    show("A verdict on the mix among 1,000 entries", result, ratio, at_most=3)


def looking(folder):
    project = folder / "code" / "shop"
    coding = policy(folder, presets=["coding"], workspaces=[str(project)])
    for number in range(FILES):
        place = project / f"part{number // 2000}" / f"module{number // 20}"
        if number % 20 == 0:
            place.mkdir(parents=True)
        (place / f"file{number}.py").touch()
    (project / ".gitignore").write_text("".join(f"build{n}/\n*.tmp{n}\n" for n in range(50)))
    for command in ("git init --quiet", "git add ."):
        subprocess.run(command.split(), cwd=project, check=True)

    def judge(line):
        assert coding.judge("Bash", {"command": line}, agent="a", cwd=str(project)).action == "allow"

    took = medians(5, **{line: partial(timed, judge, line) for line in ("rg x", "git diff")})
    result = ", ".join(f"{seconds * 1000:.0f}" for seconds in took.values())
    show(f"Judging `rg x`, `git diff` among {FILES:,} files", f"{result} ms")


if __name__ == "__main__":
    for measure in (among_many, looking):
        with scratch() as folder:
            measure(folder)
