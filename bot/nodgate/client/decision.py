"""What an agent gets back."""

from dataclasses import dataclass, field
from typing import Any

from nodgate.client.transport import Transport
from nodgate.core.request import Request, refusal
from nodgate.core.request_fields import Outcome, Rollback, Status
from nodgate.errors import NodgateError
from nodgate.protocol.wire import given


@dataclass(frozen=True, slots=True)
class BaseDecision:
    """True only if the call is approved, and this caller has consumed the approval."""

    status: Status
    """For this caller: an approval that another run has consumed is `denied`, one that lapsed `expired`."""
    cause: str | None
    arguments: dict[str, Any] = field(repr=False)
    """What to run. They differ from those sent only with `accept_edits`."""
    request: Request = field(repr=False)

    def __bool__(self) -> bool:
        return self.status == "approved"

    @property
    def request_id(self) -> str:
        return self.request.id

    @property
    def code(self) -> str | None:
        return self.request.code

    @property
    def approver(self) -> str | None:
        return self.request.approver

    @property
    def note(self) -> str | None:
        return self.request.note

    @property
    def message(self) -> str:
        """One sentence for a log or a model."""
        return f"{self.request.tool} is approved." if self else refusal(self.request, self.cause)


@dataclass(frozen=True, slots=True)
class Decision(BaseDecision):
    _transport: Transport = field(repr=False)

    async def report(
        self, outcome: Outcome, note: str | None = None, *, rollback: Rollback | None = None
    ) -> None:
        """Report how the call ended: "succeeded", "failed", or "finished" if nobody can tell which."""
        if not self:
            raise NodgateError("not_consumed", "Only a call that was allowed to run has an outcome.")
        fields = given(id=self.request.id, outcome=outcome, note=note, rollback=rollback)
        await self._transport.call("report", Request, fields)


@dataclass(frozen=True, slots=True)
class Answer:
    """True if someone answered. An answer is never an approval."""

    text: str | None
    approver: str | None
    status: str
    """`answered`, `denied`, `expired` or `cancelled`."""
    request: Request = field(repr=False)

    def __bool__(self) -> bool:
        return self.text is not None


class Denied(Exception):
    """A guarded function was not run."""

    def __init__(self, decision: BaseDecision, message: str | None = None) -> None:
        super().__init__(message or decision.message)
        self.decision = decision
