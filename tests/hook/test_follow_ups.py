import pytest

from nodgate.cards.catalogue import Catalogue, placeholders
from support.hooks import allowed, event, fire, reason
from support.world import ADMIN

SECRET = "ghp_" + "aB3dE5fG7h" * 4
QUESTIONS = {
    "questions": [
        {
            "question": "Which database?",
            "options": [{"label": "SQLite", "description": "One file"}, {"label": "PG"}],
        },
        {"question": "Which extras?", "multiSelect": True, "options": [{"label": "a"}, {"label": "b"}]},
    ]
}


@pytest.mark.parametrize(
    ("host", "name", "fields", "outcome"),
    [
        ("claude", "PostToolUse", {"tool_response": {"stdout": "", "error": "its own data"}}, "succeeded"),
        ("claude", "PostToolUseFailure", {"error": f"Exit code 2 {SECRET}"}, "failed"),
        ("codex", "PostToolUse", {"tool_response": "done"}, "finished"),
        ("codex", "PostToolUse", {"tool_response": {"isError": True}}, "failed"),
        ("gemini", "PostToolUse", {"tool_response": {"llmContent": "done"}}, "finished"),
        ("gemini", "PostToolUse", {"tool_response": {"error": {"message": "No such file"}}}, "failed"),
    ],
)
async def test_the_outcome_goes_to_the_call_that_ran(start, host, name, fields, outcome):
    world = await start('default_policy = "auto_approve"')
    await fire(world, host, event(host, "enforce"))
    await fire(world, host, event(host, "enforce", arguments={"command": "ls"}))
    await fire(world, host, event(host, "enforce", session_id="s2"))
    assert await fire(world, host, event(host, name, cwd="/shop/moved", **fields)) is None
    history = await world.operator.history()
    assert [request.stage for request in history] == ["started", "started", outcome]
    assert SECRET not in (history[-1].outcome_note or "")


@pytest.mark.parametrize("host", ["claude", "codex"])
async def test_a_prompt_answered_at_the_desk_never_buzzes(telegram, start, host):
    world = await start(telegram=telegram)
    prompt = event(host, "forward", arguments={"command": "make deploy", "description": "Ship"})
    hook = fire(world, host, prompt, "--delay", 15)
    [request] = await world.pending()
    assert request.show_at == request.created_at + 15_000
    await fire(world, host, event(host, "PostToolUse"))
    assert await hook is None
    assert [(r.stage, r.outcome) for r in await world.operator.history()] == [
        ("ran_locally", "succeeded" if host == "claude" else "finished")
    ]
    await world.advance(20)
    await world.gate.notify("Last in the queue")
    await telegram.message("Last in the queue")
    assert len(telegram.messages) == 1


async def test_a_card_answered_at_the_desk_closes_and_one_tapped_allows(telegram, start):
    world = await start(telegram=telegram)
    hook = fire(world, "claude", event("claude", "forward"))
    card = await telegram.card()
    await fire(world, "claude", event("claude", "PostToolUse"))
    await telegram.until(lambda: "at the terminal" in card.text and not card.buttons.get("Approve"))
    assert await hook is None

    hook = fire(world, "claude", event("claude", "forward"))
    await telegram.tap(await telegram.card((await world.pending())[0].code), "Approve")
    assert await hook == allowed("claude", "forward")


async def test_a_call_that_ran_leaves_its_enforced_twin_waiting(start):
    world = await start()
    first = fire(world, "claude", event("claude", "enforce"))
    await world.operator.approve((await world.pending())[0].id)
    await first
    second = fire(world, "claude", event("claude", "enforce"))
    [twin] = await world.pending()
    await fire(world, "claude", event("claude", "PostToolUse"))
    assert [request.stage for request in await world.operator.history()] == ["pending", "succeeded"]
    await world.operator.reject(twin.id)
    await second


@pytest.mark.parametrize("name", ["Stop", "UserPromptSubmit"])
async def test_a_prompt_refused_at_the_desk_closes_with_the_turn(start, name):
    world = await start()
    others = [{"session_id": "s2"}, {"agent_id": "background"}]
    own, *hooks = (fire(world, "claude", event("claude", "forward", **fields)) for fields in [{}, *others])
    await world.pending(3)
    assert await fire(world, "claude", event("claude", name)) is None
    assert await own is None
    for request in await world.pending(2):
        await world.operator.approve(request.id)
    assert [await hook for hook in hooks] == [allowed("claude", "forward")] * 2


