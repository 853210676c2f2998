import asyncio
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate import NodgateError
from nodgate.text import jsonvalue
from support.world import ADMIN, TEAM, World, write_config

POLICY = """
[tools.risky]
risk_level = "high"
[tools.trusted]
risk_level = "high"
allow_grants = true
[tools.metered]
policy = "auto_approve"
budget = { calls = 2, period = "1h" }
[[rules]]
name = "never"
tools = ["pay", "Bash"]
when = 'has(args.description) && args.description == "deny"'
policy = "always_deny"
[[rules]]
name = "grave"
tools = ["pay", "Bash"]
when = 'has(args.description) && args.description == "critical"'
risk_level = "critical"
[[rules]]
name = "signed"
tools = ["pay", "Bash"]
when = 'has(args.description) && args.description == "chain"'
chain = "pair"
[[rules]]
name = "routed"
tools = ["pay", "Bash"]
when = 'has(args.description) && args.description == "routed"'
policy = "require_approval"
approvers = ["lead"]
[chains.pair]
approvers = ["admin"]
"""


@pytest.fixture
async def world(start):
    world = await start(POLICY, approvers=TEAM)
    world.admin = await world.approver()
    return world


async def cause(world, tool, arguments=None, **options):
    request = await world.gate.submit(tool, arguments, **options)
    return request.cause or "asks"


async def test_a_grant_from_the_card_is_spelled_out_listed_and_revoked(telegram, start):
    world = await start(POLICY, telegram=telegram)
    request = await world.gate.submit("Bash", {"command": "git push origin main"}, cwd="/a", session_id="s")
    card = await telegram.card()
    await telegram.tap(card, "More")
    await telegram.message("This effect: git push origin main")
    assert "This tool" not in str(card.buttons) and "This prefix" not in str(card.buttons)
    await telegram.tap(card, "This effect · session")
    assert await world.gate.wait(request)

    await world.restart()
    again = await world.gate.request("Bash", {"command": "git push origin main -q"}, cwd="/a", session_id="s")
    assert [event.type for event in await world.events(again.request_id)] == ["requested", "grant_used"]
    listing = await telegram.command(ADMIN, "/grants")
    assert "default: This effect git push origin main · session · 1 d left" in listing.text
    await telegram.tap(listing, "Revoke")
    assert (
        await cause(world, "Bash", {"command": "git push origin main -q"}, cwd="/a", session_id="s") == "asks"
    )


async def test_an_exact_grant_covers_that_call_until_it_expires(world):
    await world.admin.grant(await world.gate.submit("pay", {"n": 1}, cwd="/a"), "call", "1h")
    assert await cause(world, "pay", {"n": 1}, cwd="/a", session_id="any") == "grant"
    assert {await cause(world, "pay", {"n": 2}, cwd="/a"), await cause(world, "pay", {"n": 1}, cwd="/b")} == {
        "asks"
    }
    await world.advance(3600)
    assert (await cause(world, "pay", {"n": 1}, cwd="/a"), await world.admin.grants()) == ("asks", [])


async def test_high_risk_takes_a_grant_only_where_the_entry_says_so(world):
    with pytest.raises(NodgateError, match="Possible: deny"):
        await world.admin.grant(await world.gate.submit("risky"), "call", "1h")
    await world.admin.grant(await world.gate.submit("trusted"), "tool", "1h")
    assert await cause(world, "trusted", {"any": 1}) == "grant"


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("pytest -q", ("pytest",)),
        ("git fetch -q", ("git", "fetch")),
        ("npm run build", ("npm", "run", "build")),
        ("hatch run lint", ("hatch", "run", "lint")),
        ("ruff check .", ("ruff", "check")),
        *((line, ()) for line in ("pnpm node x.js", "curl -s a.example", "rm a", "git filter-branch")),
        *(
            (line, ())
            for line in ("python3.12 x.py", "bash x.sh", "env ls", "sudo ls", "xargs rm", "npx x", "./run")
        ),
        *((line, ()) for line in ("git", "git -C x push", "uv run python", "a; b", "a > b")),
    ],
)
async def test_no_shell_or_interpreter_is_granted_whole(world, command, prefix):
    request = await world.gate.submit("Bash", {"command": command})
    assert (request.grant_prefix, "tool" in request.grant_scopes) == (prefix, False)


@pytest.mark.parametrize(
    ("granted", "launch"),
    [
        ("pipenv install", "pipenv run rm -rf src"),
        ("hatch version", "hatch -e default run rm -rf src"),
        ("nice-wrapper ls", "nice-wrapper /bin/bash -c 'rm -rf src'"),
        ("gcloud compute instances list", "gcloud compute ssh db --command reboot"),
        ("uv run git status", "uv run git push"),
        ("xvfb-run ls", "xvfb-run ls -a rm"),
        ("docker run alpine", "docker run alpine sh -c reboot"),
        ("make test", "make test CC='rm -rf src'"),
    ],
)
async def test_a_prefix_does_not_start_another_program(world, granted, launch):
    await world.admin.grant(await world.gate.submit("Bash", {"command": granted}), "prefix", "1h")
    assert await cause(world, "Bash", {"command": granted + " -v"}) == "grant"
    assert await cause(world, "Bash", {"command": launch}) == "asks"


