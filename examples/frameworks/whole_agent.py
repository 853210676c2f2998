"""Every tool of an agent behind the gate, through the Agent Approval Protocol's own adapter.

Start `nodgate serve`, set NODGATE_URL and NODGATE_TOKEN (`nodgate agent add NAME` prints one), then run this.
The model is scripted.
"""

import os
from uuid import uuid4

from agentapprovalprotocol.langgraph import ApprovalMiddleware
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

# By itself the adapter gives up after nine minutes. With these limits, the policy's timeout decides.
approvals = ApprovalMiddleware(
    os.environ["NODGATE_URL"], os.environ["NODGATE_TOKEN"], timeout="24h", wait_limit=24 * 3600
)


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


call = {"name": "refund", "args": {"order": "A-17", "amount": 90}, "id": str(uuid4())}
model = Scripted(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))

# Keep it last in the list: middleware after it could change what was approved.
result = create_agent(model, [refund], middleware=[approvals]).invoke({"messages": ["Refund order A-17."]})
print("The model read:", result["messages"][-2].text)
