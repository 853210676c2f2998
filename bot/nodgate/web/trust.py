"""What runs unasked, and why: the policy, grants, levels, and the switches over all of them."""

import asyncio

from nodgate.core import jsonvalue, wire
from nodgate.core.autonomy import LEVELS
from nodgate.core.wire_panel import TryCall
from nodgate.desk import trial
from nodgate.policy.review import tool_policies
from nodgate.web.visit import Done, Fields, Visit


async def page(visit: Visit, query: Fields) -> str:
    tools = await asyncio.to_thread(tool_policies, visit.ctx.policy)
    return await visit.page(
        "trust.html",
        tools=sorted(tools, key=lambda row: row.tool.startswith("*")),
        grants=await visit.do("grants"),
        levels=await visit.do("levels"),
        level_numbers=list(LEVELS),
    )


async def try_call(visit: Visit, form: Fields) -> Done:
    """The arguments are a JSON object, or else a shell command."""
    typed = form.get("arguments", "").strip() or "{}"
    arguments = jsonvalue.loads(typed) if typed.startswith("{") else {"command": typed}
    fields = {"tool": form.get("tool", "").strip(), "arguments": arguments, "cwd": form.get("cwd")}
    tried = await trial.try_call(
        visit.ctx, visit.actor, wire.parse(TryCall, fields | {"agent": form.get("agent")})
    )
    return Done(preview=visit.draw("trial.html", tried=tried))
