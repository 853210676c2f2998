import pytest

from nodgate.core import autonomy

GUARDS = ["sandbox", "network:example.com", "plan", "remote", "something new"]


def judge(policy, workspace, tool="Bash", lifts=None, project=None, **arguments):
    project = project and str(project)
    return policy.judge(tool, arguments, agent="a", cwd=str(workspace), lifts=lifts, project=project)


@pytest.mark.parametrize("lifts", GUARDS)
@pytest.mark.parametrize(
    "text",
    [
        'presets = ["coding", "testing"]',
        'default_policy = "auto_approve"',
        'on_timeout = "approve"',
        'patterns."*".risk_level = "low"',
        'patterns."*".policy = "auto_approve"',
        '[[rules]]\nwhen = \'agent != "lifts" && !has(args.lifts)\'\npolicy = "auto_approve"',
        "[[rules]]\nwhen = '[1].all(lifts, lifts > 0)'\npolicy = \"auto_approve\"",
    ],
)
def test_nothing_written_for_other_calls_lifts_a_guard(build, workspace, text, lifts):
    policy = build(text, workspaces=[str(workspace)])
    for tool, arguments in [("Bash", {"command": "pytest; make test"}), ("Write", {"path": "a"}), ("x", {})]:
        verdict = judge(policy, workspace, tool, lifts, **arguments)
        assert autonomy.rule(verdict, autonomy.Standing(level=5)).status == "pending"
        assert {part.action for part in verdict.parts} == {"ask"}
        assert verdict.why.startswith("A yes") and not verdict.approves_on_timeout
        assert verdict.grantable == lifts.startswith("network")
        assert (verdict.risk == "high") == (lifts in ("sandbox", "something new"))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_reason_names_the_host_and_keeps_the_rules_own(build, workspace, language):
    policy = build(presets="coding", workspaces=str(workspace), notification={"language": language})
    usual = judge(policy, workspace, command="ls; cat .env")
    verdict = judge(policy, workspace, lifts="network:{0}.example", command="ls; cat .env")
    assert "{0}.example" in verdict.why and verdict.why.endswith(usual.why)
    assert verdict.why.startswith("A yes") == (language == "en") and not verdict.grantable


def test_only_a_rule_on_lifts_lets_it_run(build, workspace):
    policy = build(
        """
        presets = "coding"
        tools.wipe.policy = "always_deny"
        [[rules]]
        tools = "Bash"
        commands = "git fetch"
        when = 'lifts in ["", "network:a.example"]'
        policy = "auto_approve"
        """,
        workspaces=str(workspace),
    )
    for lifts, command, action in [
        (None, "git fetch", "allow"),
        ("network:a.example", "git fetch", "allow"),
        ("network:a.example", "git fetch; ls", "ask"),
        ("network:b.example", "git fetch", "ask"),
        ("sandbox", "git fetch", "ask"),
    ]:
        assert judge(policy, workspace, lifts=lifts, command=command).action == action
    assert {judge(policy, workspace, "wipe", lifts).action for lifts in GUARDS} == {"deny"}


def test_plan_mode_still_reads(coding, workspace):
    assert judge(coding, workspace, "Read", "plan", file_path="README.md").action == "allow"
    assert judge(coding, workspace, lifts="plan", command="ls | wc -l").action == "allow"
    assert judge(coding, workspace, lifts="plan", command="ls; touch a").action == "ask"
    assert judge(coding, workspace, lifts="sandbox", command="ls").action == "ask"


def test_local_files_say_nothing_of_a_remote_call(coding, workspace):
    (workspace / "notes").symlink_to(".env")
    assert judge(coding, workspace, "Write", file_path="notes").entry == "coding.secrets"
    assert judge(coding, workspace, "Write", "remote", file_path="notes").entry == "host-guard"
    assert judge(coding, workspace, "Write", "remote", file_path=".env").entry == "coding.secrets"
    assert judge(coding, workspace, lifts="remote", command="grep -r x src").unclear


def test_a_preset_keeps_writes_in_the_project(build, workspace):
    other = workspace.with_name("shop-two")
    other.mkdir()
    (workspace / "link").symlink_to(other)
    policy = build(presets=["coding", "testing"], workspaces=str(workspace.parent))
    for tool, arguments, action in [
        ("Write", {"file_path": "src/new.py"}, "allow"),
        ("Write", {"file_path": "../shop-two/a.py"}, "ask"),
        ("Write", {"file_path": "link/a.py"}, "ask"),
        ("apply_patch", {"command": "*** Add File: a\n*** Delete File: link/b"}, "ask"),
        ("Read", {"file_path": "link/a.py"}, "allow"),
        ("Bash", {"command": "pytest tests && ls link"}, "allow"),
        ("Bash", {"command": "cd link && timeout 9 pytest"}, "ask"),
        ("Bash", {"command": "uv run ruff format ../shop-two"}, "ask"),
    ]:
        assert judge(policy, workspace, tool, **arguments).action == "allow"
        verdict = judge(policy, workspace, tool, project=workspace, **arguments)
        assert verdict.action == action, arguments
        assert action == "allow" or (not verdict.grantable and "project" in verdict.why)
    for text, action in [
        ('presets = "common"', "ask"),
        ('tools.write_file.policy = "auto_approve"', "allow"),
    ]:
        assert judge(build(text), workspace, "write_file", project=workspace, path="link/a").action == action


@pytest.mark.parametrize("text", ["", 'presets = "coding"', 'patterns."*".allow_grants = true'])
def test_no_grant_covers_a_write_outside_the_project_or_to_what_runs_by_itself(build, workspace, text):
    policy = build(text, workspaces=str(workspace.parent))
    (workspace / ".git/config").write_text("[diff]\nexternal = tests/app.py\n")

    def grantable(tool="Bash", **arguments):
        return judge(policy, workspace, tool, project=workspace, **arguments).grantable

    guarded = ["../other/a.py", ".claude/a.sh", ".claude", ".venv/lib/a.pth", "CLAUDE.md", "tests/app.py"]
    for line in ("cp src/app.py {}", "echo x | tee {}", "timeout 5 touch {}", "echo x > {}", "sed -i 1d {}"):
        assert [p for p in [*guarded, "b.py"] if grantable(command=line.format(p))] == ["b.py"], line
    # Under `coding`, a grant can be for that one file.
    assert [path for path in guarded if grantable("Write", file_path=path)] == ["CLAUDE.md"] * (
        "coding" in text
    )
    for argument in ("path", "relative_path", "outputFile"):
        saved = [path for path in [*guarded, "b.py"] if grantable("notes.save", **{argument: path})]
        assert saved == ["b.py"], argument
    assert grantable("notes.get_note", path="../other/a.py")
    assert not grantable(command="cp src/app.py tests") and not grantable(command="cd .. && git commit")
    for line in ("git push origin HEAD", "pytest tests", "cat CLAUDE.md ../other/a.py; make"):
        assert grantable(command=line), line
    assert policy.call("Read", workspace, file_path="/srv/CLAUDE.md").grantable
