"""A LangChain tool behind the gate. Start `nodgate serve`, then run this. The model is scripted."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from nodgate import SyncGate

gate = SyncGate.connect()


@tool
@gate.guard(as_tool=True, key=lambda order, amount: f"refund {order}")
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


call = {"name": "refund", "args": {"order": "A-17", "amount": 90}, "id": str(uuid4())}
model = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))

result = create_agent(model, [refund]).invoke({"messages": ["Refund order A-17."]})
print("The model read:", result["messages"][-2].text)
