"""An OpenAI Agents tool behind the gate. Start `nodgate serve`, then run this. The model is scripted."""

import asyncio
from uuid import uuid4

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext

from nodgate import Gate

gate = Gate.connect()


@function_tool
@gate.guard(as_tool=True, key=lambda ctx, order, amount: f"refund {order}")
async def refund(ctx: ToolContext, order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


set_tracing_disabled(True)
call = function_call("refund", {"order": "A-17", "amount": 90}, call_id=str(uuid4()))
model = ScriptedModel([[call], [assistant_message("Done.")]])

result = asyncio.run(Runner.run(Agent("support", model=model, tools=[refund]), "Refund order A-17."))
print("The model read:", result.new_items[-2].output)
