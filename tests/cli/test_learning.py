import json
import tomllib

import pytest

from nodgate.config import load
from nodgate.core.request import Detail
from nodgate.policy.learning import habits
from nodgate.policy.learning.backtest import Backtest
from support.processes import NODGATE
from support.pty_process import spawn

pytestmark = pytest.mark.sqlite_only

POLICY = """
[tools.Bash]
risk_level = "high"
[tools.wipe]
policy = "always_deny"
[tools.read]
policy = "auto_approve"
[tools.drop]
risk_level = "critical"
[chains.deploy]
approvers = ["admin"]
"""


async def answer(world, how, tool, calls):
    admin = await world.approver()
    for arguments in calls:
        await getattr(admin, how)(await world.gate.submit(tool, arguments))


def commands(*lines):
    return [{"command": line, "description": f"Step {n}"} for n, line in enumerate(lines)]


async def test_suggestions_are_narrow_pasteable_and_never_applied(start, run_cli):
    world = await start(POLICY)
    five = range(5)
    for tool, calls in (
        (
            "Bash",
            commands(*(f"pytest -q tests/test_{n}.py" for n in five), *["pytest -q tests/test_0.py"] * 5),
        ),
        ("Bash", commands(*['python manage.py test "a b"'] * 5, *(f"python job{n}.py" for n in five))),
        ("Bash", commands(*(f"rm build/{n}.o" for n in five), *(f"git commit -m {n}" for n in five))),
        ("Bash", commands(*["deploy --token abc123def456"] * 5, *["make docs"] * 4)),
        ("Write", [{"file_path": f"/home/me/shop/docs/{n}.md", "content": ""} for n in five]),
        ("Write", [{"file_path": f"/home/me/{n}.md", "content": ""} for n in five]),
        ("refund", [{"order": f"A-{n}", "amount": 10 + n, "currency": "EUR"} for n in five]),
        ("spawn", [{"command": "python", "args": [f"{n}.py"]} for n in five]),
        ("remote", [{"command": "make deploy", "host": "staging"}] * 5),
        ("fetch", [{"url": f"https://example.org/{n}"} for n in five]),
        ("remove_user", [{"user_id": 1000 * n} for n in five]),
        ("run_script", [{"path": f"/home/me/shop/bin/{n}"} for n in five]),
        *((tool, [{}] * 5) for tool in ("drop", "deploy", "*", 'x"\n[evil]')),
    ):
        await answer(world, "approve", tool, calls)
    await answer(
        world, "reject", "Bash", commands("git commit --amend", *(f"git push origin {n}" for n in five))
    )
    await answer(world, "reject", "send_email", [{"to": n} for n in five])
    before = world.config.read_bytes()

    printed = await run_cli("policy", "suggest", config=world.config)
    rules = tomllib.loads(printed.out)["security"]["approval"]["rules"]
    allow = {"policy": "auto_approve"}
    refunds = 'size(args) == 3 && args.amount >= 10 && args.amount <= 14 && args.currency == "EUR"'
    alone = 'args.all(name, name in ["command", "description"])'
    staging = 'size(args) == 2 && args.command == "make deploy" && args.host == "staging"'
    expected = [
        {"tools": ["Bash"], "commands": ["pytest -q"], "when": 'effect == "run"', **allow},
        {"tools": ["Bash"], "when": f'args.command == "python manage.py test \\"a b\\"" && {alone}', **allow},
        {"tools": ["remote"], "when": staging, **allow},
        {"tools": ["Write"], "paths": ["/home/me/shop/docs/*"], "when": 'effect == "change"', **allow},
        {"tools": ["refund"], "when": refunds + " && has(args.order)" + ' && effect == "unknown"', **allow},
        {"tools": ["Bash"], "commands": ["git push origin"], "risk_level": "critical"},
        {"tools": ["send_email"], "risk_level": "high"},
    ]
    unnamed = [{key: value for key, value in rule.items() if key != "name"} for rule in rules]
    assert sorted(unnamed, key=str) == sorted(expected, key=str)
    assert "# Approved 10 times" in printed.out and "# Rejected 5 times of 5" in printed.out
    assert world.config.read_bytes() == before

    world.config.write_bytes(before + printed.out.encode())
    await world.restart()
    for tool, arguments, status in (
        ("Bash", {"command": "pytest -q other.py"}, "approved"),
        ("Bash", {"command": "pytest -q; reboot"}, "pending"),
        ("refund", {"order": "B", "amount": 12, "currency": "EUR"}, "approved"),
        ("refund", {"order": "B", "amount": 15, "currency": "EUR"}, "pending"),
        ("send_email", {}, "pending"),
        ("Bash", {"command": 'python manage.py test "a b"'}, "approved"),
        ("Bash", {"command": 'python manage.py test "a b"', "env": {"PYTHONPATH": "/tmp"}}, "pending"),
    ):
        assert (await world.gate.submit(tool, arguments)).status == status
    again = json.loads((await run_cli("policy", "suggest", "--json", config=world.config)).out)
    assert not [found for found in again if "policy" in found["rule"]]


