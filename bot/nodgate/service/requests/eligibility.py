"""Which answers a request would take from a person now, so that no interface offers one that it refuses."""

from typing import NamedTuple

from nodgate.core import votes
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.service.context import Context
from nodgate.service.outbox import routing


class Voter(NamedTuple):
    ctx: Context
    actor: Actor
    lenders: list[str]

    def _cast(self, request: Request, yes: bool) -> Request | None:
        now, listed = self.ctx.db.now(), self.ctx.settings.approvers
        try:
            return votes.cast(request, self.actor, yes, None, now, listed=listed, lenders=self.lenders)
        except NodgateError:
            return None

    def may_approve(self, request: Request) -> bool:
        """By the votes alone, whatever the channel."""
        return self._cast(request, True) is not None

    def may_reject(self, request: Request) -> bool:
        return self._cast(request, False) is not None

    def may_veto(self, request: Request) -> bool:
        voted = self._cast(request, False)
        return voted is not None and voted.status == "denied"

    def may_withdraw(self, request: Request) -> bool:
        return request.unconsumed and votes.may_withdraw(request, self.actor, self.ctx.db.now(), self.lenders)

    def has_approved(self, request: Request) -> bool:
        return any(vote.approve and vote.approver == self.actor.name for vote in request.votes)

    def may_edit(self, request: Request) -> bool:
        return self.may_veto(request) and (self.may_approve(request) or self.has_approved(request))


async def voter(ctx: Context, actor: Actor) -> Voter:
    others = ctx.settings.approvers if actor.role == "approver" else ()
    return Voter(
        ctx, actor, [name for name in others if await routing.DELEGATE.read(ctx.db, name) == actor.name]
    )