async def test_a_prefix_holds_only_where_and_how_it_was_granted(world):
    staging = {"command": "git pull", "host": "staging"}
    await world.admin.grant(await world.gate.submit("remote", staging), "prefix", "1h")
    assert await cause(world, "remote", staging | {"command": "git pull -q", "timeout": 5}) == "grant"
    for other in ({"host": "production"}, {"dangerouslyDisableSandbox": True}):
        assert await cause(world, "remote", staging | other) == "asks"


async def test_a_tool_whose_argument_a_rule_reads_as_a_command_is_a_shell(start):
    world = await start(
        '[[rules]]\ntools = ["box"]\nargument = "line"\ncommands = ["ls"]\nrisk_level = "low"'
    )
    assert (await world.gate.submit("box", {"line": "touch x"})).grant_scopes == ("call",)


@pytest.mark.parametrize("duration", [0, "", -1, "400d"])
async def test_no_allowance_is_for_ever(world, duration):
    request = await world.gate.submit("pay", session_id="s")
    with pytest.raises(NodgateError, match="`duration`"):
        await world.admin.grant(request, "tool", duration)
    assert ((await world.admin.get(request)).status, await world.admin.grants()) == ("pending", [])


async def test_a_lent_vote_gives_no_grant_that_would_never_count(world):
    await (await world.approver("lead")).delegate("admin")
    with pytest.raises(NodgateError, match="names in `approvers`"):
        await world.admin.grant(await world.gate.submit("pay", {"description": "routed"}), "tool", "1h")


async def test_revoking_takes_back_what_a_grant_approved_and_is_not_spent(world):
    first = await world.gate.submit("pay")
    grant = await world.admin.grant(first, "tool", "1h")
    stockpiled = await world.gate.submit("pay")
    await world.admin.revoke(grant.id)
    assert [bool(await world.gate.wait(request)) for request in (first, stockpiled)] == [True, False]


async def test_a_tool_that_runs_code_is_never_granted_whole(world):
    for tool, arguments in (
        ("python", {}),
        ("db.executeQuery", {}),
        ("run_shell_command", {}),
        ("x", {"Code": ""}),
        *((name, {}) for name in ("ssh", "remote.zsh", "write_stdin", "browser.js")),
    ):
        assert (await world.gate.submit(tool, arguments)).grant_scopes == ("call",)
    assert (await world.gate.submit("github.find_issues")).grant_scopes == ("effect", "call", "tool")


def test_a_grant_never_reaches_past_its_scope(tmp_path):
    with asyncio.Runner() as runner:
        world = runner.run(World(write_config(tmp_path, POLICY, approvers=TEAM)).start())
        admin, other = runner.run(world.approver()), runner.run(world.agent("other"))
        for tool, arguments, scope in (("pay", {}, "tool"), ("Bash", {"command": "git fetch"}, "prefix")):
            runner.run(admin.grant(runner.run(world.gate.submit(tool, arguments, session_id="s")), scope))
        harmless = ["", " origin", " 'a; b'", " 2>&1", " && git fetch --all"]
        second = [
            *(f"{join}touch x" for join in (";", " && ", " || ", " | ", "\n", " & ")),
            " $(touch x)",
            " `touch x`",
        ]
        second += [" <(touch x)", " > x", ' "$(touch x)"', "ed", " --upload-pack='touch x'", " 'unfinished"]
        causes = set()

        @settings(max_examples=400)
        @given(
            st.sampled_from(["pay", "Bash"]),
            st.sampled_from(harmless) | st.sampled_from(second),
            st.just("plain") | st.sampled_from(["deny", "critical", "chain", "routed"]),
            st.just({})
            | st.sampled_from(
                [{"session_id": "t"}, {"session_id": None}, {"on_behalf_of": "admin"}, {"risk_level": "high"}]
            ),
            st.sampled_from([world.gate, world.gate, world.gate, other]),
        )
        def holds(tool, tail, mode, claims, gate):
            arguments = {"description": mode} | ({"command": f"git fetch{tail}"} if tool == "Bash" else {})
            request = runner.run(gate.submit(tool, arguments, **{"session_id": "s"} | claims))
            covered = (
                gate is world.gate and not claims and mode == "plain" and (tool == "pay" or tail in harmless)
            )
            assert (request.status == "approved") == covered
            causes.add(request.cause)

        try:
            holds()
            assert {"grant", "rule", None} <= causes
        finally:
            runner.run(world.close())


async def test_a_standing_denial_holds_however_the_command_is_wrapped_until_revoked(world):
    first, twin = [await world.gate.submit("Bash", {"command": "make clean", "description": n}) for n in "ab"]
    await world.admin.grant(await world.gate.submit("Bash", {"command": "make test"}), "prefix", "1h")
    denial = await world.admin.grant(first, "deny")
    assert [(await world.gate.wait(request)).cause for request in (first, twin)] == [
        "person",
        "standing_denial",
    ]
    await world.advance(400 * 86400)
    for command in ("make  'clean'", "make test && make clean", "make clean > /dev/null"):
        assert await cause(world, "Bash", {"command": command}) == "standing_denial"
    await world.admin.revoke(denial.id)
    assert await cause(world, "Bash", {"command": "make clean"}) == "asks"