async def test_a_suggestion_allows_only_the_effect_that_was_approved(start, run_cli):
    world = await start()
    for line in ("gh pr view {}", "git checkout -b topic{}", "git push origin topic{}", "curl a.example/{}"):
        await answer(world, "approve", "Bash", commands(*map(line.format, range(5))))
    printed = await run_cli("policy", "suggest", config=world.config)
    rules = tomllib.loads(printed.out)["security"]["approval"]["rules"]
    assert ["gh pr view"] in [rule["commands"] for rule in rules] and "Effect: fetch." in printed.out
    world.config.write_bytes(world.config.read_bytes() + printed.out.encode())
    await world.restart()
    lines = [
        "gh pr view 9",
        "gh pr merge 9",
        "git checkout -b a --force",
        "git push origin main",
        "curl b.example",
    ]
    statuses = [(await world.gate.submit("Bash", {"command": line})).status for line in lines]
    assert statuses == ["approved", *["pending"] * 4]


async def test_a_backtest_tells_first_every_refused_call_that_would_run(start, run_cli, tmp_path):
    world = await start(POLICY)
    await answer(world, "approve", "tidy", [{"n": n} for n in range(300)])
    await answer(world, "reject", "tidy", [{"path": "/\x1b[2J", "token": "hunter2"}, {"n": -1}])
    await answer(world, "reject", "Bash", commands("reboot"))
    for tool in ("wipe", "read"):
        await world.gate.request(tool)
    new = tmp_path / "new.toml"
    new.write_text(
        '[security.approval.tools]\ntidy.policy = "auto_approve"\n'
        'wipe.risk_level = "low"\nBash.policy = "always_deny"'
    )

    async with spawn([NODGATE, "policy", "backtest", new, "-c", world.config]) as terminal:
        await terminal.expect("Replaying")
        await terminal.expect("WOULD NOW RUN: 2 that people rejected, 1 that the policy denied.")
        listed = await terminal.expect("Of 305 calls, 303 asked. Prompts saved: 303.")
        await terminal.expect("New prompts: 1. Newly denied: 0.")
    assert listed.count("would run by") == 3 and 'path: "/␛[2J" token: "⟦secret 1⟧"' in listed

    report = json.loads((await run_cli("policy", "backtest", new, "--json", config=world.config)).out)
    assert [call["would_run_by"] for call in report["would_run"]] == ['tools."wipe"', *['tools."tidy"'] * 2]
    assert (report["would_run"][0]["effect"], report["saved_by_effect"]) == (
        "destroy",
        {"unknown": 302, "destroy": 1},
    )
    assert (report["rejected_would_run"], "hunter2" in str(report)) == (2, False)
    await world.operator.pause()
    await answer(world, "approve", "read", [{}])
    same = await run_cli("policy", "backtest", world.config, config=world.config)
    assert (
        same.out.startswith("No call that was rejected") and "Prompts saved: 0.\nNew prompts: 0." in same.out
    )


@pytest.mark.parametrize(("now", "set_to", "new"), [("", 4, "level = 3"), ("level = 1", None, "")])
async def test_a_backtest_uses_the_level_that_would_hold(start, run_cli, tmp_path, now, set_to, new):
    tidy = f'\ntools.tidy.risk_level = "{"medium" if set_to else "low"}"'
    world = await start(now + tidy)
    await answer(world, "reject", "tidy", [{}])
    if set_to:
        await world.operator.set_level(set_to)
    (tmp_path / "new.toml").write_text(f"[security.approval]\n{new}{tidy}")
    printed = await run_cli("policy", "backtest", tmp_path / "new.toml", config=world.config)
    assert printed.out.startswith("WOULD NOW RUN: 1 that people rejected")


def test_a_habit_is_found_among_any_number_of_calls_that_never_recur(monkeypatch):
    monkeypatch.setattr(habits, "MOST_HABITS", 20)
    policy, found = load.load().policy(), habits.Habits()
    for n in range(500):
        arguments = {"command": f"./once {n}" if n % 5 else "./often"}
        fields = dict.fromkeys(("id", "agent_id", "agent", "digest"), "") | {
            "created_at": 0,
            "deadline_at": 1,
        }
        call = Detail(
            **fields, tool="Bash", risk_level="low", status="approved", cause="person", arguments=arguments
        )
        found.add(call, policy.judge("Bash", arguments, agent="", cwd=None))
    assert [rule["when"].split(" && ")[0] for rule, _ in found.allowances(100)] == [
        'args.command == "./often"'
    ]
    assert len(found._habits) <= 20


@pytest.mark.parametrize("guard", [{"lifts": "network:a.example"}, {"project": "/code/shop"}])
def test_an_answer_about_a_hosts_guard_teaches_nothing(guard):
    approval = {"presets": "coding", "workspaces": "/code"}
    policy, found = load.parse({"security": {"approval": approval}}, None).policy(), habits.Habits()
    fields = dict.fromkeys(("id", "agent_id", "agent", "digest"), "") | {"created_at": 0, "deadline_at": 1}
    fields |= {"tool": "Write", "arguments": {"file_path": "/code/blog/docs/a.md"}, "risk_level": "low"}
    call = Detail(**fields, **guard, status="approved", cause="person")
    verdict, ruling = Backtest(policy, 5, {}).judge(call)
    assert (ruling.status, verdict.entry) == ("pending", "host-guard")
    found.add(call, verdict)
    assert not list(found.allowances(1))
