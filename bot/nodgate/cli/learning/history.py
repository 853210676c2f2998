"""Past calls, and a policy to judge them by."""

import asyncio
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from nodgate.cli.progress import progress
from nodgate.cli.span import span_of
from nodgate.client.approver import Approver, span
from nodgate.core.request import Detail

if TYPE_CHECKING:
    from nodgate.config.settings import Settings
    from nodgate.policy.learning.backtest import Backtest

_PAGE = 250


async def calls(approver: Approver, label: str, since: str | None, asked: bool) -> AsyncIterator[Detail]:
    filters = span(**span_of(since, None)) | {"asked": asked}
    total, done = await approver.call("count", int, **filters), 0

    def fetch(after: str | None) -> asyncio.Task[list[Detail]]:
        return asyncio.create_task(
            approver.call("history", list[Detail], limit=_PAGE, after=after, **filters)
        )

    with progress(label) as advance:
        coming = fetch(None)
        while page := await coming:
            coming = fetch(page[-1].id)
            await asyncio.sleep(0)  # The service reads the next page while this one is judged.
            for request in page:
                # A masked call supports no rule, but its rejection still speaks against one.
                usable = not request.pruned and not (request.masked and request.status == "approved")
                if request.kind == "call" and usable:
                    yield request
            advance(done := done + len(page), total)


async def backtest_of(approver: Approver, settings: "Settings") -> "Backtest":
    from nodgate.policy.learning.backtest import Backtest

    levels, approval = await approver.levels(), settings.approval
    own = {agent.id: agent.level for agent in levels.agents if agent.level}
    default = levels.default if approval.level == levels.configured else approval.level
    return Backtest(settings.policy(), default, own, watching=not approval.enabled)
