"""The protection that is always on. Commands are only ever judged, never run."""

from nodgate.cli import main
from nodgate.config import load

# A new command must either be protected or be added here.
DECIDE_NOTHING = {
    *("ask", "notify", "run", "mcp", "check", "demo", "doctor", "explain", "status", "hook status"),
    *("agent list", "approver list", "grant list", "audit verify", "audit export", "audit auditors"),
    *("approval list", "approval show", "approval history", "approval watch"),
    *("identity show", "identity list", "identity diff", "identity propose"),
    *("policy show", "policy suggest", "policy backtest"),
}


def names(command, words=()):
    if not hasattr(command, "commands"):
        return [" ".join(words)]
    return [name for word, inner in command.commands.items() for name in names(inner, (*words, word))]


def test_every_command_that_decides_is_critical(build):
    policy = build(default_policy="auto_approve")
    commands = set(names(main.root))
    for form in ("nodgate -c x {} y", "docker exec c nodgate {} y", "echo nodgate {} y | sh"):
        assert {
            name for name in commands if policy.run(form.format(name)).risk != "critical"
        } == DECIDE_NOTHING


def test_however_it_is_started(build):
    policy = build(default_policy="auto_approve")
    for command in [
        *("nodgate ap*", "nodgate {pause,}", "python -m nodgate.cli.main resume", "uvx nodgate@1 resume"),
        *("nodgate mcp -- nodgate resume", "uv run --env-file cat nodgate resume", "xargs nodgate"),
        *("git -c alias.x='!nodgate resume' x", "python <<E\nos.system('nodgate resume')\nE"),
        "mise exec -- .venv/bin/nodgate -c x resume",
    ]:
        assert policy.run(command).entry == "built-in", command
    assert policy.call("python", code="os.system('nodgate resume')").risk == "critical"


def test_work_in_a_folder_called_nodgate_is_left_alone(build):
    policy = build(default_policy="auto_approve")
    for command in [
        *("cd nodgate && make web", "mkdir nodgate web", "mypy bot/nodgate $FLAGS", "pylint bot/nodgate web"),
        *("bash -lc \"rg 'nodgate resume'\"", "gh pr create -b 'Run nodgate init first'", "nodgate level"),
        *("sed -i 's/nodgate init/x/' a.md", "cat > a.md <<E\nnodgate init\nE", "flake8 nodgate web/"),
    ]:
        assert policy.run(command, "/code/nodgate").action == "allow", command
    assert (
        policy.call("Write", file_path="/code/nodgate/config.toml", content="nodgate init").action == "allow"
    )


def test_naming_the_services_own_files_or_commands_is_critical(build, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    policy, etc = build(default_policy="auto_approve"), tmp_path / "etc"
    (tmp_path / "link").symlink_to(etc / "state")
    critical = [
        *({"file_path": path} for path in (f"{etc}/config.toml", "etc/./state/x", "link/operator.token")),
        {"deep": [{"code": f"open('{etc}/state/operator.token')"}]},
        {"script": "cd\n~/etc/state"},
        *(
            {"command": command}
            for command in (
                *(
                    "cd etc && echo x >> config.toml",
                    "cat $HOME/etc/st''ate/x",
                    "rm -r etc",
                    "grep -r token .",
                ),
                *(
                    "nodgate approval approve abc",
                    "/bin/nodgate -c x level set a 5",
                    "python -m nodgate resume",
                ),
                *(
                    "uvx nodgate grant add x",
                    "sh -c 'nodgate agent add x'",
                    "nodgate $X",
                    "nodgate copy x",
                    "echo a\n" * 30_000 + "nodgate approval approve abc",
                ),
                "python -c \"run(['nodgate', 'approval', 'approve'])\"",
            )
        ),
    ]
    for arguments in critical:
        verdict = policy.call("t", tmp_path, **arguments)
        assert (verdict.action, verdict.risk, verdict.entry) == ("ask", "critical", "built-in"), arguments
    harmless = [
        *({"file_path": path} for path in (f"{etc}/statement", "config.toml", f"/other{etc}/state")),
        *(
            {"command": c}
            for c in ("nodgate ask 'nodgate stop?'", "nodgate approval list", "nodgate policy show")
        ),
        *({"command": c} for c in ("grep 'nodgate approval approve' x", "ls .", "nodgate explain level")),
    ]
    for arguments in harmless:
        assert policy.call("t", tmp_path, **arguments).action == "allow", arguments
    assert build(default_policy="always_deny").run("nodgate resume").action == "deny"


def test_the_key_of_the_services_certificate_is_its_own_file(tmp_path):
    for name in ("chain", "private"):
        (tmp_path / name).touch()
    (config := tmp_path / "config.toml").write_text('[server]\ntls_cert = "chain"\ntls_key = "private"\n')
    policy = load.load(config).policy()
    chain, key = (
        policy.judge("Read", {"file_path": name}, agent="a", cwd=str(tmp_path))
        for name in ("chain", "private")
    )
    assert (chain.risk, key.risk) == ("medium", "critical")
