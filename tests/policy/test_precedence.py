import pytest

from nodgate.core.verdict import Budget

CHAIN = '[chains.both]\napprovers = ["a", "b"]\nrequired_approvals = 2\ntimeout = 900\n'


def test_the_most_specific_layer_decides_and_the_rest_fill_in(build):
    policy = build("""
        default_policy = "always_deny"
        patterns."a.*" = { policy = "require_approval", risk_level = "high", timeout = 50, notify = true }
        patterns."*.c" = { policy = "auto_approve", timeout = 20 }
        tools."a.b" = { policy = "require_approval" }
        rules = [{ name = "r", tools = "a.b", when = "args.n == 1", policy = "auto_approve" }]
    """)

    def told(tool, **arguments):
        verdict = policy.call(tool, **arguments)
        return verdict.action, verdict.risk, verdict.timeout, verdict.entry, verdict.overridden

    assert told("a.b", n=1) == ("allow", "low", 50, 'rules."r"', ('patterns."a.*"', 'tools."a.b"'))
    assert told("a.b", n=2) == ("ask", "high", 50, 'tools."a.b"', ('patterns."a.*"',))
    assert told("a.b.c") == ("ask", "high", 20, 'patterns."a.*"', ('patterns."*.c"',))
    assert told("z") == ("deny", "medium", None, "default_policy", ())
    assert policy.call("a.b", n=1).notify


@pytest.mark.parametrize(
    ("below", "action", "risk"),
    [
        ('policy = "always_deny"', "deny", "medium"),
        ('risk_level = "critical"', "ask", "critical"),
        ('chain = "both"', "ask", "medium"),
        ('chain = "both", risk_level = "high"', "ask", "high"),
    ],
)
def test_denials_critical_risk_and_chains_hold_from_any_layer(build, below, action, risk):
    policy = build(f"""
        on_timeout = "approve"
        rules = [{{ commands = "ls", policy = "auto_approve", allow_grants = true, on_timeout = "approve" }}]
        patterns."*" = {{ {below} }}
        {CHAIN}""")
    verdict = policy.run("ls")
    assert (verdict.action, verdict.risk, verdict.entry) == (action, risk, 'patterns."*"')
    assert not verdict.grantable and not verdict.approves_on_timeout
    assert [quorum.required for quorum in verdict.quorums] == [2] * ("chain" in below)


def test_a_chain_holds_for_the_tool_of_its_name(build):
    verdict = build(f'default_policy = "auto_approve"\n{CHAIN}').call("both")
    assert (verdict.action, verdict.entry, verdict.timeout) == ("ask", 'chains."both"', 900)
    assert build(CHAIN).call("both").entry == 'chains."both"'


def test_an_ask_that_cannot_be_evaluated_applies_in_full(build):
    policy = build(f"""
        tools.pay.policy = "auto_approve"
        rules = [{{ when = "args.n > 9", risk_level = "high", chain = "both", approvers = "c", why = "Big" }}]
        {CHAIN}""")
    assert policy.call("pay", n=1).action == "allow"
    large, unknown = policy.call("pay", n=10), policy.call("pay")
    assert (unknown.action, unknown.risk, unknown.quorums) == ("ask", "high", large.quorums)
    assert [quorum.approvers for quorum in large.quorums] == [("a", "b"), ("c",)]
    assert large.why == "Big" and "cannot tell" in unknown.why


def test_a_loose_match_tightens_but_never_loosens(build):
    policy = build("""
        tools.Bash.risk_level = "high"
        tools.sh.policy = "auto_approve"
        rules = [
            { commands = "ls", risk_level = "low" },
            { commands = "rm", risk_level = "medium" },
            { commands = "make", policy = "require_approval", risk_level = "low", on_timeout = "approve" },
        ]""")
    assert [policy.run(line).risk for line in ("ls", "ls > x", "make", "make > x")] == ["low", "high"] * 2
    assert [policy.run(line).approves_on_timeout for line in ("make", "./make", "make; rm x")] == [
        True,
        False,
        False,
    ]
    verdict = policy.call("sh", command="/bin/rm x")
    assert (verdict.action, verdict.risk) == ("level", "medium")


def test_a_rule_that_may_not_apply_relieves_no_approver(build):
    policy = build("""
        tools.Bash.approvers = "boss"
        rules = [{ commands = "make", policy = "require_approval", approvers = "junior" }]""")
    assert [q.approvers for q in policy.run("make").quorums] == [("junior",)]
    assert [q.approvers for q in policy.run("$X").quorums] == [("junior",), ("boss",)]


def test_a_loose_match_keeps_its_restrictions(build):
    policy = build("""
        on_timeout = "approve"
        rules = [{ commands="rm", risk_level="medium", allow_grants=false, on_timeout="deny", notify=true }]
    """)
    for line in ("rm x", "/bin/rm x"):
        verdict = policy.run(line)
        assert (verdict.grantable, verdict.approves_on_timeout, verdict.notify) == (False, False, True)


def test_a_line_takes_the_strictest_of_its_parts(build):
    policy = build("""
        rules = [
            { name="a", commands="a", policy="auto_approve", notify=true, budget={ calls=2, period=9 } },
            { name="b", commands="b", risk_level="high", allow_grants=true, timeout=900 },
            { name="c", commands="c", risk_level="high", approvers="x", escalate_after=5, escalate_to="y" },
        ]""")
    verdict = policy.run("a; b; a")
    assert [(part.action, part.risk) for part in verdict.parts[:2]] == [("allow", "low"), ("level", "high")]
    assert (verdict.entry, verdict.timeout, verdict.grantable, verdict.notify) == (
        'rules."b"',
        900,
        True,
        True,
    )
    assert verdict.budgets == (Budget('rules."a"', 2, 9),)
    verdict = policy.run("b; c; d")
    assert (verdict.action, verdict.risk, verdict.timeout, verdict.grantable) == ("ask", "high", 300, False)
    assert [(q.approvers, q.escalate_after, q.escalate_to) for q in verdict.quorums] == [(("x",), 5, ("y",))]


def test_the_version_follows_whatever_can_change_a_verdict(build, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "one")
    settings = {"presets": ["coding"], "workspaces": [str(tmp_path / "link")]}
    changes = [
        {},
        {"presets": ["coding", "testing"]},
        {"disable": ["coding.secrets"]},
        {"workspaces": ["/x"]},
        {"default_policy": "always_deny"},
        {"rules": [{"commands": "ls", "policy": "auto_approve"}]},
        {"chains": {"c": {"approvers": "a"}}},
    ]
    versions = [build(settings | change).version for change in changes]
    assert len(set(versions)) == len(changes) and build(settings).version == versions[0]
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to(tmp_path / "two")
    assert build(settings).version != versions[0]
    assert build(not_secret=["**/.env"]).version != build().version


def test_a_skill_is_judged_by_its_own_name_with_no_folder_too(build):
    policy = build()
    assert [policy.call("Skill", skill=name).effect for name in ("lint", "deploy")] == ["run", "unknown"]
