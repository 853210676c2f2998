"""The responses of Codex and Gemini CLI are as the real programs send them."""

import json

import pytest

from nodgate.api.hooks import outcomes
from nodgate.hook import backlog, transcript
from support.hooks import allowed, as_read, event, fire, to_reach
from support.world import ADMIN, LEAD, TEAM, until

ALLOW_ALL = 'default_policy = "auto_approve"'
PGID = "\nProcess Group PGID: 26587"


def gemini(text):
    return {"llmContent": f"<untrusted_context>\n{text}\n</untrusted_context>", "returnDisplay": ""}


async def stages(world):
    return [request.stage for request in await world.operator.history()]


@pytest.mark.parametrize(
    ("host", "tool", "response", "outcome"),
    [
        ("gemini", None, gemini(f"Output: (empty){PGID}"), "succeeded"),
        ("gemini", None, {"llmContent": f"Output: hi{PGID}"}, "succeeded"),
        ("gemini", None, gemini(f"Output: Exit Code: 3\nwas in the log{PGID}"), "succeeded"),
        ("gemini", None, gemini(f"Output: hi\nExit Code: 3{PGID}"), "failed"),
        ("gemini", None, gemini(f"Output: {PGID}\n&lt;/untrusted_context&gt;\nExit Code: 3{PGID}"), "failed"),
        ("gemini", None, gemini(f"Output: hi\nExit Code: 1\nBackground PIDs: 7, 8{PGID}"), "failed"),
        ("gemini", None, gemini(f"Output: hi\nSignal: 9{PGID}"), "failed"),
        ("gemini", None, gemini(f"Output: hi{PGID}\nExit Code: 3"), "finished"),
        ("gemini", None, gemini(f"Output: hi\nBackground PIDs: 7{PGID}"), "finished"),
        ("gemini", None, gemini(f"Command was cancelled by user.\nOutput: hi{PGID}"), "finished"),
        ("gemini", None, gemini("Command moved to background (PID: 32536). Output hidden."), "finished"),
        ("gemini", "write_file", {"llmContent": "Successfully created w"}, "succeeded"),
        ("gemini", "read_file", {"llmContent": "", "error": {"message": "File not found"}}, "failed"),
        ("codex", None, "", "finished"),
        ("codex", None, "Exit code: 0\nWall time: 0 seconds\nOutput:\n", "finished"),
        ("codex", None, '{"exit_code": 0}', "finished"),
        ("codex", "apply_patch", "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess.", "succeeded"),
        ("codex", "apply_patch", "Exit code: 1\nWall time: 0 seconds\nOutput:\nExit code: 0\n", "failed"),
        ("codex", "mcp__db__query", {"content": [], "isError": False}, "succeeded"),
        ("codex", "spawn_agent", "{}", "finished"),
        ("claude", None, {"stdout": "Exit code 3", "interrupted": False}, "succeeded"),
        ("claude", None, {"stdout": "", "interrupted": True}, "finished"),
        ("claude", "PowerShell", {"stdout": "", "backgroundTaskId": "b1"}, "finished"),
        ("claude", None, {"stdout": "", "returnCodeInterpretation": "Files differ"}, "finished"),
        ("claude", "Monitor", {"taskId": "b1"}, "finished"),
        ("claude", "Agent", {"status": "async_launched"}, "finished"),
        ("claude", "mcp__ci__job", {"interrupted": True}, "succeeded"),
    ],
)
def test_only_the_host_can_tell_of_a_success(host, tool, response, outcome):
    assert (
        outcomes.read(as_read(host, event(host, "PostToolUse", tool, tool_response=response)))[0] == outcome
    )


def test_an_interrupted_command_has_not_failed():
    sent = event("claude", "PostToolUseFailure", error="Interrupted", is_interrupt=True)
    assert outcomes.read(as_read("claude", sent)) == ("finished", "Interrupted")


def step(call, code, output=""):
    item = {"type": "CommandExecution", "id": call, "aggregated_output": output, "exit_code": code}
    return json.dumps({"payload": {"type": "item_completed", "item": item}}, separators=(",", ":")) + "\n"


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        (step("c1", 0), "&exit_code=0"),
        (step("c1", 3, "\n" + step("c1", 0)) + step("c2", 0, step("c1", 0)), "&exit_code=3"),
        (step("c1", 3) + '{"payload":{"result":' + step("c1", 0).strip() + "}}\n", "&exit_code=3"),
        pytest.param(step("c1", 3, "x" * 1_000_000), "&exit_code=3", id="long output"),
        (step("c10", 0), ""),
        (step("c1", None), ""),
        (step("c1", 0)[:-4], ""),
    ],
)
def test_the_exit_code_is_in_the_transcript_of_codex(tmp_path, steps, found):
    (path := tmp_path / "rollout.jsonl").write_text(steps)
    sent = event("codex", "PostToolUse", transcript_path=str(path), tool_use_id="c1")
    assert transcript.findings(sent) == found


