"""A LangGraph run pauses at a refund, and a webhook wakes it once a person has decided.

pip install "agentapprovalprotocol[langgraph]", and set server.webhook_origins = ["http://127.0.0.1:8788"].
NODGATE_URL=… NODGATE_TOKEN=OPERATORS_TOKEN python langgraph_webhook.py MODEL
"""

import asyncio
import os
import sys

from agentapprovalprotocol import Receiver
from agentapprovalprotocol.langgraph import ApprovalMiddleware, resumer
from aiohttp import web
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver


def refund(order: str, amount: int) -> str:
    """Refund an amount on an order."""
    return f"Refunded {amount} for {order}."


async def listen(receiver: Receiver, port: int) -> web.AppRunner:
    async def receive(request: web.Request) -> web.Response:
        status, body = await receiver.handle(request.headers, await request.read())
        return web.Response(status=status, body=body)

    app = web.Application()
    app.router.add_post("/approvals", receive)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    return runner


async def main(model, url: str, operator_token: str, port: int = 8788) -> None:
    receiver, finished = Receiver(resumers={}), asyncio.Event()
    runner = await listen(receiver, port)
    try:
        # A real worker does this once, and keeps the token, the secret and the two IDs.
        instance = await receiver.provision(
            provider_url=url, provisioner_token=operator_token, url=f"http://127.0.0.1:{port}/approvals"
        )
        approvals = ApprovalMiddleware(url, instance.token, mode="async", timeout="24h")
        # With a checkpointer on disk, the process may exit while the run is paused.
        agent = create_agent(model, [refund], middleware=[approvals], checkpointer=InMemorySaver())
        thread, resume = {"configurable": {"thread_id": "ticket-7"}}, resumer(agent)

        async def wake(handle, request) -> None:
            await resume(handle, request)
            if not (await agent.aget_state(thread)).interrupts:
                finished.set()

        receiver.resumers["langgraph"] = wake
        state = await agent.ainvoke({"messages": [("user", "Refund 900 on order A-1001.")]}, thread)
        if paused := state.get("__interrupt__"):
            print("Paused until someone decides.", flush=True)
            for each in paused:  # In case the answer came before the pause was saved.
                if (await receiver.client.get(each.value["aap_request_id"])).status != "pending":
                    await receiver.wake(each.value["aap_request_id"])
            await finished.wait()
        for message in (await agent.aget_state(thread)).values["messages"][1:]:
            if message.text:
                print(message.text)
    finally:
        await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], os.environ["NODGATE_URL"], os.environ["NODGATE_TOKEN"]))
