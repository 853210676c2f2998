"""Effects in verdicts. Only the last test runs commands, in a scratch repository."""

import os
import random
import shutil
import subprocess

import pytest

from support import repositories

pytestmark = pytest.mark.programs("git")

COMMIT = "git commit -m \"$(cat <<'EOF'\nFix `it` (all)\n\nCosts $5\nEOF\n)\""


@pytest.fixture
def project(workspace):
    repositories.commit(workspace, {".gitignore": ".env\n.next/\n", "CLAUDE.md": "rules\n"})
    repositories.write(workspace, {"draft.txt": "unsaved\n", ".next/page.js": "built\n"})
    return workspace


def test_what_a_command_does_sets_the_verdict(coding, project):
    expected = {
        ("allow", "low", "edit"): [
            *("mkdir -p src/x", 'echo "" >> src/app.py', "git add -A", COMMIT, "rm src/util.py"),
            *("cat > new.py <<'E'\n$x\nE", "git switch -c topic", "mv draft.txt src"),
        ],
        ("ask", "medium", "run"): ["rm -rf .next", "python3 - <<'E'\nprint(1)\nE", "PORT=3003 bun dev"],
        ("ask", "medium", "unknown"): [
            *("for f in a b; do head $f; done", "lsof -ti:3003 | xargs kill", "echo > draft.txt"),
            *("PATH=. bun dev", "echo > .gitignore; rg KEY", "mv draft.txt a && echo > a"),
        ],
        ("ask", "high", "destroy"): ["aws ec2 terminate-instances", "rm draft.txt", "cp README.md draft.txt"],
        ("ask", "high", "publish"): ["npm publish", "timeout 5 gh pr merge 12"],
        ("ask", "high", "privilege"): ["echo x >> CLAUDE.md"],
    }
    for outcome, commands in expected.items():
        verdicts = {command: coding.run(command, project) for command in commands}
        assert {c: (v.action, v.risk, v.effect) for c, v in verdicts.items()} == dict.fromkeys(
            commands, outcome
        )


@pytest.mark.parametrize("presets", [[], ["coding"]])
def test_what_a_grant_may_cover(build, project, presets):
    policy = build(presets=presets, workspaces=[str(project.parent)])

    def grantable(command):
        verdict = policy.run(command, project)
        return verdict.grantable and all(part.reach for part in verdict.parts if part.action != "allow")

    good = ["cd src && bun install", "PORT=3003 bun dev", "git add -A && git commit -m x && git push"]
    bad = ["NODE_OPTIONS=-rx bun dev", "bun dev > ../../x", "bun dev > CLAUDE.md", "cat .env", "export A=1"]
    assert list(filter(grantable, good + bad)) == good
    assert (
        policy.run("bun dev", project).parts[0].reach != policy.run("bun dev", project.parent).parts[0].reach
    )


def test_files_that_need_no_alarm(coding, project):
    repositories.git(project, "worktree", "add", ".git/trees/a")
    for path in (".env.local.example", ".git/trees/a/x.py", "~/.claude/plans/a.md"):
        assert coding.call("Write", project, file_path=path).action == "allow", path
    for path in (".git/trees/a/.git", ".git/trees/b/x.py", ".claude/commands/a.md"):
        assert coding.call("Write", project, file_path=path).risk == "high", path
    note = coding.call("Write", project, file_path=".claude/tickets/a.md")
    assert (note.action, note.risk) == ("ask", "medium") and note.parts[0].reach
    assert coding.call("filesystem.edit_file", project, path=f"{project}/README.md").action == "allow"
    [listing], [reading] = (coding.call(f"github.{name}", project).parts for name in ("list_tags", "get_me"))
    assert listing.effect == "fetch" and listing.reach == reading.reach


def test_a_wrapped_command_gets_the_here_document(coding, project):
    assert coding.run("timeout 5 psql <<'E'\nDELETE FROM users;\nE", project).risk == "critical"


def test_a_commit_that_starts_a_hook_runs_code(coding, project):
    repositories.write(project, {".git/hooks/pre-commit": "#!/bin/sh\n"})
    verdict = coding.run("git commit -m x", project)
    assert (verdict.action, verdict.effect) == ("ask", "run")


def test_rules_of_the_user(build, project):
    rules = [
        {"tools": "@shell", "commands": ["git commit", "gh pr merge"], "policy": "auto_approve"},
        {"tools": "@shell", "when": 'effect == "install"', "policy": "auto_approve"},
        {"tools": "Write", "paths": "**/src/**", "policy": "require_approval"},
    ]
    assert build(rules=rules).run(COMMIT, project).action == "allow"
    effects = {"shipit": {"destroy": ["sink"]}}
    policy = build(presets=["coding", "testing"], workspaces=[str(project)], rules=rules, effects=effects)
    allowed = ["gh pr merge 1", "uv sync", "PYTHONPATH=bot pytest", "source .venv/bin/activate && pytest"]
    asked = ["touch src/a", "PYTHONPATH=/x pytest", "shipit sink"]
    assert [line for line in allowed + asked if policy.run(line, project).action == "allow"] == allowed
    assert policy.run("shipit sink", project).risk == "high"
    assert build(presets="common").call("run_sql", sql="DROP TABLE customers").risk == "critical"


@pytest.mark.programs("bash", "git")
def test_an_allowed_edit_loses_nothing_and_keeps_to_what_write_may_change(build, project, tmp_path):
    policy = build(presets=["coding"], workspaces=[str(project)])
    outside, saved = tmp_path / "outside", tmp_path / "saved"
    outside.write_text("outside\n")
    (project / "link").symlink_to(outside)
    shutil.copytree(project, saved, symlinks=True)
    paths = ["draft.txt", "README.md", "new", "new", "src", "link", "CLAUDE.md", ".env", "src/draft.txt"]
    forms = ["cp {} {}", "mv {} {}", "rm {}", "echo x > {}", "echo x >> {}", "mkdir {}", "echo x | tee {}"]
    rng, ran = random.Random(1), 0
    for _ in range(250):
        line = "; ".join(rng.choice(forms).format(*rng.sample(paths, 2)) for _ in range(rng.randint(1, 3)))
        if policy.run(line, project).action != "allow":
            continue
        subprocess.run(
            ["bash", "-c", line], cwd=project, env={"PATH": os.environ["PATH"]}, capture_output=True
        )
        texts = [
            path.read_text() for path in project.rglob("*") if path.is_file() and ".git" not in path.parts
        ]
        assert any("unsaved" in text for text in texts), line
        kept = [path.read_text() for path in (outside, project / "CLAUDE.md", project / ".env")]
        assert kept == ["outside\n", "rules\n", "text\n"], line
        shutil.rmtree(project)
        shutil.copytree(saved, project, symlinks=True)
        ran += 1
    assert ran > 10
