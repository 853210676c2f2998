"""No unasked edit may plant what a host, an editor or a read-only command then runs."""

import json

from support import repositories


def asking(policy, workspace, paths):
    return [path for path in paths if policy.call("Write", workspace, file_path=path).action != "allow"]


def test_by_name(coding, workspace):
    guarded = """.claude/statusline.sh .claude/scripts/a.py .claude/wrap.sh .claude/worktrees/a/.claude/b.sh
    .codex/notify.py .gemini/sandbox.Dockerfile .cursor/hooks/a.sh .vscode/launch.json a.code-workspace
    .devcontainer/devcontainer.json lefthook-local.yml eslint.config.mjs .venv/bin/pip env/pyvenv.cfg
    e/lib/python3.12/site-packages/a.pth src/sitecustomize.py node_modules/.bin/npm .npmrc .yarnrc.yml
    .python-version .tool-versions mise.toml .zshenv""".split()  # noqa: SIM905
    ordinary = [".claude/worktrees/a/src/app.py", "bin/run", "env/prod.py", "package.json", "pyproject.toml"]
    assert asking(coding, workspace, guarded + ordinary) == guarded


def test_a_python_environment_of_any_name_and_modules_that_pip_tries(coding, workspace):
    repositories.write(workspace, {"py312/pyvenv.cfg": "", "tools/conda-meta/history": "", "pyvenv.cfg": ""})
    (workspace / "link").symlink_to("py312/bin")
    guarded = ["py312/bin/pip", "link/python", "tools/lib/python3.12/os.py", "src/nt.py", "socks/__init__.py"]
    assert asking(coding, workspace, [*guarded, "src/app.py", "src/shop/socks.py", "org/a.md"]) == guarded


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
    ordinary = ["src/app.py", "status.sh", "server.js", "ci/build.sh", "src/notify.py"]
    assert not asking(coding, workspace, guarded + ordinary)
    repositories.write(workspace, files)
    assert asking(coding, workspace, guarded + ordinary) == guarded
