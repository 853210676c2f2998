"""The table of operations that every interface calls, and who may call each."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from nodgate.core.actor import Actor, Role
from nodgate.errors import refused
from nodgate.protocol import wire
from nodgate.service.accounts import agents, approvers, auditors, enrolment, pairing, sign_in, tokens
from nodgate.service.admin import reconfigure
from nodgate.service.audit import audit_log, redaction, request_rows, retention, statistics, verification
from nodgate.service.context import Context, signature
from nodgate.service.identity import documents, proposal_edits
from nodgate.service.requests import edits, execution, listing, submission, voting
from nodgate.service.sessions import presence, registry
from nodgate.service.trust import controls, delegation, dry_run, grants, levels, loosening, new_grants

AGENT: tuple[Role, ...] = ("agent", "operator")
PERSON: tuple[Role, ...] = ("approver", "operator")
APPROVER: tuple[Role, ...] = ("approver",)
OPERATOR: tuple[Role, ...] = ("operator",)
PARTICIPANT: tuple[Role, ...] = ("agent", "approver", "operator")
READER: tuple[Role, ...] = (*PERSON, "auditor")
ANYONE: tuple[Role, ...] = (*PARTICIPANT, "auditor")


class Operation:
    """A plain function is a write, `(tx, ctx, actor, input)`. A coroutine is `(ctx, actor, input)`.

    `checks_token` is for a coroutine that reveals nothing before its own write, which checks the token.
    A client may repeat an `idempotent` one after a lost reply.
    """

    def __init__(
        self,
        roles: tuple[Role, ...],
        function: Callable[..., Any],
        *,
        checks_token: bool = False,
        idempotent: bool = False,
    ) -> None:
        self.roles, self.function = roles, function
        self.checks_token, self.idempotent = checks_token, idempotent
        self.is_write = not inspect.iscoroutinefunction(function)
        self.takes, self.gives = signature(function)


OPERATIONS = {
    "submit": Operation(AGENT, submission.submit, checks_token=True),
    "question": Operation(AGENT, submission.question),
    "notify": Operation(AGENT, submission.notify),
    "wait": Operation(ANYONE, execution.wait, idempotent=True),
    "cancel": Operation(AGENT, execution.cancel, idempotent=True),
    "withdraw": Operation(AGENT, execution.withdraw, idempotent=True),
    "consume": Operation(AGENT, execution.consume, checks_token=True),
    "report": Operation(AGENT, execution.report, idempotent=True),
    "get": Operation(ANYONE, listing.get, idempotent=True),
    "pending": Operation(READER, listing.pending, idempotent=True),
    "history": Operation(READER, listing.history, idempotent=True),
    "waiting": Operation(READER, listing.waiting, idempotent=True),
    "browse": Operation(READER, listing.browse, idempotent=True),
    "try_call": Operation(PERSON, dry_run.try_call),
    "count": Operation(READER, listing.count, idempotent=True),
    "approve": Operation(PERSON, voting.approve),
    "reject": Operation(PERSON, voting.reject),
    "answer": Operation(PERSON, voting.answer),
    "edit": Operation(PERSON, edits.edit),
    "delegate": Operation(APPROVER, delegation.delegate),
    "grant": Operation(PERSON, new_grants.give),
    "grants": Operation(READER, grants.live, idempotent=True),
    "revoke": Operation(PERSON, loosening.guarded("revoke")),
    "levels": Operation(READER, levels.levels, idempotent=True),
    "set_level": Operation(PERSON, loosening.guarded("set_level")),
    "pause": Operation(PERSON, controls.pause),
    "stop": Operation(PERSON, controls.stop),
    "resume": Operation(PERSON, loosening.guarded("resume")),
    "away": Operation(PERSON, presence.away),
    "back": Operation(PERSON, presence.back),
    "sessions": Operation(READER, registry.live, idempotent=True),
    "status": Operation(READER, controls.status, idempotent=True),
    "events": Operation(READER, audit_log.events, idempotent=True),
    "story": Operation(READER, audit_log.story, idempotent=True),
    "verify": Operation(READER, verification.verify, idempotent=True),
    "approvers": Operation(READER, approvers.everyone, idempotent=True),
    "approver_token": Operation(OPERATOR, approvers.token),
    "invite_approver": Operation(OPERATOR, approvers.invite),
    "authenticator": Operation(APPROVER, enrolment.own, idempotent=True),
    "begin_enrolment": Operation(PERSON, enrolment.begin),
    "confirm_enrolment": Operation(PERSON, enrolment.confirm),
    "auditors": Operation(READER, auditors.everyone, idempotent=True),
    "auditor_token": Operation(OPERATOR, auditors.token),
    "invite_auditor": Operation(OPERATOR, auditors.invite),
    "remove_auditor": Operation(OPERATOR, auditors.remove),
    "agents": Operation(READER, agents.everyone, idempotent=True),
    "add_agent": Operation(OPERATOR, loosening.add_agent),
    "remove_agent": Operation(OPERATOR, loosening.guarded("remove_agent")),
    "begin_pairing": Operation(OPERATOR, pairing.begin),
    "pairing": Operation(OPERATOR, pairing.read),
    "end_pairing": Operation(OPERATOR, pairing.end),
    "reload": Operation(OPERATOR, reconfigure.reload),
    "export": Operation(READER, audit_log.export, idempotent=True),
    "export_requests": Operation(READER, request_rows.export, idempotent=True),
    "prune": Operation(OPERATOR, retention.prune, idempotent=True),
    "sign_in_link": Operation(READER, sign_in.new_link),
    "statistics": Operation(READER, statistics.recent),
    "identity": Operation(PARTICIPANT, documents.read),
    "recognise_identity": Operation(PARTICIPANT, documents.recognise),
    "propose": Operation(AGENT, documents.propose),
    "edit_proposal": Operation(PERSON, proposal_edits.edit),
    "init_identity": Operation(PERSON, loosening.init_identity),
    "edit_identity": Operation(PERSON, loosening.guarded("edit_identity")),
    "snapshots": Operation(PERSON, documents.history),
    "compare_snapshots": Operation(PERSON, documents.compare),
    "name_snapshot": Operation(PERSON, documents.name_snapshot),
    "restore_snapshot": Operation(PERSON, loosening.guarded("restore_snapshot")),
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
    result = await operation.function(ctx, actor, given)
    return await asyncio.to_thread(redaction.of, result) if actor.role == "auditor" else result


async def call(ctx: Context, actor: Actor, operation: str, fields: Mapping[str, object]) -> Any:
    """For an interface that holds the fields as plain values."""
    return await perform(ctx, actor, operation, wire.parse(OPERATIONS[operation].takes, fields))
