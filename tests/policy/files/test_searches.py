"""What a call would read beyond the files that it names. Commands are only ever judged, never run."""

import sys
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate import disk
from nodgate.disk.names import fits
from nodgate.errors import ConfigError, FileFactsNeeded
from nodgate.policy import files
from support.repositories import write


def unasked(policy, commands, cwd):
    return [command for command in commands if policy.run(command, cwd).action == "allow"]


@pytest.mark.programs("git")
def test_a_search_that_passes_over_the_secrets_runs(coding, workspace):
    commands = [
        "rg KEY",
        "rg --hidden KEY",
        "grep -r KEY src",
        "grep -r KEY . --exclude=.env",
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


def test_no_search_runs_in_a_folder_that_nobody_can_see(build, tmp_path):
    policy = build(presets=["coding"], workspaces=[str(tmp_path / "code")])
    allowed = ["grep KEY x", "rg --files", "git log --oneline", "git diff --stat", "git status"]
    asked = [
        *("rg KEY", "rg KEY -t py", "grep -r KEY . --include='*.py'", "grep -r KEY site.com", "diff a.1 a.2"),
        *("git grep KEY", "git diff", "git show", "git log -p", "git status -v"),
    ]
    assert unasked(policy, allowed + asked, tmp_path / "code") == allowed
    assert policy.call("Grep", tmp_path / "code", pattern="KEY").action == "ask"
    # That this machine has the folder above a workspace says nothing of the caller's.
    assert not unasked(policy, ["rg KEY code", "cat code/*"], tmp_path)


def test_a_folder_too_large_to_list_counts_as_unseen(coding, workspace, monkeypatch):
    commands = ["grep -r KEY src", "rg KEY src", "grep -r KEY missing", "grep -r KEY README.md"]
    assert unasked(coding, commands, workspace) == commands
    monkeypatch.setattr(disk, "MAX_SEARCHED", 1)
    assert unasked(coding, commands, workspace) == commands[2:]


@pytest.mark.programs("git")
def test_what_a_search_passes_over_is_not_listed(coding, workspace, monkeypatch):
    for number in range(200):
        (workspace / f"target/debug/{number}").mkdir(parents=True)
    (workspace / ".gitignore").write_text("/target\n.env\n")
    monkeypatch.setattr(disk, "MAX_SEARCHED", 100)
    commands = ["rg KEY", "rg KEY -g '*.rs'", "grep -r KEY --exclude-dir=target --include='*.rs'"]
    assert unasked(coding, [*commands, "grep -r KEY --include='*.rs'"], workspace) == commands


def test_a_search_is_followed_through_linked_folders_and_into_a_virtual_environment(coding, workspace):
    (workspace / "tests/up").symlink_to("..")
    (workspace / "src/loop").symlink_to(".")
    allowed = ["grep -r KEY tests", "grep -R KEY src"]
    assert unasked(coding, [*allowed, "grep -R KEY tests", "diff -r tests src"], workspace) == allowed
    (workspace / "src/venv/lib/certifi").mkdir(parents=True)
    (workspace / "src/venv/lib/certifi/cacert.pem").touch()
    assert coding.run("grep -r KEY src", workspace).action == "allow"
    assert coding.run("grep -R KEY src", workspace).action == "ask"
    (workspace / "src/venv/.env").touch()
    assert coding.run("grep -r KEY src", workspace).action == "ask"


def test_the_card_names_the_file_and_the_user_can_say_that_it_is_no_secret(build, workspace):
    (workspace / "tests/server.key").touch()
    settings = {"presets": "coding", "workspaces": str(workspace)}
    assert build(**settings).run("rg KEY", workspace).why.endswith("secrets · File: tests/server.key")
    chinese = build(**settings, notification={"language": "zh"})
    assert chinese.run("rg KEY", workspace).why.endswith("文件：tests/server.key")
    for pattern in ("**/tests/*.key", "{workspace}/tests/", "**/tests", str(workspace / "tests/server.key")):
        policy = build(**settings, not_secret=pattern)
        commands = ["rg KEY", "cat tests/server.key", "cat src/server.key", "grep -r KEY"]
        assert unasked(policy, commands, workspace) == commands[:2]
        assert policy.version != chinese.version != build(**settings).version != policy.version
    for pattern in (".npmrc", "!**/.env", "**/", "{workspace}/**"):
        with pytest.raises(ConfigError, match=r"not_secret.*(must start with|every file)"):
            build(**settings, not_secret=pattern)


@pytest.mark.programs("find")
def test_the_card_tells_what_the_command_does_not(coding, workspace):
    (workspace / "notes.txt").symlink_to(".env")
    (workspace / "out").symlink_to("/etc")
    for command in ("cat notes.txt", "cat .en?", "find . -name '.e*v' -exec cat {} +"):
        assert coding.run(command, workspace).why.endswith("secrets · File: .env"), command
    assert coding.run("cat .env", workspace).why.endswith("secrets")
    assert coding.run("cat out/x", workspace).why.endswith("/etc/x")
    assert "cannot list" in coding.run("git log --no-such-option", workspace).why


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_hides_nothing(coding, workspace):
    (workspace / "notes.txt").symlink_to(".env")
    for name in ("caf\udce9.txt", "src/cl\udce9.pem"):
        (workspace / name).touch()
    for command in ("cat *.txt", "rg KEY"):
        verdict = coding.run(command, workspace)
        assert verdict.action == "ask" and verdict.why.encode()


@pytest.mark.programs("git")
def test_ignore_files_that_are_too_long_hide_nothing(coding, workspace):
    write(workspace, {".gitignore": ".env\n" + "a*\n" * 40_000})
    assert coding.run("rg --hidden KEY", workspace).action == "ask"


def test_a_search_that_takes_too_long_to_judge_asks(coding, workspace, monkeypatch):
    monkeypatch.setattr(disk, "MAX_SECONDS", 0)
    assert "cannot list" in coding.run("rg KEY", workspace).why


def judged_without(policy, line, cwd, silent_on):
    """The verdict when the caller answers every question but those of one kind."""
    seen = {}
    while True:
        try:
            return policy.judge("Bash", {"command": line}, agent="a", cwd=str(cwd), file_facts=seen)
        except FileFactsNeeded as look:
            seen |= disk.Disk().answer_all(
                {key: q if q[0] != silent_on else [] for key, q in look.questions.items()}
            )


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("links", "cat README.md"),
        ("glob", "cat src/*.py"),
        ("find", "find src -type f -exec cat {} +"),
        ("search", "rg KEY"),
        ("repository", "git status"),
    ],
)
@pytest.mark.programs("find")
def test_a_file_check_that_fails_lets_nothing_run(build, workspace, kind, line):
    policy = build(presets="coding", workspaces=str(workspace))
    assert [judged_without(policy, line, workspace, silent).action for silent in (None, kind)] == [
        "allow",
        "ask",
    ]


