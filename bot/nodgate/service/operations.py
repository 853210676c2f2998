"""The one way through: every operation, who may call it, what it takes and what it gives."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from nodgate.core.actor import Actor, Role
from nodgate.core.grants import Grant
from nodgate.core.history.audit import Event
from nodgate.core.identity import DocumentName, Documents, Snapshot
from nodgate.core.request import Detail, Request
from nodgate.core.track_record import Agent
from nodgate.errors import refused
from nodgate.protocol import wire
from nodgate.protocol.accounts import ApproverInfo, Credential, Named, Pairing
from nodgate.protocol.audit import Events, Export, Exported, Verified, Verify
from nodgate.protocol.identity import (
    Compare,
    EditIdentity,
    InitIdentity,
    NameSnapshot,
    Propose,
    ReadIdentity,
    Recognise,
    Restore,
    Snapshots,
)
from nodgate.protocol.panel import Excerpts, Recent, SignInLink, Statistics, Tried, TryCall
from nodgate.protocol.requests import (
    Approval,
    Ask,
    Ballot,
    Cancel,
    Consume,
    Edit,
    History,
    Notify,
    Page,
    Question,
    Reply,
    Report,
    Since,
    Wait,
    Withdraw,
)
from nodgate.protocol.retention import Prune, Pruned
from nodgate.protocol.status import ServiceStatus
from nodgate.protocol.trust import Controls, Delegate, Levels, NewGrant, Pause, SetLevel
from nodgate.service.accounts import agents, pairing, sign_in, tokens
from nodgate.service.admin import reconfigure
from nodgate.service.audit import audit_log, retention, statistics
from nodgate.service.context import Context
from nodgate.service.identity import documents
from nodgate.service.requests import edits, execution, listing, submission, voting
from nodgate.service.trust import controls, dry_run, grants, levels, loosening, new_grants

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
    "submit": Operation(AGENT, Ask, Request, submission.submit, checks_token=True),
    "question": Operation(AGENT, Question, Request, submission.question),
    "notify": Operation(AGENT, Notify, wire.Nothing, submission.notify),
    "wait": Operation(ANYONE, Wait, Request, execution.wait),
    "cancel": Operation(AGENT, Cancel, Request, execution.cancel),
    "withdraw": Operation(AGENT, Withdraw, wire.Nothing, execution.withdraw),
    "consume": Operation(AGENT, Consume, Request, execution.consume, checks_token=True),
    "report": Operation(AGENT, Report, Request, execution.report),
    "get": Operation(ANYONE, wire.Ref, Detail, listing.get),
    "pending": Operation(PERSON, Page, list[Detail], listing.pending),
    "history": Operation(PERSON, History, list[Detail], listing.history),
    "waiting": Operation(PERSON, Page, list[Request], listing.waiting),
    "browse": Operation(PERSON, History, Excerpts, listing.browse),
    "try_call": Operation(PERSON, TryCall, Tried, dry_run.try_call),
    "count": Operation(PERSON, Since, int, listing.count),
    "approve": Operation(PERSON, Approval, Request, voting.approve),
    "reject": Operation(PERSON, Ballot, Request, voting.reject),
    "answer": Operation(PERSON, Reply, Request, voting.answer),
    "edit": Operation(PERSON, Edit, Request, edits.edit),
    "delegate": Operation(APPROVER, Delegate, wire.Nothing, voting.delegate),
    "grant": Operation(PERSON, NewGrant, Grant, new_grants.give),
    "grants": Operation(PERSON, wire.Nothing, list[Grant], grants.live),
    "revoke": Operation(PERSON, wire.Ref, Grant, loosening.guarded("revoke")),
    "levels": Operation(PERSON, wire.Nothing, Levels, levels.levels),
    "set_level": Operation(PERSON, SetLevel, wire.Nothing, loosening.guarded("set_level")),
    "pause": Operation(PERSON, Pause, Controls, controls.pause),
    "stop": Operation(PERSON, wire.Nothing, Controls, controls.stop),
    "resume": Operation(PERSON, wire.Nothing, Controls, loosening.guarded("resume")),
    "status": Operation(PERSON, wire.Nothing, ServiceStatus, controls.status),
    "events": Operation(PERSON, Events, list[Event], audit_log.events),
    "story": Operation(PERSON, wire.Ref, list[Event], audit_log.story),
    "verify": Operation(PERSON, Verify, Verified, audit_log.verify),
    "approvers": Operation(PERSON, wire.Nothing, list[ApproverInfo], tokens.approvers),
    "approver_token": Operation(OPERATOR, Named, Credential, tokens.approver_token),
    "agents": Operation(PERSON, wire.Nothing, list[Agent], agents.everyone),
    "add_agent": Operation(OPERATOR, Named, Credential, agents.add),
    "remove_agent": Operation(OPERATOR, Named, Agent, agents.remove),
    "begin_pairing": Operation(OPERATOR, wire.Nothing, Pairing, pairing.begin),
    "pairing": Operation(OPERATOR, wire.Ref, Pairing, pairing.read),
    "end_pairing": Operation(OPERATOR, wire.Ref, wire.Nothing, pairing.end),
    "reload": Operation(OPERATOR, wire.Nothing, list[str], reconfigure.reload),
    "export": Operation(PERSON, Export, list[Exported], audit_log.export),
    "prune": Operation(OPERATOR, Prune, Pruned, retention.prune),
    "sign_in_link": Operation(PERSON, wire.Nothing, SignInLink, sign_in.new_link),
    "statistics": Operation(PERSON, Recent, Statistics, statistics.recent),
    "identity": Operation(ANYONE, ReadIdentity, Documents, documents.read),
    "recognise_identity": Operation(ANYONE, Recognise, list[DocumentName], documents.recognise),
    "propose": Operation(AGENT, Propose, Request, documents.propose),
    "init_identity": Operation(PERSON, InitIdentity, Snapshot, loosening.init_identity),
    "edit_identity": Operation(PERSON, EditIdentity, Snapshot, loosening.guarded("edit_identity")),
    "snapshots": Operation(PERSON, Snapshots, list[Snapshot], documents.history),
    "compare_snapshots": Operation(PERSON, Compare, dict[DocumentName, str], documents.compare),
    "name_snapshot": Operation(PERSON, NameSnapshot, Snapshot, documents.name_snapshot),
    "restore_snapshot": Operation(PERSON, Restore, Snapshot, loosening.guarded("restore_snapshot")),
}


async def admit(ctx: Context, actor: Actor, roles: tuple[Role, ...]) -> None:
    """An interface may call this early, to refuse before it reads a body."""
    if actor.role not in roles:
        await tokens.require_valid(ctx, actor)
        raise refused(
            "forbidden.role",
            "This takes the token of an {roles}, not of an {role}.",
            roles=roles,
            role=actor.role,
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


async def call(ctx: Context, actor: Actor, operation: str, fields: Mapping[str, object]) -> Any:
    """For an interface that holds the fields as plain values."""
    return await perform(ctx, actor, operation, wire.parse(OPERATIONS[operation].takes, fields))
