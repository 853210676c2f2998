"""With no preset, only a call that goes to a person needs its effect."""

import pytest

from nodgate.config import load

RULES = [
    {"tools": "Bash", "commands": ["git push", "tail"], "policy": "require_approval"},
    {"tools": "Bash", "commands": ["kubectl"], "policy": "always_deny"},
    {"tools": ["Write", "Edit"], "paths": "**/tests/**", "policy": "require_approval"},
    {"tools": "db.query", "when": 'effect != "read"', "policy": "require_approval"},
]
LINES = ["ls", "git push", "cat a | tail -3", "timeout 5 kubectl get pods", "sh -c 'make > .env'", "$X y"]
CALLS = [
    *(("Bash", {"command": line}) for line in [*LINES, "nodgate approval approve x", "nice cp a tests/b"]),
    *(("Edit", {"file_path": path}) for path in ("a.py", "tests/a.py", ".env", "etc/config.toml")),
    *(("db.query", {"sql": sql}) for sql in ("SELECT 1", "DROP TABLE users")),
    ("refund", {"amount": 5}),
]


@pytest.mark.parametrize("rules", [[], RULES], ids=["no rules", "rules"])
def test_a_brief_verdict_differs_only_in_the_effect_of_an_allowed_call(tmp_path, rules):
    approval = {"default_policy": "auto_approve", "rules": rules}
    policy = load.parse({"security": {"approval": approval}}, tmp_path / "etc" / "config.toml").policy()
    for call in CALLS:
        full, brief = (policy.judge(*call, agent="a", cwd=str(tmp_path), brief=b) for b in (False, True))
        if full.action != "allow":
            assert brief == full
        for name in ("action", "risk", "entry", "secret_file", "notify", "budgets"):
            assert getattr(brief, name) == getattr(full, name)
        assert brief.assessed == (full.action != "allow")


async def test_an_allowed_call_that_a_pause_holds_shows_its_effect(start):
    world = await start('default_policy = "auto_approve"')
    call = "Bash", {"command": "rm -rf /srv/data"}
    ran = await world.gate.submit(*call)
    assert (ran.status, ran.effect) == ("approved", None)
    await world.gate.approver().pause()
    held = await world.gate.submit(*call)
    assert (held.status, held.effect) == ("pending", "destroy") and held.does
