"""The manual's Python runs against a real service, where someone approves in Telegram."""

import sys
import textwrap
from typing import NamedTuple

import pytest

from docs import pages
from support.processes import run

RUN_ELSEWHERE = {"docs/guides/audit.md#check-an-export-without-nodgate"}
IN_A_GATE = "from nodgate import Gate\ngate = Gate.connect()"
SCRIPTED_MODEL = """
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self

call = {"name": "refund", "args": {"order": "A-17", "amount": 90}, "id": "1"}
model = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
"""
A_TOOL = 'def refund(order: str, amount: int):\n    "Refund."\n    return "Refunded"\ntools = [refund]'
ASK_THE_AGENT = 'print((await agent.ainvoke({"messages": ["Go."]}))["messages"][-2].text)'


class Use(NamedTuple):
    """The code around a snippet, what it then prints, and the stage of the newest request."""

    prints: str
    stage: str
    before: str = ""
    after: str = ""


USES = {
    "README.md#put-an-agent-behind-it": Use("Refunded 900 for A-1001.\n", "succeeded"),
    "docs/guides/python.md#ask": Use("Running make deploy\n", "succeeded"),
    "docs/guides/python.md#decide": Use(
        "{code} waits medium\nrefused person\n", "pending", after="await review()"
    ),
    "docs/guides/guard.md#guarding-a-function": Use("", "succeeded", after="await handle_return()"),
    "docs/guides/guard.md#rollback": Use("", "succeeded", IN_A_GATE, 'await deploy("2.1")'),
    "docs/guides/identity.md#the-agent-proposes": Use(
        "True approved\n", "approved", IN_A_GATE, 'print("Lisbon" in prompt, ended.status)'
    ),
    "docs/guides/frameworks.md#one-tool": Use(
        "Refunded 90 on A-17.\n",
        "succeeded",
        SCRIPTED_MODEL,
        f"from langchain.agents import create_agent\nagent = create_agent(model, [refund])\n{ASK_THE_AGENT}",
    ),
    "docs/guides/frameworks.md#a-whole-agent": Use(
        "Refunded\n", "succeeded", SCRIPTED_MODEL + A_TOOL, ASK_THE_AGENT
    ),
}


def program(snippet, use):
    text = "\n".join((use.before, snippet.text, use.after))
    if not use.after:
        return text
    closing = "\nawait gate.close()" if "Gate.connect" in text else ""
    return (
        f"import asyncio\nasync def main():\n{textwrap.indent(text + closing, '    ')}\nasyncio.run(main())"
    )


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "snippet",
    [
        pytest.param(s, id=s.place, marks=[pytest.mark.frameworks] * (s.page == "docs/guides/frameworks.md"))
        for s in pages.blocks("python")
        if s.place not in RUN_ELSEWHERE
    ],
)
async def test_a_snippet_runs(snippet, world, approving, home):
    assert snippet.place in USES, "Say in USES what this snippet does."
    use, environment = USES[snippet.place], {}
    if "os.environ" in snippet.text:
        environment = {"NODGATE_URL": world.url, "NODGATE_TOKEN": world.token("agent")}
    approving |= {"refused", "waits"}
    await world.operator.identity("default").init()
    await world.operator.reject(await world.gate.submit("refused"))
    waiting = await world.gate.submit("waits")
    (home / "snippet.py").write_text(program(snippet, use), "utf-8")

    done = await run(sys.executable, "snippet.py", env=environment)

    assert (done.status, done.err, done.out) == (0, "", use.prints.format(code=waiting.code))
    assert (await world.operator.history(1))[0].stage == use.stage
