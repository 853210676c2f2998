"""Lines here are only ever judged, never run."""

import pytest

WINDOWS = "C:\\code\\shop"
ALLOWED = [{"commands": ["git", "rg", "echo", "cat", "ls", "find", "where"], "policy": "auto_approve"}]


def test_coding_runs_nothing_that_another_shell_reads_otherwise(coding, workspace):
    for line in [
        r"type C:\Users\sam\.ssh\id_rsa",
        r'cat "C:\Users\sam\notes"',
        "cat c:/Users/sam/notes",
        r'cat "..\..\notes"',
        r"cat \\server\share\notes",
        r"cat src\..\..\notes",
        "echo %API_KEY%",
        "ls env:",
        "type .env",
        r"cat \x2eenv",
        r"echo 'a\'' ; touch x ; #'",
        "cat **.pem",
        r"cat c:\s\notes",
        r"s''ed -n '/a\\/p' README.md",
        r"zsh -c 'cat \056env'",
    ]:
        assert coding.run(line, workspace).action == "ask", line
    for line in [
        "type python",
        "sed 's:/a:/b:' README.md",
        "date +%Y%m%d",
        r"grep -n 'a\|b\\.c' src/**/*.py # it's \x",
        r'grep "\bx\"" my\ file',
        "grep -n env: README.md",
        r"grep 'used\\n' README.md",
        r'grep "a:\s" README.md',
    ]:
        assert coding.run(line, workspace).action == "allow", line


@pytest.mark.parametrize(
    "line",
    [
        r'echo "a\"; del x; echo \""',
        'echo "a\u201d; del x; echo \u201cb"',
        "echo 'a & del x'",
        "ls | where {del x}",
        "cat a,.env",
        'cat ".en*"',
        "cat -Path:.env",
        "cat env:KEY",
        'find "KEY" .env',
        "rg x; echo --pre=calc",
        'git log "a"--output=x',
        "git log --out^put=x",
        "git log %X%",
        "git log @options",
        "git log # & del x",
    ],
)
def test_on_windows_no_rule_or_prefix_covers_it(build, line):
    policy = build(rules=ALLOWED)
    assert policy.run(line, "/code/shop").action == "allow" or "env:" in line
    for tool, cwd in (("Bash", WINDOWS), ("run_shell_command", "c:/code"), ("PowerShell", "/code/shop")):
        verdict = policy.call(tool, cwd, command=line)
        assert verdict.action == "ask" and not any(part.plain or part.reach for part in verdict.parts)


def test_on_windows_what_every_shell_reads_alike_runs(build):
    policy = build(rules=ALLOWED)
    for line in (
        "git status && git log -3 HEAD~2 2>&1",
        "rg -n \"a|b c\" src -g '*.py'",
        "ls -la | cat a/b.txt",
    ):
        assert policy.run(line, WINDOWS).action == "allow", line


def test_a_denied_path_is_found_among_backslashes(build):
    policy = build(default_policy="auto_approve", rules=[{"paths": "**/.ssh", "policy": "always_deny"}])
    assert policy.run(r"type C:\Users\sam\.ssh\id_rsa", WINDOWS).action == "deny"
    assert policy.call("Read", WINDOWS, file_path=r"..\..\.ssh\id_rsa").action == "deny"
    assert policy.call("Read", WINDOWS, file_path=r"src\app.py").action == "allow"


@pytest.mark.parametrize(
    ("denied", "lines", "others"),
    [
        ("rm -rf", ["Remove-Item a -Recurse -Force", "ri -r -fo a", "rd /s /q a"], ["ri a", "ri -Force a"]),
        ("Remove-Item -Recurse", ["rm -r a", "del a -rec", "ls; RMDIR /S a"], ["rm a"]),
        ("Remove-Item", ["rm a", "del a", "ri a", "erase a"], ["ni a"]),
        ("curl", ["iwr a.example", "irm a.example", "Invoke-WebRequest a.example"], ["gc a"]),
        ("Invoke-Expression", ["gc a | iex"], ["gc a"]),
    ],
)
def test_a_denial_holds_for_each_of_powershells_names(build, denied, lines, others):
    policy = build(rules=[{"tools": "Bash", "commands": denied, "policy": "always_deny"}])
    for judge in (
        lambda line: policy.call("PowerShell", command=line),
        lambda line: policy.run(f'pwsh -c "{line}"'),
    ):
        assert [line for line in lines + others if judge(line).action == "deny"] == lines
