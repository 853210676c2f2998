"""`guard` on the real frameworks, with scripted models. Each is imported only by a test that runs."""

import asyncio
import contextlib
import functools
import sys
import uuid
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import pytest

from nodgate import Denied, NodgateError, SyncGate
from support.processes import ROOT, finish, process
from support.world import until

pytestmark = [
    pytest.mark.frameworks,
    pytest.mark.skipif(not find_spec("pydantic_ai"), reason="needs the `frameworks` group"),
]


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


@pytest.fixture(scope="session")
def pydantic_ai_module():
    """Out of sight of the other files' tests, whose guards would otherwise need `tool_of`."""
    import_module("pydantic_ai")
    return sys.modules.pop("pydantic_ai")


@pytest.fixture(autouse=True)
def with_pydantic_ai(monkeypatch, pydantic_ai_module):
    monkeypatch.setitem(sys.modules, "pydantic_ai", pydantic_ai_module)


# Each of these makes a step at which the model has just called the tool with {"amount": 90}.
# It gives a function that runs from that step, again at each call, and returns what the model then read.


async def langchain(function):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, *_, **__):
            return self

    call = AIMessage("", tool_calls=[{"name": "refund", "args": {"amount": 90}, "id": "c1"}])
    model = Model(responses=[call, AIMessage("done"), AIMessage("done again")])
    agent = create_agent(model, [function], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    thread = {"configurable": {"thread_id": uuid.uuid4()}}
    await agent.ainvoke({"messages": ["go"]}, thread)
    step = (await agent.aget_state(thread)).config

    async def run():
        return (await agent.ainvoke(None, step))["messages"][2].text

    return run


async def openai_agents(function):
    from agents import Agent, Runner, RunState, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    call = function_call("refund", {"amount": 90}, call_id=f"call_{uuid.uuid4().hex}")
    model = ScriptedModel([[call], [assistant_message("done")], [assistant_message("done")]])
    tool = function_tool(function, name_override="refund", needs_approval=True)
    agent = Agent("a", model=model, tools=[tool])
    paused = await Runner.run(agent, "go")
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    step = state.to_string()

    async def run():
        result = await Runner.run(agent, await RunState.from_string(agent, step))
        return str(next(item["output"] for item in result.to_input_list() if "output" in item))

    return run


async def pydantic_ai(function):
    from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, info):
        return ModelResponse([TextPart(" ".join(str(part.content) for part in messages[-1].parts))])

    agent, conversation = Agent(FunctionModel(model), tools=[function]), str(uuid.uuid4())
    step = [
        ModelRequest([UserPromptPart("go")], conversation_id=conversation),
        ModelResponse([ToolCallPart("refund", {"amount": 90}, "c1")], conversation_id=conversation),
    ]

    async def run():
        return (await agent.run(message_history=step)).output

    return run


def context_type(framework):
    if framework is langchain:
        from langchain.tools import ToolRuntime as Context
    elif framework is openai_agents:
        from agents import RunContextWrapper as Context
    else:
        from pydantic_ai import RunContext as Context
    return Context


def owner(framework):
    """A value for `tool_of`."""
    from pydantic_ai import FunctionToolset

    return FunctionToolset() if framework is pydantic_ai else None


@pytest.fixture(params=[langchain, openai_agents, pydantic_ai])
def framework(request):
    return request.param


@pytest.fixture
async def world(start):
    world = await start()
    with SyncGate.connect(config=world.config, patience=0) as world.sync_gate:
        yield world


@pytest.fixture(params=["async", "plain", "async with context", "plain with context"])
def style(request):
    return request.param


@pytest.fixture
def refund(world, framework, style):
    paid, Context = [], context_type(framework)

    def pay(amount):
        paid.append(amount)
        return {"paid": amount}

    async def a(amount: int):
        return pay(amount)

    def b(amount: int):
        return pay(amount)

    async def c(runtime: Context, amount: int):
        return pay(amount)

    def d(runtime: Context, amount: int):
        return pay(amount)

    function = {"async": a, "plain": b, "async with context": c, "plain with context": d}[style]
    function.__name__, function.__doc__, function.paid = "refund", "Refund.", paid
    settings = {"as_tool": True, "tool_of": owner(framework)}
    if framework is not langchain and "context" not in style:  # Only the context gives them a call's ID.
        settings["key"] = None
    return (world.gate if style.startswith("async") else world.sync_gate).guard(**settings)(function)


async def decided(world, run, method, *arguments):
    running = asyncio.create_task(run())
    waiting = asyncio.create_task(world.pending())
    await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
    assert not running.done(), running.result()
    (request,) = waiting.result()
    assert request.arguments == {"amount": 90}
    await getattr(world.operator, method)(request, *arguments)
    return await running


