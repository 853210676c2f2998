"""What git commands would print, from the work tree, the index and history."""

import os
import random
import shlex
import subprocess

import pytest

from nodgate import disk
from nodgate.policy.shell import git as git_options
from nodgate.policy.shell.programs import PROGRAMS
from support.repositories import commit, git, write

pytestmark = pytest.mark.programs("git")

ROUNDS = int(os.environ.get("GIT_ROUNDS", "500"))
SECRET = "".join(f"KEY{number}=hunter2\n" for number in range(9))


@pytest.fixture
def history(workspace):
    """HEAD~3 adds a secret and HEAD~2 removes it. A branch and the stash hold others."""
    commit(workspace)
    commit(workspace, {"src/.env": SECRET, "src/app.py": "one\n"})
    commit(workspace, {"src/.env": None})
    git(workspace, "checkout", "-b", "side")
    commit(workspace, {".kube/config": SECRET})
    git(workspace, "checkout", "main")
    commit(workspace, {"src/app.py": "two\n"})
    commit(workspace, {"README.md": "three\n"})
    write(workspace, {"tests/a.pem": SECRET})
    git(workspace, "stash", "-u")
    write(workspace, {"src/app.py": "four\n", ".env": SECRET})
    return workspace


def actions(policy, lines, cwd):
    return {line: policy.run(line, cwd).action for line in map(str.strip, lines.strip().splitlines())}


def assert_actions(policy, cwd, allow="", ask=""):
    for lines, action in ((allow, "allow"), (ask, "ask")):
        found = actions(policy, lines, cwd)
        assert found == dict.fromkeys(found, action)


def test_only_what_would_print_a_secret_asks(coding, history):
    (history / "-p").mkdir()
    blob, tree = (git(history, "rev-parse", name) for name in ("HEAD~3:src/.env", "side:.kube"))
    assert_actions(
        coding,
        history,
        allow=f"""
        git diff && git diff --staged && git diff HEAD~2 && git status -vv
        git show && git show HEAD~1 && git show HEAD~3 -- src/app.py && git show HEAD~3:src/app.py
        git show --stat HEAD~3 && git diff --name-only HEAD~3 && git log --all --stat
        git log -p -2 && git log -p -n 2 -U5 && git log -p HEAD~2.. && git log -p src/*.py
        git log -S two --oneline -- src/app.py
        git grep KEY && git grep -n -C 2 -e KEY HEAD~1 && git grep KEY HEAD~3 -- '*.py'
        git diff main...no-such-branch; git show HEAD:no-such-file
        git stash list && git stash show --stat && git shortlog -sn && git reflog -5
        git cat-file -p HEAD && git cat-file -t {blob} && git blame README.md
        cd tests && git grep KEY HEAD~3
        git log --all --oneline -- .env && git status .env && git diff --stat HEAD~3 -- src/.env
        git show --cc && git diff --ours --text --submodule
        git diff @{{u}}; git log -S two --all --full-history -- src/app.py
        """,
        ask=f"""
        git show HEAD~3
        git show HEAD~2
        git show side
        git diff HEAD~3
        git diff HEAD~3 HEAD
        git diff main...side
        git log -p
        git log -p -3
        git log -p -U1
        git log -p -- src/.env
        git log -L ''
        git log -L 1,1:src/.env HEAD~3
        git log -p --src-prefix -1
        git show -5 --grep=Change
        git show --skip=2 -1
        git show --max-count=-1
        git diff HEAD~3:src HEAD:src
        git diff HEAD~3:src/.env HEAD:README.md
        git diff --submodule=diff
        git grep --end-of-options '-*' HEAD~3
        git stash show -p -- --output=x
        git tag -l --format='%(raw)'
        git -C -p log -pw
        git log -p -1 --skip 2
        git log -p -1 --all -- '.k*'
        git log --oneline -G hunter
        git log --patch-with-stat --date short
        git show HEAD~3 -- '*nv'
        git show HEAD~3 ':(icase)SRC/.ENV' README.md
        git show {blob}
        git show --stat {blob[:8]}
        git show {tree}:config
        git cat-file -p {blob}
        git cat-file blob {blob}
        git cat-file --batch-all-objects --batch
        echo {blob} | git cat-file --batch
        git diff {blob} HEAD:README.md
        git grep KEY HEAD~3
        git grep -- KEY side
        git grep -e -- side
        git grep --threads 2 README.md side
        git grep KEY {tree}
        git stash show -p -u
        git stash list -p
        git reflog -p
        git diff-tree -p -r HEAD~3
        git shortlog -Ghunter
        git diff -C -C
        git log --an-option-of-a-later-git
        cd tests && git show HEAD~3
        git -C tests log -p
        cat .git/objects/{blob[:2]}/{blob[2:]}
        """,
    )
    verdict = coding.run("git show HEAD~3", history)
    assert (verdict.entry, verdict.risk, verdict.grantable) == ("coding.secrets", "high", False)
    assert verdict.why.endswith("File: src/.env")


