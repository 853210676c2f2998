"""Conditions and paths."""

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
        *(
            (when, [("dev", YES), ("a", NO), (["a"], UNKNOWN)])
            for when in ("args['n'] != 'a'", "(args.n) != ('a') // x == y", "args.n != agent")
        ),
        ("args.n.all(x, x != 'a == b')", [(["c"], YES), (["a == b"], NO), ([["a == b"]], UNKNOWN)]),
        ("!('a' in args.n)", [([], YES), ({"a": 1}, NO), ([["a"]], UNKNOWN), ("a", UNKNOWN)]),
        ("args.n + 1 == 2 == true ? {'k': 1}['k'] == 1.0 : false", [(1, YES), (2, NO)]),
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
        {"path": "/a/x", "command": "reboot"},
        {"command": "rm /a/x"},
    ]
    assert outcomes(build, calls, "/", paths="/a/**") == [YES, *[ONLY_BROADLY] * 3]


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