@pytest.mark.parametrize(
    ("host", "field", "language", "words"),
    [
        ("claude", "last_assistant_message", "en", "Claude Code has stopped in shop"),
        ("codex", "last_assistant_message", "zh", "Codex 已在 shop 停下"),
        ("gemini", "prompt_response", "en", "Gemini CLI has stopped in shop"),
    ],
)
async def test_the_phone_hears_that_the_agent_has_stopped(telegram, start, host, field, language, words):
    world = await start(f"notification.language = '{language}'", telegram=telegram)
    assert await fire(world, host, event(host, "Stop", **{field: "x " * 9000 + f"Done {SECRET}"})) is None
    message = await telegram.message(words)
    assert "Done" in message.text and SECRET not in message.text


async def test_a_stop_is_told_once_and_only_if_nobody_goes_on_at_the_desk(telegram, start):
    world = await start(telegram=telegram)
    for session in "away", "typed", "woken":
        sent = event("claude", "Stop", session_id=session, last_assistant_message=f"Done {session}")
        assert await fire(world, "claude", sent, "--delay", 600) is None
    await fire(world, "claude", event("claude", "UserPromptSubmit", session_id="typed"))
    await fire(world, "claude", event("claude", "PostToolUse", session_id="woken"))
    await fire(world, "claude", event("claude", "PostToolUse", session_id="away", agent_id="background"))
    await world.advance(300)
    await world.gate.notify("Half way")
    await telegram.message("Half way")
    assert len(telegram.messages) == 1

    await world.restart()
    for _ in range(2):
        await world.advance(301)
    await telegram.message("Done away")  # Notices that wait together share a message.
    await world.gate.notify("Last in the queue")
    await telegram.message("Last in the queue")
    assert ["Done away" in message.text for message in telegram.messages] == [False, True, False]


def updated_input(mode, answer):
    output = answer["hookSpecificOutput"]
    output = output["decision"] if mode == "forward" else output
    assert output["behavior" if mode == "forward" else "permissionDecision"] == "allow"
    return output["updatedInput"]


@pytest.mark.parametrize("mode", ["enforce", "forward"])
async def test_questions_are_answered_from_the_phone(telegram, start, mode):
    world = await start(telegram=telegram)
    hook = fire(world, "claude", event("claude", mode, "AskUserQuestion", QUESTIONS))
    first = await telegram.message("Which database?")
    assert "One file" in first.text
    await telegram.tap(first, "SQLite")
    telegram.say(ADMIN, "a, b", reply_to=await telegram.message("Several may apply"))
    answers = {"Which database?": "SQLite", "Which extras?": "a, b"}
    assert updated_input(mode, await hook) == QUESTIONS | {"answers": answers}


async def test_a_question_answered_at_the_desk_closes(start):
    world = await start()
    hook = fire(world, "claude", event("claude", "forward", "AskUserQuestion", QUESTIONS))
    await world.pending()
    await fire(
        world, "claude", event("claude", "PostToolUse", "AskUserQuestion", QUESTIONS | {"answers": {}})
    )
    assert await hook is None
    assert await world.operator.pending() == []


@pytest.mark.parametrize("mode", ["enforce", "forward"])
async def test_a_plan_goes_ahead_only_on_those_words(telegram, start, mode):
    world, plan = await start(telegram=telegram), {"plan": "1. Add {tests}\n2. Ship", "planFilePath": "/p.md"}
    hook = fire(world, "claude", event("claude", mode, "ExitPlanMode", plan))
    telegram.say(ADMIN, "Go ahead, but skip 2", reply_to=await telegram.message("1. Add {tests}"))
    assert "but skip 2" in reason("claude", mode, await hook)

    hook = fire(world, "claude", event("claude", mode, "ExitPlanMode", plan))
    await telegram.tap(await telegram.card((await world.pending())[0].code), "Go ahead")
    assert updated_input(mode, await hook) == plan


async def test_an_answer_never_stands_in_for_the_policy(start):
    world = await start(
        "tools.AskUserQuestion.policy = 'always_deny'\ntools.ExitPlanMode.risk_level = 'critical'"
    )
    answer = await fire(world, "claude", event("claude", "enforce", "AskUserQuestion", QUESTIONS))
    assert "forbids" in reason("claude", "enforce", answer)
    hook = fire(world, "claude", event("claude", "enforce", "ExitPlanMode", {"plan": "Ship"}))
    [request] = await world.pending()
    assert request.kind == "call"
    await world.operator.approve(request.id)
    assert updated_input("enforce", await hook) == {"plan": "Ship"}


async def test_watching_puts_no_question(start):
    world = await start("enabled = false")
    assert await fire(world, "claude", event("claude", "enforce", "AskUserQuestion", QUESTIONS)) is None


def test_both_languages_have_the_same_words():
    english, chinese = (Catalogue(language, folder="hooks").words for language in ("en", "zh"))
    assert {k: placeholders(v) for k, v in english.items()} == {
        k: placeholders(v) for k, v in chinese.items()
    }