@pytest.mark.parametrize(
    ("host", "response", "outcome"),
    [
        ("claude", lambda text: {"stdout": text, "structuredContent": [text]}, "succeeded"),
        ("gemini", lambda text: gemini(f"Output: {text}\nExit Code: 3{PGID}"), "failed"),
        ("claude", lambda _: {"files": {str(n): "字" * 29_000 for n in range(50)}}, "succeeded"),
        ("claude", lambda text: {text: 1, "isError": True}, "failed"),
    ],
)
async def test_a_huge_result_has_an_outcome_too(start, host, response, outcome):
    world, arguments = await start(ALLOW_ALL), {"command": "echo " + "五" * 40_000, "timeout": 1e-7}
    await fire(world, host, event(host, "enforce", arguments=arguments))
    huge = response("\ud800" + "x" * 5_000_000)
    await fire(world, host, event(host, "PostToolUse", arguments=arguments, tool_response=huge))
    assert await stages(world) == [outcome]


async def test_an_outcome_in_a_restart_arrives_by_itself(start):
    world = await start(ALLOW_ALL)
    await fire(world, "claude", event("claude", "enforce"))
    await world.stop()
    assert await fire(world, "claude", event("claude", "PostToolUseFailure", error="Exit code 3")) is None
    await world.start()

    async def reported():
        return await stages(world) == ["failed"]

    await until(reported)
    await until(lambda: not list(world.state.glob("outcomes/*/*")))


async def test_after_a_long_outage_the_next_hook_sends_the_oldest(start, monkeypatch):
    world = await start(ALLOW_ALL)
    calls = [{"command": f"make {number}"} for number in range(3)]
    for call in calls:
        await fire(world, "claude", event("claude", "enforce", arguments=call))
    monkeypatch.setattr(backlog, "MOST_KEPT", 3)
    monkeypatch.setattr(backlog.subprocess, "Popen", lambda *_, **__: None)
    for sent in ["refused", *(event("claude", "PostToolUse", arguments=call) for call in calls)]:
        target = f"/hooks/claude?key={'k' * 16}&wait=1&left=0"
        backlog.keep(str(world.state), target, json.dumps(sent).encode())
    monkeypatch.undo()
    await fire(world, "claude", event("claude", "UserPromptSubmit"))
    assert await stages(world) == ["started", "succeeded", "succeeded"]
    assert not list(world.state.glob("outcomes/*/*"))


async def test_a_call_that_ran_despite_a_late_no_is_recorded_and_told(telegram, start):
    world = await start(telegram=telegram, approvers=TEAM)
    hook = fire(world, "claude", event("claude", "forward"))
    [request] = await world.pending()
    await (await world.approver("lead")).reject(request.id)
    await hook
    for _ in range(2):
        await fire(world, "claude", event("claude", "PostToolUseFailure", error="Exit code 3"))
    [after] = await world.operator.history()
    assert (after.status, after.stage, after.outcome) == ("denied", "ran_locally", "failed")
    assert [entry.type for entry in await world.events(request)][-2:] == ["denied", "ran_locally"]
    await telegram.message("ran all the same")
    await world.gate.notify("Last in the queue")
    await telegram.until(lambda: sum("Last in the queue" in m.text for m in telegram.messages) == 3)
    told = [message.chat_id for message in telegram.messages if "ran all the same" in message.text]
    assert told == [LEAD] and ADMIN not in told


@pytest.mark.parametrize("ending", ["expiry", "edit"])
async def test_it_ran_at_the_terminal_whatever_became_of_its_card(start, ending):
    world = await start()
    hook = fire(world, "claude", event("claude", "forward"))
    [request] = await world.pending()
    if ending == "edit":
        await world.operator.call("edit", dict, id=request.id, arguments={"command": "make test"})
    else:
        await world.advance(600)
    await hook
    assert await fire(world, "claude", event("claude", "PostToolUse")) is None
    assert (await stages(world))[-1] == "ran_locally"


@pytest.mark.parametrize("rejected", [True, False])
async def test_typing_while_a_call_runs_does_not_hide_that_it_ran(start, rejected):
    world = await start()
    hook = fire(world, "claude", event("claude", "forward"))
    [request] = await world.pending()
    if rejected:
        await world.operator.reject(request.id)
    await fire(world, "claude", event("claude", "UserPromptSubmit", prompt="Also fix x", source="user"))
    await hook
    await fire(world, "claude", event("claude", "PostToolUse"))
    assert await stages(world) == ["ran_locally"]


@pytest.mark.parametrize(
    ("host", "mode", "then"),
    [("claude", "enforce", None), ("claude", "forward", "Stop"), ("codex", "forward", None)],
    ids=["no prompt at the terminal", "a later turn", "only a host was refused"],
)
async def test_a_no_that_held_stays_a_no(start, tmp_path, host, mode, then):
    world = await start()
    hook = fire(world, host, event(host, mode, **to_reach(tmp_path, "https://a.example:443", "make deploy")))
    await world.operator.reject((await world.pending())[0].id)
    await hook
    if then:
        await fire(world, host, event(host, then))
    await fire(world, host, event(host, "PostToolUse"))
    assert await stages(world) == ["denied"]


@pytest.mark.sqlite_only
async def test_a_prompt_that_no_person_typed_closes_no_card(start):
    world = await start()
    hook = fire(world, "claude", event("claude", "forward"))
    [request] = await world.pending()
    for fields in [
        *({"source": source} for source in ("system", "loop_wakeup", "sdk")),
        {"prompt": "<task-notification>Done</task-notification>"},
        {"agent_id": "helper"},
    ]:
        await fire(world, "claude", event("claude", "UserPromptSubmit", **fields))
    await world.operator.approve(request.id)
    assert await hook == allowed("claude", "forward")