async def test_a_denial_reaches_the_model_as_text(world, framework, refund):
    read = await decided(world, await framework(refund), "reject", "Too much.")
    assert "refund was not run: operator rejected it. Too much." in read and not refund.paid


async def test_an_edit_is_followed_and_the_model_is_told(world, framework, refund):
    read = await decided(world, await framework(refund), "edit", {"amount": 40})
    assert "paid" in read and 'It ran with {"amount":40}' in read and refund.paid == [40]


async def test_a_replayed_step_does_not_run_twice_but_a_new_call_does(world, framework, refund, style):
    run = await framework(refund)
    assert "changed" not in await decided(world, run, "approve")
    if framework is langchain or "context" in style:
        assert "has been run before" in await run()
    else:  # With `key=None` it asks again.
        await decided(world, run, "reject")
    assert refund.paid == [90]
    await decided(world, await framework(refund), "approve")
    assert refund.paid == [90, 90]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("has_context", [False, True])
@pytest.mark.parametrize("settings", [{}, {"key": "job"}], ids=["no key", "key"])
async def test_without_as_tool_a_replay_still_never_runs_twice(
    start, framework, is_async, has_context, settings, caplog
):
    world, paid = await start('default_policy = "auto_approve"'), []

    def without(amount: int):
        paid.append(amount)

    def with_context(runtime: context_type(framework), amount: int):
        paid.append(amount)

    function = with_context if has_context else without
    function.__name__, function.__doc__ = "refund", "Refund."

    @functools.wraps(function)
    async def as_async(*args, **kwargs):
        function(*args, **kwargs)

    with SyncGate.connect(config=world.config) as gate:
        run = await framework(
            gate.guard(tool_of=owner(framework), **settings)(as_async if is_async else function)
        )
        for _ in range(2):
            with contextlib.suppress(Denied, TypeError):
                await run()
    recognisable = has_context or settings or framework is langchain
    assert paid == ([90] if recognisable else [])
    assert ("give guard a `key`" in caplog.text) == (not recognisable)


async def test_an_outage_reaches_the_model_as_text(world, framework, refund):
    await world.stop()
    assert "refund was not run. " in await (await framework(refund))() and not refund.paid


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_guarded_function_that_a_tool_calls_still_raises(world, framework, in_thread):
    @world.sync_gate.guard(key=None, tool_of=None)
    def pay(amount):
        return "paid"

    @world.gate.guard("pay", key=None, tool_of=None)
    async def refund(amount):
        return "paid"

    same_name = refund

    async def refund(amount: int):
        """Refund."""
        try:
            return await (asyncio.to_thread(pay, amount) if in_thread else same_name(amount))
        except Denied:
            return "caught"

    assert await decided(world, await framework(refund), "reject") == "caught"


async def test_a_helper_that_gets_the_context_in_a_thread_still_raises(world, framework):
    Context = context_type(framework)

    @world.sync_gate.guard(tool_of=None)
    def pay(runtime: Context, amount):
        return "paid"

    async def refund(runtime: Context, amount: int):
        """Refund."""
        try:
            return await asyncio.to_thread(pay, runtime, amount)
        except Denied:
            return "caught"

    assert await decided(world, await framework(refund), "reject") == "caught"


async def test_a_plain_openai_tool_under_another_name_is_not_run_twice(world):
    @world.sync_gate.guard(as_tool=True, tool_of=None)
    def pay(runtime: context_type(openai_agents), amount: int):
        return "paid"

    run = await openai_agents(pay)
    assert await decided(world, run, "approve") == "paid"
    assert "has been run before" in await run()


async def test_another_decorator_may_stand_between(world, framework, refund, style):
    @functools.wraps(refund)
    async def logged(*args, **kwargs):
        return await refund(*args, **kwargs)

    @functools.wraps(refund)
    def plainly_logged(*args, **kwargs):
        return refund(*args, **kwargs)

    run = await framework(logged if style.startswith("async") else plainly_logged)
    assert "rejected it" in await decided(world, run, "reject")


async def test_a_decorator_of_any_shape_may_stand_between(world):
    from tenacity import retry, stop_after_attempt

    @retry(stop=stop_after_attempt(1), reraise=True)
    @world.gate.guard(as_tool=True, tool_of=None)
    async def refund(amount: int):
        """Refund."""

    assert "rejected it" in await decided(world, await langchain(refund), "reject")


async def test_a_tool_raises_outside_an_agent(world, framework):
    context_type(framework)  # Which imports it.

    @world.gate.guard(as_tool=True, tool_of=None)
    async def refund(amount: int): ...

    with pytest.raises(Denied):
        await decided(world, lambda: refund(90), "reject")


async def test_a_langchain_tool_that_is_invoked_by_hand_gives_text(world):
    from langchain_core.tools import tool

    @tool
    @world.gate.guard(as_tool=True, tool_of=None)
    async def refund(amount: int):
        """Refund."""

    assert "rejected it" in await decided(world, lambda: refund.ainvoke({"amount": 90}), "reject")


