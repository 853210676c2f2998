"""A service that cannot see the agent's files asks the caller to look."""

import asyncio
import sys
import threading

import pytest

from nodgate import disk
from nodgate.api.hooks import decisions, exchange
from nodgate.core.request import Request
from nodgate.disk import search
from nodgate.errors import NodgateError
from nodgate.policy import files
from nodgate.policy.learning.backtest import Backtest, Tally
from support.hooks import MODES, allowed, event, fire
from support.processes import run
from support.repositories import commit, write
from support.world import until, write_config


class NoDisk:
    def __init__(self, quick):
        pass

    def answer(self, *question):
        pytest.fail(f"The service looked by itself: {question}")


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path.resolve() / "code/商店"
    write(folder, {"src/app.py": "", "certs/server.key": "KEY=hunter2", ".git/HEAD": ""})
    (folder / "notes.txt").symlink_to("certs/server.key")
    (folder / "out").symlink_to(tmp_path)
    return folder


@pytest.fixture
async def world(start, shop, monkeypatch):
    monkeypatch.setattr(disk, "is_own_filesystem", lambda view: False)
    monkeypatch.setattr(files, "Disk", NoDisk)
    return await start(f'presets = ["coding"]\nworkspaces = ["{shop.parent}"]')


@pytest.mark.parametrize(("host", "mode"), MODES[:-1])  # A prompt of Codex always asks.
async def test_the_hook_checks_files(world, shop, host, mode):
    def sent(command):
        return event(host, mode, arguments={"command": command}, cwd=str(shop))

    assert await fire(world, host, sent("rg KEY src && cat src/*.py")) == allowed(host, mode)
    hook = fire(world, host, sent("rg KEY"))
    [request] = await world.pending()
    assert (request.risk_level, request.arguments) == ("high", {"command": "rg KEY"})
    assert request.why.endswith("File: certs/server.key")
    await world.operator.approve(request.id)
    assert await hook == allowed(host, mode)


async def test_the_python_client_checks_files(world, shop):
    world.remote = True
    gate = await world.agent("builder")
    calls = [
        ("Grep", {"pattern": "KEY", "path": "src"}, "coding.read"),
        ("Grep", {"pattern": "KEY"}, "coding.secrets"),
        ("Read", {"file_path": "notes.txt"}, "coding.secrets"),
        ("Write", {"file_path": "out/x"}, "coding.edit-outside"),
    ]
    for tool, arguments, entry in calls:
        assert (await gate.submit(tool, arguments, cwd=shop)).entry == entry

    # File facts are no part of the request, so a rerun joins it though the files have changed.
    first = await gate.submit("Grep", {"pattern": "KEY"}, cwd=shop, key="once")
    write(shop, {"src/other.key": ""})
    assert (await gate.submit("Grep", {"pattern": "KEY"}, cwd=shop, key="once")).id == first.id


@pytest.mark.programs("git")
async def test_the_hook_checks_git_history(world, shop):
    (shop / ".git/HEAD").unlink()
    commit(shop)
    commit(shop, {"src/app.py": "new"})

    def sent(command):
        return event("claude", "enforce", arguments={"command": command}, cwd=str(shop))

    assert await fire(world, "claude", sent("git show && git diff")) == allowed("claude", "enforce")
    hook = fire(world, "claude", sent("git show HEAD~1"))
    [request] = await world.pending()
    assert request.why.endswith("File: certs/server.key")
    await world.operator.reject(request.id)
    assert await hook != allowed("claude", "enforce")


DENY = '\n[[rules]]\ntools = ["Bash"]\npaths = ["**/*.key"]\npolicy = "always_deny"'


async def reload(world, shop, more):
    write_config(world.config.parent, f'presets = ["coding"]\nworkspaces = ["{shop.parent}"]\n{more}')
    await world.operator.call("reload", list[str])


@pytest.mark.parametrize(
    ("command", "runs"), [("rg KEY src", True), ("rg KEY", False), ("cat notes.txt", False)]
)
@pytest.mark.parametrize("change", ["edit", "reload"])
async def test_after_a_change_the_caller_checks_files_again_before_it_runs(
    world, shop, change, command, runs
):
    if change == "edit":
        await reload(world, shop, DENY)
    line = "make" if change == "edit" else f"{command}; make"
    hook = fire(world, "claude", event("claude", "enforce", arguments={"command": line}, cwd=str(shop)))
    [request] = await world.pending()
    if change == "edit":
        await world.operator.call("edit", Request, id=request.id, arguments={"command": command})
    else:
        await reload(world, shop, DENY)
        [waiting] = await world.pending()
        assert waiting.risk_level == request.risk_level
        await world.operator.approve(request.id)
    assert (await hook)["hookSpecificOutput"]["permissionDecision"] == ("allow" if runs else "deny")


