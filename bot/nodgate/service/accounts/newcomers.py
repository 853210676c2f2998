"""Asking under another name is a way around one's own restrictions, so it takes a channel that may approve.

A card cannot hand over a token. Approving it leaves a permit, which the repeated command uses up.
"""

import re

from nodgate.config.settings import Approval
from nodgate.core.actor import OPERATOR, Actor
from nodgate.protocol.accounts import Named
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.trust import controls, grants
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

PERMIT_LIFE = 3600_000

_PERMIT = Record("agent_permit", bool)


def is_restricted(tx: Tx, ctx: Context, agent_id: str) -> bool:
    """By a standing denial, or a level below the default."""
    default = controls.default_level(tx, ctx)
    return grants.has_any(tx, agent_id, denies=True) or (agents.load(tx, agent_id).level or default) < default


def _tells_agents_apart(approval: Approval) -> bool:
    tests_name = any(re.search(r"\bagent\b", rule.when or "") for rule in approval.rules)
    entries = (*approval.rules, *approval.tools.values(), *approval.patterns.values())
    return tests_name or any(entry.budget and "agent" in entry.budget.per for entry in entries)


def could_escape(tx: Tx, ctx: Context) -> bool:
    """Whether a new name could do unasked what some agent cannot."""
    by_policy = _tells_agents_apart(ctx.settings.approval)
    return by_policy or any(is_restricted(tx, ctx, agent_id) for agent_id in agents.active_ids(tx))


def must_ask(tx: Tx, ctx: Context, agent_id: str) -> bool:
    """The operator's token submits under a name of its own, which no card has permitted."""
    is_unlisted = agent_id == OPERATOR.name and not ctx.may_approve(OPERATOR)
    return is_unlisted and could_escape(tx, ctx)


def permit(tx: Tx, ctx: Context, actor: Actor, new: Named) -> None:
    _PERMIT.put(tx, new.name, value=True, expires_at=tx.now + PERMIT_LIFE)


def use_permit(tx: Tx, name: str) -> bool:
    return bool(_PERMIT.take(tx, name))