@pytest.mark.parametrize(
    ("denied", "again", "other"),
    [
        ("sudo make install", "cd . && sudo  make 'install'", "sudo make check"),
        ("uv run pytest", "uv run pytest | cat", "uv run mypy"),
        ("cd src && rm -r old", "cd src; rm -r old; true", "cd src && ls"),
        ("./wipe", "./wipe; true", "./sweep"),
        ("cat > a <<END\nx\nEND", "cat > a <<END\nx\nEND", "cat > b <<END\ny\nEND"),
        ("make clean", "; ".join(["make clean", *(f"touch {n}" for n in range(50))]), "make"),
    ],
)
async def test_a_standing_denial_of_any_line_covers_it_and_no_other(world, denied, again, other):
    await world.admin.grant(await world.gate.submit("Bash", {"command": denied}), "deny")
    assert await cause(world, "Bash", {"command": again}) == "standing_denial"
    request = await world.gate.submit("Bash", {"command": other})
    assert (request.status, request.rejected_before) == ("pending", None)


async def test_a_standing_denial_ends_what_is_in_flight(world):
    async def submit(line, gate=world.gate):
        return await gate.submit("Bash", {"command": line})

    first, longer, approved = [await submit(f"make clean{more}") for more in ("", "; true", " | cat")]
    unrelated, anothers = await submit("make test"), await submit("make clean", await world.agent("other"))
    await world.admin.approve(approved)
    await world.admin.grant(await submit("make clean -s"), "prefix", "1h")
    granted = await submit("make clean")
    await world.admin.grant(first, "deny")
    assert {(await world.gate.wait(r)).cause for r in (longer, approved, granted)} == {"standing_denial"}
    assert [request.id for request in await world.admin.pending()] == [unrelated.id, anothers.id]


async def test_a_call_that_was_rejected_before_says_so(telegram, start):
    world = await start('on_timeout = "approve"', telegram=telegram)
    await world.operator.reject(await world.gate.submit("pay", {"n": 1}))
    await world.advance(7200)
    again, different = await world.gate.submit("pay", {"n": 1}), await world.gate.submit("pay", {"n": 2})
    assert "The same call was rejected 2 h ago" in (await telegram.card(again.code)).text
    assert "rejected" not in (await telegram.card(different.code)).text
    assert (again.approves_on_timeout, different.approves_on_timeout) == (False, True)


async def test_a_budget_slides_and_is_shared(world):
    assert await cause(world, "metered") == "rule"
    await world.advance(1800)
    burst = await asyncio.gather(*(world.gate.submit("metered") for _ in range(3)))
    assert [request.cause or request.tightened for request in burst] == ["rule", "budget", "budget"]
    assert (await (await world.agent("other")).submit("metered")).status == "pending"
    await world.advance(1801)
    assert [await cause(world, "metered") for _ in range(2)] == ["rule", "asks"]


async def test_a_call_that_was_changed_before_counts_as_rejected(world):
    await world.admin.edit(await world.gate.submit("pay", {"n": 900}), {"n": 90})
    assert (await world.gate.submit("pay", {"n": 900})).rejected_before


async def test_the_writer_hashes_nothing_of_a_large_call(world, monkeypatch):
    await world.admin.grant(await world.gate.submit("Bash", {"command": "make clean"}), "deny")
    await world.admin.grant(await world.gate.submit("Bash", {"command": "pytest A"}), "prefix", "1h")
    digest, hashed = jsonvalue.digest, []

    def watched(value):
        if "sample" in repr(value):  # A new leader hashes its settings meanwhile.
            hashed.append("writer" in threading.current_thread().name)
        return digest(value)

    monkeypatch.setattr(jsonvalue, "digest", watched)
    line = "; ".join(f"pytest sample{n}" for n in range(2000))
    causes = [await cause(world, "Bash", {"command": line + end}) for end in ("", "; ls", "; make clean")]
    assert causes == ["grant", "asks", "standing_denial"] and hashed and not any(hashed)


@pytest.mark.parametrize(
    ("denied", "respelt"),
    [
        (("Bash", {"command": "npm publish"}), ("Monitor", {"command": "true && npm publish"})),
        (("prod-db.drop", {"table": "users"}), ("prod_db.drop", {"table": "users"})),
        (("remove", {"path": "r\u00e9sum\u00e9"}), ("remove", {"path": "re\u0301sume\u0301"})),
    ],
)
async def test_a_standing_denial_holds_however_the_call_is_spelt(start, denied, respelt):
    world = await start()
    waiting = await world.gate.submit(*respelt)
    await world.operator.grant(await world.gate.submit(*denied), "deny")
    assert (await world.operator.get(waiting)).cause == "standing_denial"
    assert (await world.gate.submit(*respelt)).cause == "standing_denial"