def test_a_path_whose_links_are_not_known_still_counts_as_written(build, workspace, tmp_path):
    policy = build(default_policy="auto_approve", rules=[{"paths": "**/.env", "policy": "always_deny"}])
    assert judged_without(policy, "cat .env", workspace, "links").action == "deny"
    assert judged_without(policy, "cd etc && echo x >> config.toml", tmp_path, "links").risk == "critical"


def test_a_caller_whose_commands_run_on_yet_another_machine(build):
    rules = [{"commands": ["git status", "cat"], "policy": "auto_approve"}]
    policy = build(rules=[*rules, {"paths": "**/.env", "policy": "always_deny"}])
    assert judged_without(policy, "git status && cat src/*.py", "/no/such/folder", None).action == "allow"


def test_a_glob_with_too_many_files_asks_if_it_reads_them(coding, workspace, monkeypatch):
    monkeypatch.setattr(disk, "MAX_LISTED", 1)
    assert unasked(coding, ["ls src/*.py", "cat src/*.py"], workspace) == ["ls src/*.py"]


@pytest.mark.parametrize("line", ["c/**/*.pem", "**/b/*.pem", "/c/**/a/b/x.pem", "c/**", "*.pem"])
@pytest.mark.parametrize("file", [".gitignore", ".git/info/exclude"])
@pytest.mark.programs("git")
def test_ways_to_ignore_a_secret(coding, workspace, line, file):
    write(workspace, {"c/a/b/x.pem": "", file: line})
    assert coding.run("rg KEY", workspace).action == "allow"