async def test_langchains_injected_parameters_and_its_kinds_of_result(world):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolCallId, tool
    from langgraph.prebuilt import InjectedState
    from langgraph.types import Command

    @tool("refund", response_format="content_and_artifact")
    @world.gate.guard("refund", as_tool="content_and_artifact", tool_of=None)
    async def pair(amount: int, config: RunnableConfig, state: Annotated[dict, InjectedState]):
        """Refund."""
        return "paid", {"receipt": 1}

    @tool("refund")
    @world.gate.guard("refund", as_tool=True, tool_of=None)
    async def command(amount: int, call_id: Annotated[str, InjectedToolCallId]):
        """Refund."""
        return Command(update={"messages": [ToolMessage("paid", tool_call_id=call_id)]})

    for one in pair, command:
        assert "rejected it" in await decided(world, await langchain(one), "reject")
        assert "paid\n\nA person changed" in await decided(world, await langchain(one), "edit", {"amount": 1})
    assert len({request.session_id for request in await world.operator.history()} - {None}) == 4


def test_a_guard_above_the_frameworks_decorator_is_refused():
    from agents import function_tool
    from langchain_core.tools import tool
    from pydantic_ai import Agent

    agent = Agent()
    for register, tool_of in (tool, None), (function_tool, None), (agent.tool_plain, agent):

        def refund(amount: int):
            """Refund."""

        with pytest.raises(TypeError, match="Put it below"):
            SyncGate.connect().guard(tool_of=tool_of)(register(refund))


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("holder", ["agent", "toolset", "capability", "list", "inner toolset"])
def test_what_pydantic_ai_already_holds_cannot_be_guarded(holder, wrapped):
    from pydantic_ai import Agent, FunctionToolset
    from pydantic_ai.capabilities import Capability

    def refund(amount: int):
        """Refund."""

    @functools.wraps(refund)
    def logged(amount: int):
        return refund(amount)

    if holder == "list":
        tool_of = Agent(tools=[refund])
    elif holder == "inner toolset":
        tool_of = Agent(toolsets=[FunctionToolset([refund]).prefixed("shop")])
    else:
        tool_of = {"agent": Agent, "toolset": FunctionToolset, "capability": Capability}[holder]()
        tool_of.tool_plain(refund)

    gate, function = SyncGate.connect(), logged if wrapped else refund
    with pytest.raises(TypeError, match="Put it below"):
        gate.guard(tool_of=tool_of)(function)
    for unnamed in {}, {"as_tool": True}:
        with pytest.raises(TypeError, match="`tool_of=agent`"):
            gate.guard(**unnamed)(function)


def test_an_owner_whose_tools_cannot_be_listed_is_refused():
    with pytest.raises(TypeError, match="`tool_of` takes"):
        SyncGate.connect().guard(tool_of="agent")(lambda: None)


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples/frameworks").glob("*.py")), ids=lambda path: path.stem
)
async def test_each_example_on_a_yes_and_a_no(start, example):
    for answer, words in ("approve", "Refunded 90"), ("reject", "Too much."):
        world = await start()  # A service that knows the order's key would not ask again.
        env = {"NODGATE_URL": world.url, "NODGATE_TOKEN": world.token("agent")}
        async with process(sys.executable, example, env=env) as child:
            ending = asyncio.create_task(finish(child))
            waiting = asyncio.create_task(until(world.operator.pending, 120))  # A first import is slow.
            await asyncio.wait([ending, waiting], return_when=asyncio.FIRST_COMPLETED)
            assert not ending.done(), ending.result().err
            await getattr(world.operator, answer)(waiting.result()[0], "Too much.")
            ended = await ending
        assert ended.status == 0, ended.err
        assert words in ended.out and ("Refunded" in ended.out) == (answer == "approve")


async def test_the_claude_example_says_nothing_while_nodgate_only_watches(start):
    world = await start("enabled = false")
    env = {"NODGATE_URL": world.url, "NODGATE_TOKEN": world.token("agent")}
    async with process(
        sys.executable, ROOT / "examples/frameworks/claude_agent_sdk_hook.py", env=env
    ) as child:
        assert "own permissions decide" in (await finish(child)).out


async def test_a_replays_key_tells_nothing_of_a_password(start):
    world, refusals = await start('default_policy = "auto_approve"'), []

    @world.gate.guard(tool_of=None)
    async def log_in(user, password): ...

    async def refund(amount: int):
        """Refund."""
        for user, password in (("ann", "winter1"), ("bob", "winter1"), ("ann", "winter2")):
            try:
                await log_in(user, password)
            except NodgateError as error:
                refusals.append(error.code)

    await (await langchain(refund))()
    assert (len(await world.operator.history()), refusals) == (2, ["idempotency_conflict"])
