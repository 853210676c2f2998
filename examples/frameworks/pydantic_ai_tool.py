"""A Pydantic AI tool behind the gate. Start `nodgate serve`, then run this. The model is scripted."""

import asyncio

from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from nodgate import Gate


def scripted(messages, info):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("refund", {"order": "A-17", "amount": 90})])
    return ModelResponse([TextPart(" ".join(part.content for part in messages[-1].parts))])


gate = Gate.connect()
agent = Agent(FunctionModel(scripted), deps_type=str)


@agent.tool
@gate.guard(as_tool=True, tool_of=agent, key=lambda ctx, order, amount: f"refund {order}")
async def refund(ctx: RunContext[str], order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} {ctx.deps} on {order}."


print("The model read:", asyncio.run(agent.run("Refund order A-17.", deps="EUR")).output)