async def test_the_hook_checks_files_again_while_it_waits(world, shop, monkeypatch):
    polls = []
    monkeypatch.setattr(exchange, "HOLD_SECONDS", 0.05)
    monkeypatch.setattr(
        decisions, "decide", lambda sent, real=decisions.decide: polls.append(sent) or real(sent)
    )
    sent = event("claude", "enforce", arguments={"command": "cat later; make"}, cwd=str(shop))
    hook = fire(world, "claude", sent)
    [request] = await world.pending()
    (shop / "later").symlink_to("certs/server.key")
    await reload(world, shop, DENY)
    before = len(polls)
    await until(lambda: len(polls) > before + 4)
    await world.operator.approve(request.id)
    assert (await hook)["hookSpecificOutput"]["permissionDecision"] == "deny"


async def test_a_slow_search_holds_up_no_other_request(start, shop, monkeypatch):
    world = await start(f'presets = ["coding"]\nworkspaces = ["{shop.parent}"]')
    begun, go_on, real = threading.Event(), threading.Event(), search.answer

    def slowly(*question):
        begun.set()
        assert go_on.wait(10)
        return real(*question)

    monkeypatch.setattr(search, "answer", slowly)
    slow = asyncio.create_task(world.gate.request("Bash", {"command": "rg KEY src"}, cwd=shop))
    await until(begun.is_set)
    assert await world.gate.request("TodoWrite") and not slow.done()
    go_on.set()
    assert await slow


async def test_the_python_client_looks_again_too(world, shop):
    world.remote = True
    gate = await world.agent("builder")
    requests = [await gate.submit("Bash", {"command": f"rg KEY {at}; make"}, cwd=shop) for at in ("src", ".")]
    for request in requests:
        await world.operator.approve(request.id)
    await reload(world, shop, DENY)
    assert [(await gate.wait(request)).cause for request in requests] == ["person", "policy_changed"]


async def test_a_backtest_that_cannot_see_the_files_finds_no_change_in_the_same_policy(world, shop):
    world.remote = True
    gate = await world.agent("builder")
    await gate.submit("Bash", {"command": "rg KEY src"}, cwd=shop)
    await world.operator.reject((await gate.submit("Bash", {"command": "rg KEY"}, cwd=shop)).id)
    shop.rename(shop.with_name("gone"))
    backtest = Backtest(world.ctx.policy, 3, {})
    assert [backtest.replay(call) for call in await world.operator.history()] == [None, None]
    assert backtest.tally == Tally(calls=2, prompts=1)


async def test_a_service_that_sees_the_same_files_asks_nothing(start, shop):
    world = await start(f'presets = ["coding"]\nworkspaces = ["{shop.parent}"]')
    view = await run(sys.executable, "-c", "from nodgate.disk import filesystem_id; print(filesystem_id())")
    call = {"tool": "Grep", "arguments": {"pattern": "KEY"}, "cwd": str(shop)}
    assert (await world.operator.call("submit", Request, **call, view=view.out.strip())).risk_level == "high"
    with pytest.raises(NodgateError) as refusal:
        await world.operator.call("submit", Request, **call, view="another machine")
    assert refusal.value.code == "look_first" and len(await world.operator.pending()) == 1


async def test_what_is_not_answered_asks(world, shop):
    call = {"tool": "Grep", "arguments": {"pattern": "KEY", "path": "src"}, "cwd": str(shop), "view": "far"}
    with pytest.raises(NodgateError) as refusal:
        await world.operator.call("submit", Request, **call)
    questions = refusal.value.questions
    answers = disk.Disk().answer_all(questions)
    assert (await world.operator.call("submit", Request, **call, seen=answers)).status == "approved"
    for key in questions:
        for answer in (None, ["x" * 5000]):
            request = await world.operator.call("submit", Request, **call, seen=answers | {key: answer})
            assert request.status == "pending"


async def test_a_call_with_too_many_files_to_ask_about_goes_to_a_person(world, shop):
    world.remote = True
    gate, names = await world.agent("builder"), [f"src/{number}.py" for number in range(8000)]
    assert (
        await gate.submit("Bash", {"command": f"cat {' '.join(names[:500])}"}, cwd=shop)
    ).status == "approved"
    assert (await gate.submit("Bash", {"command": f"cat {' '.join(names)}"}, cwd=shop)).status == "pending"


def test_a_caller_answers_only_what_it_knows_and_runs_no_option_that_it_is_handed(shop):
    (shop / "src").joinpath("\udcff").touch()
    here = str(shop)
    questions = [
        [],
        ["links"],
        ["os", here],
        ["links", "relative"],
        ["glob", here],
        ["glob", here, "", "src/*"],
        ["git", here, "log", "+--output=x"],
        ["git", here, "log", ":--output=x"],
    ]
    told = disk.Disk().answer_all({str(number): question for number, question in enumerate(questions)})
    assert list(told.values()) == [None] * len(questions)


@pytest.mark.parametrize("packed", [b"a\0", b"a\0x\0", b"a\x002\0b\0", b"\xff\0"])
def test_malformed_answers_are_refused(packed):
    with pytest.raises(ValueError):
        disk.unpack(packed)
