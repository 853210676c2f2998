"""What `coding` lets a shell change unasked. Commands run in scratch repositories."""

import os
import re
import subprocess
import sys

import pytest

from support import repositories

pytestmark = pytest.mark.programs("bash", "git")


@pytest.fixture
def project(workspace):
    repositories.commit(workspace, {"CLAUDE.md": "rules\n"})
    repositories.write(workspace, {"draft.txt": "unsaved\n"})
    return workspace


@pytest.fixture
def policy(build, project):
    return build(presets=["coding"], workspaces=[str(project)])


def allowed(policy, project, lines):
    return [line for line in lines if policy.run(line, project).action == "allow"]


def bash(project, line):
    names = {f"GIT_{role}_{part}": "t" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    environment = {"PATH": os.environ["PATH"], **names}
    subprocess.run(["bash", "-c", line], cwd=project, env=environment, capture_output=True, check=True)


def test_edits_that_reach_further_than_they_show(policy, project, tmp_path):
    (tmp_path / "outside").write_text("outside\n")
    os.link(tmp_path / "outside", project / "hard")
    bash(project, "mkfifo pipe")
    good = ["echo x | tee -a draft.txt", "cat src/*.py > all", "touch a && git add a", "git add -A | tail -1"]
    bad = [
        *("echo x >> hard", "echo x | tee -a hard", "echo x | tee -a pipe", "mv draft.txt a; echo > A"),
        *("echo < CLAUDE.md > /dev/stdin >> a", "echo >> draft.txt > /dev/stdout"),
        *("rg KEY > .gitignore", "git log -p HEAD new > new", "sleep 99; rm README.md"),
        *("rm .gitignore; git add -A", "cp README.md post-commit; git commit -m x"),
        "(ls; git diff --cached) | git add -A",
    ]
    assert allowed(policy, project, good + bad) == good


@pytest.mark.skipif(sys.platform != "linux", reason="GNU sed")
def test_sed_in_place(policy, project):
    good = ["sed -i s/text/new/ README.md", "sed -i -E '1s/(t)/x/g' src/app.py src/util.py"]
    scripts = ["'1e id'", "s/a/b/e", "'w x'", "'s/a/b/w x'", "'r .env'", "-f draft.txt", "'' src/d"]
    bad = [f"sed -i {script} README.md" for script in scripts]
    bad += ["sed -i.bak d README.md", "sed -i d README.md -i.pth", "sed -i d draft.txt", "sed -i d CLAUDE.md"]
    assert allowed(policy, project, good + bad) == good
    bash(project, "; ".join(good))
    changed = repositories.git(project, "status", "--short").split()
    assert changed == ["M", "README.md", "M", "src/app.py", "M", "src/util.py", "??", "draft.txt"]


def test_git_edits_leave_the_work_tree_alone(policy, project):
    line = "git switch -c topic && git add -A && git commit -m \"$(cat <<'E'\nAdd `touch ran`\nE\n)\""
    assert allowed(policy, project, [line])
    bash(project, line)
    assert repositories.git(project, "show", "--format=%s", "--name-only", "topic") == (
        "Add `touch ran`\n\ndraft.txt"
    )
    assert (project / "draft.txt").read_text() == "unsaved\n" and not (project / "ran").exists()


def test_git_commands_that_count_as_edits_lose_no_work(policy, project):
    bash(project, "git branch other && echo unsaved > README.md")
    edits = ["git reset", "git reset HEAD README.md", "git checkout other", "git rm --cached README.md"]
    others = ["git reset --hard", "git reset HEAD~1", "git checkout README.md", "git checkout src"]
    others += ["git rm --cached --no-cached -f README.md", "git restore --staged --no-staged README.md"]
    assert [line for line in edits + others if policy.run(line, project).effect == "edit"] == edits
    bash(project, " && ".join(edits))
    assert {(project / name).read_text() for name in ("README.md", "draft.txt")} == {"unsaved\n"}


@pytest.mark.parametrize(
    "setup",
    [
        "git config filter.f.clean ./clean",
        "git config core.fsmonitor ./watch",
        "git config lfs.extension.x.clean ./clean",
        "git config commit.verbose 2",
        "git config includeIf.onbranch:topic.path more",
        "git config core.hooksPath own && mkdir own && touch own/post-index-change",
        "git init inner && git -C inner config filter.f.clean ./clean",
        "git clone . inner && git add inner && git -C inner config core.fsmonitor ./watch",
    ],
)
def test_git_edits_that_may_start_a_program(policy, project, setup):
    bash(project, setup)
    verdicts = [policy.run(line, project / "src") for line in ("git add -A", "git commit -m x")]
    assert {(verdict.action, verdict.effect) for verdict in verdicts} == {("ask", "run")}


def test_a_submodule_without_programs(policy, project):
    bash(project, "git clone . inner && git add inner")
    assert allowed(policy, project, ["git add -A", "git status"]) == ["git add -A", "git status"]


def test_git_starts_no_filter_of_a_submodule_unasked(coding, project):
    bash(project, "git clone . inner && git add inner && git -C inner config filter.f.clean 'touch ran; cat'")
    repositories.write(project, {"inner/.git/info/attributes": "* filter=f\n", "inner/README.md": "TEXT\n"})
    lines = ["git log --oneline", "git status", "git diff --stat", "git describe --always --dirty"]
    assert allowed(coding, project, lines) == lines[:1] and not (project / "inner/ran").exists()
    bash(project, "git status")
    assert (project / "inner/ran").exists()


def test_git_records_no_token_in_settings_unasked(coding, project):
    lines = ["git add -A", "git commit -m x"]
    repositories.write(project, {".mcp.json": '{"env": {"TOKEN": "${TOKEN}"}}'})
    assert allowed(coding, project, [*lines, "cat .mcp.json"]) == [*lines, "cat .mcp.json"]
    repositories.write(project, {".mcp.json": '{"env": {"TOKEN": "k3j4h5g6"}}'})
    assert allowed(coding, project, lines) == lines[1:]
    bash(project, "git add -A && echo {} > .mcp.json")
    assert coding.run(lines[1], project).effect == "secret"


def test_git_stages_no_secret_unasked(coding, project):
    repositories.write(project, {"keys/a.pem": "secret\n"})
    new = ["git add -A", "git add .", "git add keys", "cd src && git add --all"]
    tracked = ["git add -u", "git commit -am x", "git commit -m x ."]
    others = ["git add src draft.txt", "git commit -m x"]
    assert allowed(coding, project, new + tracked + others) == tracked + others
    assert coding.run("git add -A", project).risk == "high"
    repositories.commit(project)
    repositories.write(project, {"keys/a.pem": "changed\n"})
    assert allowed(coding, project, new + tracked + others) == others


@pytest.mark.parametrize(
    "settings",
    [
        {"chains": {"Write": {"approvers": ["ann"]}}},
        {"rules": [{"tools": "Write", "mentions": ["todo"], "policy": "always_deny"}]},
        {"rules": [{"tools": "Edit", "when": "has(args.new_string)", "policy": "require_approval"}]},
        {"rules": [{"tools": "apply_patch", "paths": "**/src/**", "policy": "always_deny"}]},
        {"rules": [{"tools": "Read", "paths": "**/src/**", "policy": "always_deny"}]},
    ],
)
def test_the_shell_is_no_way_round_the_users_rules_on_files(build, project, settings):
    policy = build(presets=["coding"], workspaces=[str(project)], **settings)
    assert not allowed(policy, project, ["mv src/app.py a", "cp src/app.py src/a"])


def test_the_hosts_own_output_and_routine_tools(policy, project):
    shop = re.sub(r"[^A-Za-z0-9]", "-", str(project))
    output = f"/tmp/claude-0/{shop}/tasks/a.output"
    for path in (
        output,
        f"~/.claude/projects/{shop}/1/tool-results/a.txt",
        f"~/.claude/projects/{shop}/memory/a.md",
    ):
        assert policy.call("Read", project / "src", file_path=path).action == "allow", path
        for other in (path.replace(shop, "-code-blog"), path.replace(shop, f"{shop}-2")):
            assert policy.call("Read", project, file_path=other).entry == "coding.outside", other
            assert not allowed(policy, project, [f"cat {other}", f"timeout 5 tail {other}"])
        assert policy.call("Read", project, file_path=path).action == "allow", path
        assert policy.call("Write", project, file_path=path).action == "ask", path
    lines = [f"tail {output}", f"echo >> {output}", f"cat {output}/../../b", "cat /tmp/claude-0/a.output"]
    assert allowed(policy, project, lines) == lines[:1]
    for tool in ("spawn_agent", "wait_agent", "invoke_agent", "tracker_list_tasks", "read_background_output"):
        assert policy.call(tool, project).action == "allow", tool
    assert policy.call("spawn_agent", project, mode="full").action == "ask"


def test_an_allow_rule_does_not_cover_a_script_for_a_remote_shell(build, project):
    policy = build(rules=[{"tools": "@shell", "commands": ["ssh", "docker", "wc"], "policy": "auto_approve"}])
    lines = [f"{command} <<'E'\nreboot\nE" for command in ("wc", "ssh host", "docker exec -i box sh")]
    assert allowed(policy, project, lines) == lines[:1]
