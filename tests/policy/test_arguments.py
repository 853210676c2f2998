"""Conditions, paths, and the service's own files."""

from decimal import Decimal

import pytest


def outcomes(build, tool_arguments, cwd=None, **condition):
    """True, False or None for each call, as a denial and an allow with that condition each see it."""
    deny = build(default_policy="auto_approve", rules=[condition | {"policy": "always_deny"}])
    allow = build(rules=[condition | {"policy": "auto_approve"}])
    return [
        (
            {"deny": True, "allow": False, "ask": None}[deny.call("t", cwd, **arguments).action],
            allow.call("t", cwd, **arguments).action == "allow",
        )
        for arguments in tool_arguments
    ]


YES, NO, UNKNOWN, ONLY_BROADLY = (True, True), (False, False), (None, False), (True, False)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        (
            "args.n > 0 && args.n <= 50",
            [
                *((n, YES) for n in (50, 0.5, Decimal("49.90"), Decimal("1.00000000000000000001"))),
                *((n, NO) for n in (51, -1, 2**64 + 1, -(10**400), Decimal("1e999"))),
                *((n, UNKNOWN) for n in ("5", True, None, [5], Decimal("50.00000000000000000001"))),
            ],
        ),
        ("args.n != 'prod'", [("dev", YES), ("prod", NO), (["prod"], UNKNOWN), (None, UNKNOWN)]),
        ("'prod' == args.n", [("prod", YES), (["prod"], UNKNOWN)]),
        ("!(args.n in [1, 2])", [(3, YES), (1, NO), ("1", UNKNOWN)]),
        ("args.n == null || args.n == 'a'", [(None, YES), ("b", NO)]),
        ("args['n'].all(to, to.endsWith('@a.com'))", [(["x@a.com"], YES), (["x@b.com"], NO), (5, UNKNOWN)]),
        ("args.n", [(True, YES), (1, UNKNOWN), ("true", UNKNOWN)]),
        ("args.missing > 1", [(1, UNKNOWN)]),
        ("has(args.missing) && args.missing > 1", [(1, NO)]),
        ("args.n / 0 == 1", [(1, UNKNOWN)]),
        ("tool == 't' && agent == 'a'", [(1, YES)]),
    ],
)
def test_conditions(build, when, expected):
    assert outcomes(build, [{"n": n} for n, _ in expected], when=when) == [answer for _, answer in expected]


def test_all_of_a_rules_conditions_must_hold(build):
    calls = [
        {"command": c, "n": n} for c, n in (("cat /a/x", 1), ("cat /b/x", 1), ("nl /a/x", 1), ("cat /a/x", 2))
    ]
    assert outcomes(build, calls, commands="cat", paths="/a/**", when="args.n == 1") == [YES, NO, NO, NO]


def test_paths_are_normalised_and_followed(build, workspace, tmp_path):
    (workspace / "src/out").symlink_to(tmp_path)
    (workspace / "src/dangling").symlink_to(tmp_path / "new")
    (workspace / "in").symlink_to("src")
    expected = {
        **dict.fromkeys(("src", "src/new/.x", "./tests/..//src/a\nb", f"{workspace}/src/app.py"), YES),
        **dict.fromkeys(("src/../README.md", "src-old/x", "/etc/x", "~/x"), NO),
        **dict.fromkeys(("src/out/x", "src/dangling", "src/out/../x", "in/x", "SRC/x"), ONLY_BROADLY),
        **dict.fromkeys(("", "src/\0", "src/" + "a" * 5000, 7, None, "file:///etc/x"), UNKNOWN),
    }
    found = outcomes(build, [{"path": path} for path in expected], workspace, paths=f"{workspace}/src/**")
    assert dict(zip(expected, found, strict=True)) == expected


@pytest.mark.parametrize(
    ("paths", "path", "expected"),
    [
        ("/a/*.md", "/a/x.md", YES),
        ("/a/*.md", "/a/b/x.md", NO),
        ("/a/*.md", "/a/x.md\n", ONLY_BROADLY),
        ("/a/**/*.{md,txt}", "/a/b/c/x.txt", YES),
        ("/*/b", "/a/b", YES),
        ("/a/", "/a/b/c", YES),
        ("/a", "/a/b", ONLY_BROADLY),
        ("**/*.md", "/a/b/x.md", YES),
        ("**/a/b", "/z/a/b", YES),
        ("*.pem", "/a/x.pem", ONLY_BROADLY),
        ("~/notes/**", "~/notes/x", YES),
        (["/a/**", "!**/*.lock"], "/a/x.lock", NO),
        (["/a/**", "!**/*.lock"], "/a/x", YES),
        ("!/a/**", "/b", YES),
        ("!/a/**", "/a/b", NO),
        ("/a/**", "relative", UNKNOWN),
        ("**/.env", "relative/.env", ONLY_BROADLY),
        ("**/.env", "relative", NO),
    ],
)
def test_globs(build, paths, path, expected):
    assert outcomes(build, [{"file_path": path}], paths=paths) == [expected]


def test_every_path_of_a_call_counts(build):
    calls = [{"to": "/a/x", "from": "/a/y"}, {"to": "/a/x", "from": ["/a/y", "/b"]}, {"path": "/a/x"}]
    assert outcomes(build, calls, paths="/a/**", argument=["from", "to"]) == [YES, ONLY_BROADLY, UNKNOWN]
    calls = [
        {"path": "/a/x", "command": "view"},
        {"path": "/a/x", "command": "rm /b"},
        {"command": "rm /a/x"},
    ]
    assert outcomes(build, calls, "/", paths="/a/**") == [YES, ONLY_BROADLY, ONLY_BROADLY]


def test_a_workspace_is_a_folder_and_never_a_glob_or_the_agents_claim(build, tmp_path):
    (tmp_path / "real[1]").mkdir()
    (tmp_path / "link").symlink_to("real[1]")
    policy = build(workspaces=["../link"], rules=[{"paths": "{workspace}/**", "policy": "auto_approve"}])
    folders = ("link", "real[1]", "real1", ".")
    assert [policy.call("t", tmp_path / f, path="x").action for f in folders] == [
        "allow",
        "allow",
        "ask",
        "ask",
    ]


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
