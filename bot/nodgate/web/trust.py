"""What runs unasked, and why: the policy, grants, levels, and the switches over all of them."""

import asyncio

from nodgate.cards import arguments, change, offers
from nodgate.core.autonomy import LEVELS
from nodgate.core.grants import Grant
from nodgate.policy.review import tool_policies
from nodgate.web.visit import Done, Fields, Visit


async def _origin(visit: Visit, grant: Grant) -> str:
    await asyncio.sleep(0)  # Reading one request never waits, so many grants would hold up other calls.
    return arguments.brief(await visit.do("get", id=grant.request_id), 200)[0]


async def page(visit: Visit, query: Fields) -> str:
    tools = await asyncio.to_thread(tool_policies, visit.ctx.policy)
    grants: list[Grant] = await visit.do("grants")
    return await visit.page(
        "trust.html",
        tools=sorted(tools, key=lambda row: row.tool.startswith("*")),
        grants=[(grant, await _origin(visit, grant)) for grant in grants],
        sessions=sorted({grant.session_id for grant in grants if grant.session_id}),
        covers=offers.covers,
        levels=await visit.do("levels"),
        level_numbers=list(LEVELS),
    )


async def try_call(visit: Visit, form: Fields) -> Done:
    typed = change.Boxes(form.get("command", "").strip() or None, form.get("arguments", ""))
    names = {name: form.get(name, "").strip() or None for name in ("tool", "cwd", "project", "session_id")}
    tried = await visit.do("try_call", agent=form.get("agent"), arguments=change.arguments_in(typed), **names)
    return Done(preview=visit.draw("trial.html", tried=tried))
