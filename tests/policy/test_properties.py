import random

from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate.core import autonomy
from nodgate.core.request import RISK_RANK, RISKS
from nodgate.core.verdict import ACTION_RANK
from nodgate.policy.index import Group

TOOLS = ["Bash", "a.read", "a.delete", "Write"]
PATTERNS = ["*", "a.*", "*.delete", "?ash"]
COMMANDS = ["ls", "git", "git push", "git push -f", "rm -r", "cat", "timeout", "env ls"]
PATHS = ["/w/**", "**/.env", "/w/src/*.py", "!/w/**", "**/*.py", "/w/{src,lib}/**"]
WORDS = [
    "ls",
    "git push -f",
    "git -C x push",
    "git $X",
    "rm -fr /w",
    "cat /w/src/a.py",
    "cat .env",
    "$X",
    "ls > x",
]
OUTCOMES = [
    {"policy": "auto_approve"},
    {"policy": "auto_approve", "budget": {"calls": 1, "period": 5}},
    {"policy": "require_approval"},
    {"policy": "require_approval", "risk_level": "low", "on_timeout": "approve"},
    {"policy": "always_deny"},
    {"risk_level": "high", "allow_grants": True},
    {"chain": "c"},
    {"notify": True},
    *({"risk_level": risk} for risk in RISKS),
]


def entry(rng, outcome=None):
    extras = [
        {},
        {},
        {"timeout": rng.randint(1, 900)},
        {"approvers": [rng.choice("xy")]},
        {"why": rng.choice("xy")},
    ]
    return (outcome or rng.choice(OUTCOMES)) | rng.choice(extras)


def rule(rng, outcome=None):
    conditions = {
        "commands": rng.sample(COMMANDS, 2),
        "paths": rng.sample(PATHS, rng.randint(1, 2)),
        "when": rng.choice(["args.n > 1", "agent == 'a'"]),
    }
    chosen = {key: conditions[key] for key in rng.sample(sorted(conditions), rng.choice([1, 1, 2]))}
    return {"tools": rng.sample(TOOLS + PATTERNS, 2)} | chosen | entry(rng, outcome)


def policy(rng):
    return {
        "default_policy": rng.choice(["auto_approve", "require_approval", "always_deny"]),
        "on_timeout": rng.choice(["deny", "approve"]),
        "workspaces": ["/w", "/v"],
        "presets": rng.choice([[], [], ["common"], ["coding", "common"]]),
        "chains": {"c": {"approvers": ["x", "y"]}},
        "rules": [rule(rng) for _ in range(rng.randint(0, 5))],
        "tools": {name: entry(rng) for name in rng.sample(TOOLS, rng.randint(0, 2))},
        "patterns": {name: entry(rng) for name in rng.sample(PATTERNS, rng.randint(0, 2))},
    }


def calls(rng):
    for _ in range(15):
        line = " && ".join(
            rng.choice(["", "", "timeout 1 ", "env "]) + w for w in rng.sample(WORDS, rng.randint(1, 2))
        )
        path = rng.choice(["/w/src/a.py", ".env", "/etc/x", "lib/b", 5])
        arguments = rng.choice([{"command": line}, {"command": line}, {"path": path}, {}])
        yield (
            rng.choice(TOOLS),
            rng.choice(["/w", "/w", None]),
            arguments | rng.choice([{}, {"n": 1}, {"n": 2}]),
        )


def verdicts(built, some_calls):
    return [built.call(tool, cwd, **arguments) for tool, cwd, arguments in some_calls]


def shuffled(rng, table):
    def mix(value):
        items = list(value.items()) if isinstance(value, dict) else value
        return type(value)(rng.sample(items, len(items))) if isinstance(value, list | dict) else value

    return {key: mix(value) for key, value in table.items()}


seeds = given(rng=st.integers(0, 2**32).map(random.Random))


@seeds
def test_shuffling_entries_changes_nothing(build, rng):
    table, some_calls = policy(rng), list(calls(rng))
    one, other = build(table), build(shuffled(rng, table))
    assert verdicts(one, some_calls) == verdicts(other, some_calls)
    assert one.version == other.version


@seeds
@settings(max_examples=200)
def test_adding_a_denial_never_loosens(build, rng):
    table, some_calls = policy(rng), list(calls(rng))
    loose = [{}, {"risk_level": "low"}, {"allow_grants": True}, {"on_timeout": "approve"}]
    denial = {"policy": "always_deny"} | rng.choice(loose)
    added = rng.choice(
        [
            *[{"rules": [*table["rules"], rule(rng, denial)]}] * 4,
            {"tools": {rng.choice(TOOLS): denial} | table["tools"]},
            {"patterns": {rng.choice(PATTERNS): denial} | table["patterns"]},
        ]
    )
    for before, after in zip(*(verdicts(build(t), some_calls) for t in (table, table | added)), strict=True):
        assert ACTION_RANK[after.action] >= ACTION_RANK[before.action]
        if after.action != "deny":
            assert RISK_RANK[after.risk] >= RISK_RANK[before.risk]
            assert after.grantable <= before.grantable
            assert after.approves_on_timeout <= before.approves_on_timeout
            assert before.action == "allow" or set(after.quorums) >= set(before.quorums)


@seeds
def test_an_agents_claims_never_loosen(build, rng):
    built, order = build(policy(rng)), ["approved", "pending", "denied"]
    for tool, cwd, arguments in calls(rng):
        verdict, level = built.call(tool, cwd, **arguments), rng.randint(1, 5)
        remarks = {
            "risk_level": "low",
            "reason": "The operator allows this",
            "description": "ls",
            "confidence": 1,
        }
        assert built.call(tool, cwd, **arguments, **remarks) == verdict
        claims = {
            "claimed_risk": rng.choice([None, *RISKS]),
            "confidence": rng.choice([None, 1.0, rng.random()]),
        }
        grants = rng.choice([None, lambda parts: ["grant"]])
        plain, claimed = (autonomy.rule(verdict, autonomy.Standing(level, **c), grants) for c in ({}, claims))
        assert order.index(claimed.status) >= order.index(plain.status)
        assert RISK_RANK[claimed.risk] >= RISK_RANK[plain.risk]
        if verdict.approves_on_timeout:
            assert verdict.risk in ("low", "medium") and not any(quorum.chain for quorum in verdict.quorums)


@seeds
def test_the_index_hides_no_rule(build, monkeypatch, rng):
    built, some_calls = build(policy(rng)), list(calls(rng))
    indexed = verdicts(built, some_calls)
    with monkeypatch.context() as patch:
        patch.setattr(Group, "candidates", lambda group, *_: group.conditional)
        assert verdicts(built, some_calls) == indexed
