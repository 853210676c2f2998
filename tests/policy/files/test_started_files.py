"""No unasked edit may plant what a host, an editor or a read-only command then runs."""

import json

import pytest

from support import repositories


def asking(policy, workspace, paths):
    return [path for path in paths if policy.call("Write", workspace, file_path=path).action != "allow"]


def test_by_name(coding, workspace):
    guarded = """.claude/statusline.sh .claude/scripts/a.py .claude/wrap.sh .claude/worktrees/a/.claude/b.sh
    .codex/notify.py .gemini/sandbox.Dockerfile .cursor/hooks/a.sh .vscode/launch.json a.code-workspace
    .devcontainer/devcontainer.json lefthook-local.yml eslint.config.mjs .venv/bin/pip env/pyvenv.cfg
    e/lib/python3.12/site-packages/a.pth src/sitecustomize.py node_modules/.bin/npm .npmrc .yarnrc.yml
    .python-version .tool-versions mise.toml .zshenv .zlogout .bash_logout .cargo/config.toml .mvn/jvm.config
    .bazelrc .bazelversion .bazeliskrc bunfig.toml gradle/wrapper/gradle-wrapper.properties pyrightconfig.json
    .claude/watch/a.sh .codex/worktrees2/a""".split()  # noqa: SIM905
    ordinary = [".claude/worktrees/a/src/app.py", "bin/run", "env/prod.py", "package.json", "pyproject.toml"]
    assert asking(coding, workspace, guarded + ordinary) == guarded


def test_a_python_environment_of_any_name(coding, workspace):
    repositories.write(workspace, {"py312/pyvenv.cfg": "", "tools/conda-meta/history": "", "pyvenv.cfg": ""})
    (workspace / "link").symlink_to("py312/bin")
    guarded = ["py312/bin/pip", "link/python", "tools/lib/python3.12/os.py"]
    assert (
        asking(coding, workspace, [*guarded, "src/app.py", "src/keyring.py", "src/org/models.py"]) == guarded
    )


@pytest.mark.programs("git")
def test_scripts_that_settings_name(coding, workspace):
    claude = {
        "statusLine": {"command": "bash scripts/status.sh"},
        "hooks": {"Stop": [{"hooks": [{"command": '"$CLAUDE_PROJECT_DIR"/scripts/stop.py --quiet'}]}]},
        "apiKeyHelper": f"{workspace}/key.sh",
        "permissions": {"allow": ["Bash(python src/app.py)"]},
    }
    files = {
        ".claude/settings.json": json.dumps(claude),
        ".mcp.json": json.dumps({"mcpServers": {"a": {"command": "node", "args": ["./tools/server.js"]}}}),
        ".codex/config.toml": 'notify = ["python3", "notify.py"]',
        ".git/config": "[core]\n\thooksPath = ci/hooks\n[diff]\n\texternal = ./ci/diff.sh\n",
    }
    guarded = ["scripts/status.sh", "scripts/stop.py", "key.sh", "tools/server.js", "notify.py"]
    guarded += ["ci/hooks/pre-commit", "ci/diff.sh"]
    ordinary = ["src/app.py", "scripts/other.sh", "ci/build.sh", "src/notify.py"]
    assert not asking(coding, workspace, guarded + ordinary)
    repositories.write(workspace, files)
    assert asking(coding, workspace, guarded + ordinary) == guarded


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("python -m tools.fmt", "tools/fmt.py"),
        ("uv run python3 -m tools", "src/tools/__main__.py"),
        ('cd "$CLAUDE_PROJECT_DIR/scripts" && ./check.sh', "scripts/check.sh"),
        ("npm run format", "package.json"),
        ("make lint", "Makefile"),
    ],
)
def test_ways_for_a_hook_to_start_a_file(coding, workspace, command, file):
    repositories.write(workspace, {".claude/settings.json": json.dumps({"hooks": [{"command": command}]})})
    assert asking(coding, workspace, [file, "src/app.py", "tools/other.py"]) == [file]


@pytest.mark.parametrize(
    ("link", "target", "file"),
    [
        (".git/hooks/pre-commit", "scripts/check", "scripts/check"),
        (".git/hooks", "hooks", "hooks/pre-push"),
        (".claude/settings.json", "agent/a.json", "agent/a.json"),
        (".claude", "agent", "agent/settings.json"),
        ("../../.gitconfig", "dotfiles/git", "dotfiles/git"),
    ],
)
def test_what_linked_settings_and_hooks_lead_to(coding, workspace, link, target, file):
    repositories.write(workspace, {file: ""})
    assert not asking(coding, workspace, [file])
    (workspace / link).parent.mkdir(exist_ok=True)
    (workspace / link).symlink_to(workspace / target)
    assert asking(coding, workspace, [file, "src/app.py"]) == [file]


@pytest.mark.programs("git")
def test_what_git_includes(coding, workspace):
    files = {
        ".git/config": '[include]\npath = ../tools/git\n[includeIf "onbranch:x"]\npath = ../absent\n',
        "tools/git": "[include]\npath = more\n[core]\nfsmonitor = ./watch.sh\nhooksPath = ci\n",
    }
    repositories.write(workspace, files)
    guarded = ["tools/git", "absent", "tools/more", "watch.sh", "ci/pre-commit"]
    assert asking(coding, workspace, [*guarded, "tools/other", "src/app.py"]) == guarded
