"""The one way through: every operation, who may call it, what it takes and what it gives."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from nodgate.core import wire, wire_audit, wire_identity, wire_panel, wire_retention
from nodgate.core.actor import Actor, Role
from nodgate.core.audit import Event
from nodgate.core.errors import NodgateError
from nodgate.core.grants import Grant
from nodgate.core.identity import Documents, Snapshot
from nodgate.core.request import Detail, Request
from nodgate.core.track_record import Agent
from nodgate.desk import (
    agents,
    asking,
    audit,
    controls,
    edits,
    granting,
    grants,
    identity,
    levels,
    listing,
    loosening,
    pairing,
    reconfigure,
    retention,
    sign_in,
    spending,
    statistics,
    tokens,
    trial,
    voting,
)
from nodgate.desk.context import Context

AGENT: tuple[Role, ...] = ("agent", "operator")
PERSON: tuple[Role, ...] = ("approver", "operator")
APPROVER: tuple[Role, ...] = ("approver",)
OPERATOR: tuple[Role, ...] = ("operator",)
ANYONE: tuple[Role, ...] = ("agent", "approver", "operator")


@dataclass
class Operation:
    """A plain function is a write, `(tx, ctx, actor, input)`. A coroutine is `(ctx, actor, input)`."""

    roles: tuple[Role, ...]
    takes: type[wire.Input]
    gives: Any
    function: Callable[..., Any]
    checks_token: bool = False
    """Set on a coroutine that tells nothing before its own write, where the token is checked anyway."""
    is_write: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_write = not inspect.iscoroutinefunction(self.function)


OPERATIONS = {
    "submit": Operation(AGENT, wire.Ask, Request, asking.submit, checks_token=True),
    "question": Operation(AGENT, wire.Question, Request, asking.question),
    "notify": Operation(AGENT, wire.Notify, wire.Nothing, asking.notify),
    "wait": Operation(ANYONE, wire.Wait, Request, spending.wait),
    "cancel": Operation(AGENT, wire.Cancel, Request, spending.cancel),
    "withdraw": Operation(AGENT, wire.Withdraw, wire.Nothing, spending.withdraw),
    "consume": Operation(AGENT, wire.Consume, Request, spending.consume, checks_token=True),
    "report": Operation(AGENT, wire.Report, Request, spending.report),
    "get": Operation(ANYONE, wire.Ref, Detail, listing.get),
    "pending": Operation(PERSON, wire.Page, list[Detail], listing.pending),
    "history": Operation(PERSON, wire.History, list[Detail], listing.history),
    "waiting": Operation(PERSON, wire.Page, list[Request], listing.waiting),
    "browse": Operation(PERSON, wire.History, wire_panel.Excerpts, listing.browse),
    "try_call": Operation(PERSON, wire_panel.TryCall, wire_panel.Tried, trial.try_call),
    "count": Operation(PERSON, wire.Since, int, listing.count),
    "approve": Operation(PERSON, wire.Approval, Request, voting.approve),
    "reject": Operation(PERSON, wire.Ballot, Request, voting.reject),
    "answer": Operation(PERSON, wire.Reply, Request, voting.answer),
    "edit": Operation(PERSON, wire.Edit, Request, edits.edit),
    "delegate": Operation(APPROVER, wire.Delegate, wire.Nothing, voting.delegate),
    "grant": Operation(PERSON, wire.NewGrant, Grant, granting.give),
    "grants": Operation(PERSON, wire.Nothing, list[Grant], grants.live),
    "revoke": Operation(PERSON, wire.Ref, Grant, loosening.guarded("revoke")),
    "levels": Operation(PERSON, wire.Nothing, wire.Levels, levels.levels),
    "set_level": Operation(PERSON, wire.SetLevel, wire.Nothing, loosening.guarded("set_level")),
    "pause": Operation(PERSON, wire.Pause, wire.Controls, controls.pause),
    "stop": Operation(PERSON, wire.Nothing, wire.Controls, controls.stop),
    "resume": Operation(PERSON, wire.Nothing, wire.Controls, loosening.guarded("resume")),
    "status": Operation(PERSON, wire.Nothing, wire.ServiceStatus, controls.status),
    "events": Operation(PERSON, wire.Events, list[Event], audit.events),
    "story": Operation(PERSON, wire.Ref, list[Event], audit.story),
    "verify": Operation(PERSON, wire.Verify, wire.Verified, audit.verify),
    "approvers": Operation(PERSON, wire.Nothing, list[wire.ApproverInfo], tokens.approvers),
    "approver_token": Operation(OPERATOR, wire.Named, wire.Credential, tokens.approver_token),
    "agents": Operation(PERSON, wire.Nothing, list[Agent], agents.everyone),
    "add_agent": Operation(OPERATOR, wire.Named, wire.Credential, agents.add),
    "remove_agent": Operation(OPERATOR, wire.Named, Agent, agents.remove),
    "begin_pairing": Operation(OPERATOR, wire.Nothing, wire.Pairing, pairing.begin),
    "pairing": Operation(OPERATOR, wire.Ref, wire.Pairing, pairing.look),
    "end_pairing": Operation(OPERATOR, wire.Ref, wire.Nothing, pairing.end),
    "reload": Operation(OPERATOR, wire.Nothing, list[str], reconfigure.reload),
    "export": Operation(PERSON, wire_audit.Export, list[wire_audit.Exported], audit.export),
    "prune": Operation(OPERATOR, wire_retention.Prune, wire_retention.Pruned, retention.prune),
    "sign_in_link": Operation(PERSON, wire.Nothing, wire_panel.SignInLink, sign_in.new_link),
    "statistics": Operation(PERSON, wire_panel.Recent, wire_panel.Statistics, statistics.recent),
    "identity": Operation(ANYONE, wire_identity.ReadIdentity, Documents, identity.read),
    "recognise_identity": Operation(
        ANYONE, wire_identity.Recognise, list[wire.DocumentName], identity.recognise
    ),
    "propose": Operation(AGENT, wire_identity.Propose, Request, identity.propose),
    "init_identity": Operation(PERSON, wire_identity.InitIdentity, Snapshot, loosening.init_identity),
    "edit_identity": Operation(
        PERSON, wire_identity.EditIdentity, Snapshot, loosening.guarded("edit_identity")
    ),
    "snapshots": Operation(PERSON, wire_identity.Snapshots, list[Snapshot], identity.history),
    "compare_snapshots": Operation(
        PERSON, wire_identity.Compare, dict[wire.DocumentName, str], identity.compare
    ),
    "name_snapshot": Operation(PERSON, wire_identity.NameSnapshot, Snapshot, identity.name_snapshot),
    "restore_snapshot": Operation(
        PERSON, wire_identity.Restore, Snapshot, loosening.guarded("restore_snapshot")
    ),
}


async def admit(ctx: Context, actor: Actor, roles: tuple[Role, ...]) -> None:
    """A door may call this early, to refuse before it reads a body."""
    if actor.role not in roles:
        await tokens.require_valid(ctx, actor)
        raise NodgateError(
            "forbidden", f"This takes the token of an {' or '.join(roles)}, not of an {actor.role}."
        )


async def perform(ctx: Context, actor: Actor, name: str, given: wire.Input) -> Any:
    """`given` has been through `wire.parse`, or was made by us."""
    operation = OPERATIONS[name]
    await admit(ctx, actor, operation.roles)
    if operation.is_write:
        return await ctx.write(operation.function, actor, given)
    if not operation.checks_token:
        await tokens.require_valid(ctx, actor)
    return await operation.function(ctx, actor, given)
