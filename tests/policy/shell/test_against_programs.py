"""Each program that `coding` allows is run for real, with options from its own help, in a scratch folder."""

import os
import random
import re
import subprocess

import pytest

from support.repositories import commit, write

ROUNDS = int(os.environ.get("PROGRAM_ROUNDS", "150"))
PROGRAMS = [
    *("cat", "head", "tail", "nl", "tac", "wc", "diff", "cmp", "od", "md5sum", "sha256sum", "grep", "rg"),
    *(
        "sed",
        "awk",
        "jq",
        "sort",
        "uniq",
        "cut",
        "comm",
        "paste",
        "fold",
        "ls",
        "du",
        "stat",
        "find",
        "realpath",
    ),
    *("git blame", "git ls-files", "git ls-tree", "git branch", "git tag", "git describe", "git rev-parse"),
    *("git for-each-ref", "git show-ref", "git check-ignore", "git symbolic-ref", "git remote", "git status"),
]
WORDS = ["a.key", "a.key", "a.key", "notes", "notes", "list", "new", "1", "p", ".", "--", "-", "HEAD"]


def options_of(program):
    told = subprocess.run(
        [*program.split(), "-h" if " " in program else "--help"], capture_output=True, text=True
    )
    found = re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", (told.stdout + told.stderr).replace("[no-]", ""))
    # These would wait for ever.
    waiting = {"-f", "-F", "--follow"} if program == "tail" else set()
    return sorted({"-v", *found} - waiting - {"--help"})


def word(rng, options):
    one, other = rng.choices(options, k=2)
    joined = [one + rng.choice(WORDS), f"{one}={rng.choice(WORDS)}", one + other[1:], one[:-2]]
    return rng.choice([one, one, one, rng.choice(joined), *rng.choices(WORDS, k=3)]) or "-"


@pytest.mark.parametrize(
    "program", [pytest.param(name, marks=pytest.mark.programs("git", name.split()[0])) for name in PROGRAMS]
)
def test_what_runs_unasked_writes_nothing_and_opens_no_secret(build, tmp_path, program):
    folder, rng, options = tmp_path.resolve() / "code", random.Random(5), options_of(program)
    write(folder, {".gitignore": "a.key\n", "notes": "1\n", "list": "a.key\n"})
    commit(folder)
    write(folder, {"a.key": "hunter2\n"})
    policy, secret = build(presets="coding", workspaces=str(folder)), folder / "a.key"

    def state():
        files = (path for path in folder.rglob("*") if path.is_file() and path.name != "index")
        return {path: path.stat().st_mtime_ns for path in files}

    def reads_the_secret(words):
        os.utime(secret, ns=(0, 1))
        try:
            subprocess.run(words, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, timeout=2)
        except subprocess.TimeoutExpired:
            assert program == "tail", words
        return secret.stat().st_atime_ns != 0

    if not reads_the_secret(["cat", "a.key"]):
        pytest.skip("This file system keeps no access times.")
    before, ran = state(), 0
    for _ in range(ROUNDS):
        words = [*program.split(), *(word(rng, options) for _ in range(rng.randint(1, 4)))]
        if policy.run(words, folder).action == "allow":
            assert not reads_the_secret(words) and state() == before, words
            ran += 1
    assert ran