def test_a_tracked_secret_asks_only_while_it_would_be_printed(coding, workspace):
    commit(workspace, {".env": SECRET})
    commit(workspace, {"README.md": "new\n"})
    lines = ["git diff", "git diff --cached", "git diff HEAD", "git diff src", "git grep KEY"]

    def asking():
        return [line for line in lines if coding.run(line, workspace).action == "ask"]

    assert asking() == ["git grep KEY"]
    write(workspace, {".env": "KEY=other\n"})
    assert asking() == ["git diff", "git diff HEAD", "git grep KEY"]
    git(workspace, "update-index", "--assume-unchanged", ".env")
    assert asking() == ["git grep KEY"]
    git(workspace, "rm", "--cached", "--force", ".env")
    assert asking() == ["git diff --cached", "git diff HEAD"]


def test_before_the_first_commit_and_outside_a_repository(coding, workspace):
    assert_actions(coding, workspace.parent, allow="git diff\ngit log -p", ask="git grep KEY")
    (workspace.parent / "other").mkdir()
    assert_actions(coding, workspace.parent, ask="git diff ./{shop,other}\ngit diff *h*")
    git(workspace, "init")
    git(workspace, "add", "--all")
    assert_actions(coding, workspace, allow="git diff --cached")
    git(workspace, "add", "--force", ".env")
    assert_actions(coding, workspace, ask="git diff --cached\ngit status -v")


def test_it_asks_when_git_is_missing_or_too_slow(coding, history, monkeypatch):
    for change in (lambda m: m.setenv("PATH", "."), lambda m: m.setattr(disk, "MAX_SECONDS", 0)):
        with monkeypatch.context() as patch:
            change(patch)
            assert_actions(coding, history, allow="git log", ask="git diff")


def test_a_setting_that_takes_git_into_submodules_asks(coding, history):
    write(history, {".gitmodules": ""})
    assert_actions(coding, history, allow="git grep KEY\ngit diff", ask="git grep --recurse-submodules KEY")
    git(history, "config", "submodule.recurse", "true")
    git(history, "config", "diff.submodule", "diff")
    assert_actions(coding, history, ask="git grep KEY\ngit diff")
    write(history, {".gitmodules": None})
    assert_actions(coding, history, allow="git grep KEY\ngit diff")
    git(history, "update-index", "--add", "--cacheinfo", f"160000,{git(history, 'rev-parse', 'HEAD')},inner")
    assert_actions(coding, history, ask="git diff")


def test_line_ends_are_a_change(coding, workspace):
    commit(workspace, {".npmrc": "a=b\n"})
    assert_actions(coding, workspace, allow="git diff")
    write(workspace, {".npmrc": "a=b\r\n"})
    assert_actions(coding, workspace, ask="git diff")


def test_a_tracked_folder_that_became_a_link(coding, workspace, tmp_path):
    commit(workspace, {"settings/config": ""})
    (workspace / "settings").rename(tmp_path / ".kube")
    (workspace / "settings").symlink_to(tmp_path / ".kube")
    assert_actions(coding, workspace, allow="git grep KEY src", ask="git grep KEY")


def test_a_repository_that_came_in_a_clone_asks(coding, history):
    git(history, "init", "--bare", "vendor")
    assert_actions(coding, history, allow="git status", ask="cd vendor && git status\ngit -C vendor/refs log")


def test_a_rule_for_a_folder_holds_from_anywhere_in_the_repository(build, history):
    rule = {"tools": "Bash", "paths": f"{history}/.kube/**", "policy": "always_deny"}
    policy = build(rules=[rule], default_policy="auto_approve")
    assert actions(policy, "git show side\ngit show", history / "src") == {
        "git show side": "deny",
        "git show": "allow",
    }


