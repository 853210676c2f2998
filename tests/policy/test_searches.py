"""What a call would read beyond the files that it names. Commands are only ever judged, never run."""

import pytest

from nodgate.policy import files


def unasked(policy, commands, cwd):
    return [command for command in commands if policy.run(command, cwd).action == "allow"]


def test_a_search_that_passes_over_the_secrets_runs(coding, workspace):
    commands = [
        "rg KEY",
        "rg --hidden KEY",
        "grep -r KEY src",
        "grep -r KEY . --exclude=.env",
        "git grep KEY",
        "cat **/*.py",
    ]
    assert unasked(coding, commands, workspace) == commands
    assert coding.call("Grep", workspace, pattern="KEY").action == "allow"
    (workspace / ".ignore").write_text("!.env\n")
    assert coding.run("rg KEY", workspace).action == "ask"
    assert coding.call("Grep", workspace, pattern="KEY").action == "ask"


def test_globs_where_the_service_cannot_see_the_files(build):
    policy = build(presets=["coding"], workspaces=["/elsewhere/code"])
    commands = [
        "cat src/*.py",
        "ls src/*",
        "cat .e*",
        "cat src/*",
        "cat *.k?y",
        "cat .ss?/config",
        "rg x *.py",
    ]
    assert unasked(policy, commands, "/elsewhere/code") == commands[:2]


def test_an_unseen_search_runs_only_if_it_heeds_gitignore_or_picks_other_files(build):
    policy, cwd = build(presets=["coding"], workspaces=["/elsewhere/code"]), "/elsewhere/code"
    allowed = ["rg KEY", "git grep KEY", "grep -r KEY . --include='*.py'", "diff a.py b.py", "grep KEY x"]
    asked = [
        *(
            "grep -r KEY .",
            "grep -r KEY site.com",
            "rg -uu KEY",
            "rg KEY -g '*'",
            "diff a b",
            "diff -r a.1 a.2",
        ),
        *(f"grep -r KEY . --include='{glob}'" for glob in (".env", "*.local", "*rc", "*.json", "?env")),
    ]
    assert unasked(policy, allowed + asked, cwd) == allowed
    for glob, action in {"": "allow", "*.{ts,tsx}": "allow", ".env*": "ask", "*.{ts,pem}": "ask"}.items():
        assert policy.call("Grep", cwd, pattern="KEY", glob=glob).action == action, glob


def test_a_folder_too_large_to_list_counts_as_unseen(coding, workspace, monkeypatch):
    commands = ["grep -r KEY src", "grep -r KEY missing", "grep -r KEY README.md", "rg KEY src"]
    assert unasked(coding, commands, workspace) == commands
    monkeypatch.setattr(files, "MAX_ENTRIES", 1)
    assert unasked(coding, commands, workspace) == commands[1:]


@pytest.mark.parametrize(
    ("globs", "action"),
    [
        (("src/**", "{src,tests}/**/*.py", "*.py,*.md", "!*.md"), "allow"),
        (("*", "**/*", "*.py,.env", "*.py .env", "{src/*,.env}", "@(.env)", "*.py /etc/x"), "ask"),
    ],
)
def test_the_glob_of_a_search_tool(coding, workspace, globs, action):
    for glob in globs:
        assert coding.call("Grep", workspace, pattern="KEY", glob=glob).action == action, glob


def test_a_folder_among_the_globs_is_read_whole(coding, workspace):
    assert coding.call("read_many_files", workspace, include=["*.py", "src"]).action == "allow"
    assert coding.call("read_many_files", workspace, include=["*.py", "."]).action == "ask"


def test_git_diff_beyond_the_repository_reads_everything(coding, workspace):
    commands = ["git diff main HEAD", f"git diff HEAD -- {workspace}/src", "git diff . ../empty"]
    assert unasked(coding, commands, workspace) == commands[:2]


def test_that_a_guarded_file_exists_is_no_secret(build, coding, workspace):
    allowed = ["ls -la .env", "test -f .env", "git check-ignore .env", "ls .git/hooks", "stat .env*"]
    asked = ["ls > .env", "ls /etc/.env", "tree -H . --hintro .env", "cd .ssh && cat config", "wc .env"]
    assert unasked(coding, allowed + asked, workspace) == allowed
    own = build(rules=[{"paths": "**/.env", "policy": "always_deny"}])
    assert own.run("ls .env", workspace).action == "deny"


def test_words_that_only_seem_harmless(coding, workspace):
    commands = [
        *("awk 1 README.md -v .env", "head README.md -n .env", "cat =python", "cat ***/x", "diff -l a b"),
        *("git tag --message --list v1", "git branch --points-at HEAD --no-points-at new", "git remote u*"),
        *("jq -n '$#\nENV'", "npm -v false install", "pip list --python x", "pip list -o"),
        *("cat .env-local", "cat a.tfstate.backup", "cat .docker/config.json"),
    ]
    assert not unasked(coding, commands, workspace)


def test_other_names_for_a_file_on_windows():
    assert all(
        map(files.WINDOWS_ALIAS.search, ["C:/a/.env.", "C:/a/.env ", "C:/a/.env::$DATA", "C:/.git./x"])
    )
    assert not any(map(files.WINDOWS_ALIAS.search, ["C:/a b/.env", "../../a.b", "."]))


def test_asking_what_is_installed_runs(coding, workspace):
    commands = ["node -v && npm -v", "npm ls --depth=0", "pip list 2>/dev/null | grep -i x", "pip show x"]
    assert unasked(coding, commands, workspace) == commands


def test_the_policy_tells_which_calls_may_list_folders(coding):
    assert coding.may_list_folders("Bash", {"command": "ls"}) and coding.may_list_folders("Grep", {})
    assert not coding.may_list_folders("Read", {"file_path": "x"})
