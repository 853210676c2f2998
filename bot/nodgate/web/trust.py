"""What runs unasked, and why: the policy, grants, levels, and the switches over all of them."""

import asyncio

from nodgate.cards import offers
from nodgate.core.autonomy import LEVELS
from nodgate.policy.review import tool_policies
from nodgate.text import jsonvalue
from nodgate.web.visit import Done, Fields, Visit


async def page(visit: Visit, query: Fields) -> str:
    tools = await asyncio.to_thread(tool_policies, visit.ctx.policy)
    return await visit.page(
        "trust.html",
        tools=sorted(tools, key=lambda row: row.tool.startswith("*")),
        grants=await visit.do("grants"),
        covers=offers.covers,
        levels=await visit.do("levels"),
        level_numbers=list(LEVELS),
    )


async def try_call(visit: Visit, form: Fields) -> Done:
    """The arguments are a JSON object, or else a shell command."""
    typed = form.get("arguments", "").strip() or "{}"
    arguments = jsonvalue.loads(typed) if typed.startswith("{") else {"command": typed}
    call = {"tool": form.get("tool", "").strip(), "arguments": arguments, "cwd": form.get("cwd")}
    tried = await visit.do("try_call", agent=form.get("agent"), **call)
    return Done(preview=visit.draw("trial.html", tried=tried))