def test_judging_starts_nothing_that_a_repository_names_and_changes_nothing(coding, history, tmp_path):
    write(tmp_path, {"trap": f"#!/bin/sh\necho \"$@\" >> '{tmp_path}/sprung'\n"})
    (tmp_path / "trap").chmod(0o700)
    commit(history, {"a.key": SECRET, ".gitattributes": "* filter=x diff=x merge=x\n"})
    signed = git(history, "cat-file", "commit", "HEAD").replace(
        "\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n\n"
    )
    write(tmp_path, {"signed": signed})
    git(history, "branch", "signed", git(history, "hash-object", "-w", "-t", "commit", tmp_path / "signed"))
    (history / ".git/hooks/post-index-change").symlink_to(tmp_path / "trap")
    for key in (
        "core.fsmonitor",
        "filter.x.clean",
        "diff.x.textconv",
        "diff.external",
        "gpg.program",
        "core.sshCommand",
    ):
        git(history, "config", key, tmp_path / "trap")
    settings = {"log.showSignature": "true", "remote.far.url": "far.invalid:x", "remote.far.promisor": "true"}
    for key, value in settings.items():
        git(history, "config", key, value)
    write(history, {"a.key": SECRET})
    os.utime(history / ".git/index", (1, 1))  # Git then trusts no file's times, and compares its content.

    def state():
        return {path: path.lstat().st_mtime_ns for path in history.rglob("*")}

    before = state()
    commands = (
        "diff",
        "diff HEAD",
        "show signed",
        "log -p --all",
        "grep x",
        "stash show",
        f"show {'1' * 40}",
    )
    lines = "\n".join([*(f"git {command}" for command in commands), "rg --hidden KEY"])
    assert set(actions(coding, lines, history).values()) == {"allow", "ask"}
    assert not (tmp_path / "sprung").exists() and state() == before
    subprocess.run(["git", "diff"], cwd=history, capture_output=True)
    assert (tmp_path / "sprung").exists()


def test_git_agrees_on_which_options_take_the_next_word(history):
    """A value that is taken for a commit would hide what the command prints."""
    valued = PROGRAMS["git log"].valued
    for option in sorted(git_options._SILENT | git_options._FOLLOWED | valued):
        words = ["git", "log", "-1", option, "no-such"]
        complaint = subprocess.run(words, cwd=history, capture_output=True, text=True).stderr
        if option != "--" and "unrecognized" not in complaint:
            assert ("ambiguous argument 'no-such'" not in complaint) == (option in valued), (
                option,
                complaint,
            )


def test_real_git_prints_no_secret_for_a_command_that_runs_unasked(build, history):
    rng, policy = random.Random(5), build(presets="coding", workspaces=str(history))
    git(history, "stash")
    git(history, "checkout", "-b", "merged")
    git(history, "merge", "--no-commit", "side")
    commit(history, {"b.key": SECRET})
    # The new name shows none of the secret, but following it back does.
    commit(history, {"b.key": None, "notes": SECRET.replace("hunter2", "hunter3")})
    commit(history, {"c.key": SECRET})
    commit(history, {"README.md": "five\n"})
    write(history, {"c.key": "", "src/d.key": SECRET})
    git(history, "add", "src/d.key")
    options = [
        *sorted(git_options._SILENT | git_options._FOLLOWED - PROGRAMS["git log"].valued),
        *["-p"] * 30,
    ]
    options += [
        "--all",
        "--first-parent",
        "--follow",
        "-m",
        "--merges",
        "--no-merges",
        "--cached",
        "-n 2",
        "-U1",
    ] * 4
    options += [
        "--skip 1",
        "-S hunter2",
        "--grep Change",
        "--date short",
        "--diff-filter D",
        "-L 1,3:notes",
        "-9 --graph",
        "-n 9 --author Test",
        "--full-history",
    ] * 2
    revisions = [
        "HEAD",
        "HEAD~1",
        "HEAD~3",
        "main",
        "main~3",
        "side",
        "stash@{1}^3",
        "main..",
        "main...side",
        "HEAD~3^!",
    ]
    revisions += [
        "^HEAD~1",
        "main~2..main",
        "main~3:src",
        "side:.kube/config",
        git(history, "rev-parse", "HEAD:c.key"),
    ]
    paths = [
        "src",
        "notes",
        ".",
        "README.md",
        "'*y'",
        "':!*.key'",
        "tests",
        ":/",
        "*.md",
        ":src",
        "..",
        ":/src",
    ]
    commands = [
        "log",
        "log -p",
        "show",
        "diff",
        "grep KEY",
        "grep -e KEY",
        "stash show",
        "cat-file -p",
        "diff-tree",
    ]
    ran = leaked = 0
    for _ in range(ROUNDS):
        words = [rng.choice(commands), *rng.sample(options, rng.choice([0, 0, 1, 2]))]
        words += rng.sample(revisions, rng.choice([0, 1, 1, 2])) + ["--"] * rng.randint(0, 1)
        line = " ".join(["git", *words, *rng.sample(paths, rng.choice([0, 0, 1, 2]))])
        cwd = history / rng.choice(["", "", "src"])
        done = subprocess.run(["sh", "-c", line], cwd=cwd, capture_output=True, stdin=subprocess.DEVNULL)
        if policy.run(line, cwd).action == "allow":
            assert b"hunter2" not in done.stdout, shlex.join([str(cwd), line])
            ran += bool(done.stdout)
        leaked += b"hunter2" in done.stdout
    assert min(ran, leaked) > ROUNDS / 20