def test_an_allow_covers_no_search_that_reads_what_it_excludes(build, workspace):
    rule = {"commands": "grep", "paths": ["{workspace}/**", "!**/.env"], "policy": "auto_approve"}
    policy = build(rules=[rule], workspaces=str(workspace))
    assert unasked(policy, ["grep -r KEY src", "grep -r KEY ."], workspace) == ["grep -r KEY src"]


@pytest.mark.parametrize(
    ("globs", "action"),
    [
        (("src/**", "{src,tests}/**/*.py", "*.py,*.md", "!*.md"), "allow"),
        (("*", "**/*", "*.py,.env", "*.py .env", "{src/*,.env}", "@(.env)", "*.py /etc/x"), "ask"),
    ],
)
@pytest.mark.programs("git")
def test_the_glob_of_a_search_tool(coding, workspace, globs, action):
    for glob in globs:
        assert coding.call("Grep", workspace, pattern="KEY", glob=glob).action == action, glob


def test_a_folder_among_the_globs_is_read_whole(coding, workspace):
    assert coding.call("read_many_files", workspace, include=["*.py", "src"]).action == "allow"
    assert coding.call("read_many_files", workspace, include=["*.py", "."]).action == "ask"


def test_git_diff_beyond_the_repository_reads_everything(coding, workspace):
    commands = [f"git diff --stat {rest}" for rest in ("main HEAD", f"HEAD -- {workspace}/src", ". ../empty")]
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
        *("cat .env-local", "cat a.tfstate.backup", "rg KEY -uu --files --json", "cat .docker/config.json"),
    ]
    assert not unasked(coding, commands, workspace)


@given(st.text("ab.", max_size=6), st.text("ab.*", max_size=6))
@settings(max_examples=1000)
def test_stars_fit_as_in_the_standard_library(name, glob):
    assert fits(name, glob) == fnmatchcase(name, glob)


def test_other_names_for_a_file_on_windows():
    assert all(
        map(files.WINDOWS_ALIAS.search, ["C:/a/.env.", "C:/a/.env ", "C:/a/.env::$DATA", "C:/.git./x"])
    )
    assert not any(map(files.WINDOWS_ALIAS.search, ["C:/a b/.env", "../../a.b", "."]))


def test_asking_what_is_installed_runs(coding, workspace):
    commands = ["node -v && npm -v", "npm ls --depth=0", "pip list", "pip show x", "pip --version"]
    # pip can import the project's modules through an editable install.
    assert unasked(coding, commands, workspace) == commands[:2]


@pytest.mark.parametrize(
    ("settings", "action"),
    [
        ("--smart-case\n# -uu\n--hidden", "allow"),
        ("-uu", "ask"),
        ("--no-ignore-vcs\n-.", "ask"),
        ("--follow", "ask"),
    ],
)
@pytest.mark.programs("git")
def test_ripgreps_settings_count_as_its_options(coding, workspace, tmp_path, monkeypatch, settings, action):
    (workspace / "src/link").symlink_to("../.env")
    (tmp_path / "settings").write_text(settings)
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "settings"))
    assert coding.run("rg KEY", workspace).action == action
