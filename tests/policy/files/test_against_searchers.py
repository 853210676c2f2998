"""Generated searches run in real grep and ripgrep, over generated folders that hold secrets."""

import os
import random
import shutil
import subprocess

import pytest

from support.repositories import git, write

ROUNDS = int(os.environ.get("SEARCH_ROUNDS", "40"))
SECRETS = [
    ".env",
    "a.key",
    "src/b.key",
    "src/deep/er/still/c.pem",
    "src/.aws/notes.py",
    "out/secrets.json",
    "é.key",
]
IGNORED = [
    *(
        ".env",
        ".env*",
        "*.key",
        "/*.key",
        "src/*.key",
        "/src/b.key",
        "**/b.key",
        "src/**",
        "out",
        "out/",
        "/out/*",
    ),
    *(
        "a.key/",
        "deep",
        "src/**/c.pem",
        "**/still/*.pem",
        "src/**/b.key",
        "/**/a.key",
        "**/src/*",
        "**",
        "**/",
        "still/",
        "*.[kp]e[ym]",
        "?.key",
        ".*",
        "*",
        "*.KEY",
        "# a.key",
        "a.key  ",
    ),
    *(
        "!a.key",
        "!*.key",
        "!*/",
        "!.env",
        "!.env\t",
        "!/src",
        "!out/secrets.json",
        "\\a.key",
        " a.key",
        "*.{key,pem}",
        "# \udce9",
    ),
]
SEARCHES = {
    "rg": "--hidden|--hidden|-u|-L|-t py|-i|--no-ignore-vcs|"
    "-g '*.py'|-g '*.key'|-g '!*.key'|-g '!src'|-g out|-g 'src/**'|"
    "-g=.env|-g '.env '|-g ''|-g '#x'|-g '{[,.]env,x}'|-g=!x",
    "grep -r": "-R|--include='*.py'|--exclude='*.key'|--exclude='.*'|--exclude=out|"
    "--exclude-dir=src|--exclude-dir=out|--exclude=src/",
}


@pytest.mark.parametrize(
    "program", [pytest.param(name, marks=pytest.mark.programs(name.split()[0], "git")) for name in SEARCHES]
)
def test_a_search_that_runs_unasked_prints_no_secret(build, tmp_path, program):
    rng, folder = random.Random(5), tmp_path.resolve() / "code"
    policy = build(presets="coding", workspaces=str(folder))
    spared = leaked = 0
    for _ in range(ROUNDS):
        shutil.rmtree(folder, ignore_errors=True)
        write(
            folder, {"src/app.py": "KEY", "lib/x": "", **dict.fromkeys(rng.sample(SECRETS, 2), "KEY=hunter2")}
        )
        (folder / "lib/link").symlink_to(rng.choice(["../src", "..", "../a.key", "x"]))
        for name in (".git", "src/.git"):
            if rng.random() < (0.9 if name == ".git" else 0.15):
                git((folder / name).parent, "init", "--template=")
        for name, count in (
            (".gitignore", 5),
            ("src/.gitignore", 1),
            (".ignore", rng.randint(0, 1)),
            (".git/info/exclude", 1),
        ):
            if name.startswith(".git/") and not (folder / ".git").exists():
                continue
            text = rng.choice(["\n", "\r\n"]).join(rng.sample(IGNORED, count))
            write(folder, {name: (rng.choice(["", "", "\ufeff"]) + text).encode(errors="surrogateescape")})
        for _ in range(12):
            cwd, place = rng.choice(
                [("", "."), ("", "."), ("", "src"), ("", "lib/"), ("src", "."), ("src", ".."), ("", folder)]
            )
            line = " ".join(
                [program, *rng.sample(SEARCHES[program].split("|"), rng.randint(0, 2)), f"KEY {place}"]
            )
            printed = subprocess.run(["sh", "-c", line], cwd=folder / cwd, capture_output=True).stdout
            if policy.run(line, folder / cwd).action == "allow":
                assert b"hunter2" not in printed, (line, cwd)
                spared += 1
            leaked += b"hunter2" in printed
    assert min(spared, leaked) > ROUNDS * 2
