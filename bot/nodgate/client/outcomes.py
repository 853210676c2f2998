"""Notes for the model and reports to the service, shared by `guard` and the MCP relay."""

import logging

from nodgate.client.decision import Decision
from nodgate.core.request_fields import Outcome, Rollback
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue

log = logging.getLogger(__name__)


def not_run(tool: str, why: object) -> str:
    return f"{tool} was not run. {why}"


def edit_note(decision: Decision) -> str | None:
    """A model that is not told of a change sees a result that it did not ask for, and tries again."""
    if not decision.request.replaces:
        return None
    return (
        f"A person changed this call before approving it. It ran with {jsonvalue.dumps(decision.arguments)}. "
        "That was intended: do not repeat it with your own arguments."
    )


async def report(
    decision: Decision, outcome: Outcome, note: str | None = None, rollback: Rollback | None = None
) -> None:
    """The call has run, so its result must not be lost to a failure here."""
    try:
        await decision.report(
            outcome, note and note[:2000].encode(errors="replace").decode(), rollback=rollback
        )
    except NodgateError as error:
        log.warning("The outcome of request %s was not recorded: %s", decision.request_id, error)
