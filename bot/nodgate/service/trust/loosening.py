"""What loosens the gate takes a channel that may approve. Asked for on any other, it becomes a card."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.identity import FILE_NAMES, DocumentName, Snapshot
from nodgate.core.request import Request
from nodgate.errors import NodgateError, refused
from nodgate.protocol import wire
from nodgate.protocol.accounts import Credential, Named
from nodgate.protocol.identity import InitIdentity, Restore
from nodgate.protocol.trust import Resume, SetLevel
from nodgate.service.accounts import agents, handovers, newcomers
from nodgate.service.context import Context, signature
from nodgate.service.identity import documents, snapshots
from nodgate.service.requests import ledger
from nodgate.service.trust import control_cards, controls, grants, levels
from nodgate.store.transaction import Tx

Change = dict[str, Any]
"""What an operation would loosen as things stand, for its card."""


def _resume(tx: Tx, ctx: Context, which: Resume) -> Change | None:
    controls.require_same_hold(tx, which)
    held = controls.load(tx)
    if not held.stopped and not held.is_paused(tx.now):
        return None
    return {
        "kind": "stop" if held.stopped else "pause",
        "held": [held.paused, held.paused_until, held.resumes],
    }


def _set_level(tx: Tx, ctx: Context, wanted: SetLevel) -> Change | None:
    level, default = levels.number_of(wanted), controls.default_level(tx, ctx)
    if wanted.agent is None:
        level = level or default
        return {"kind": "default_level", "old_level": default, "level": level} if level > default else None
    agent = agents.named(tx, wanted.agent)
    old = levels.record_of(tx, ctx, agent).level
    change = {"kind": "level", "agent": agent.name, "old_level": old, "level": level or default}
    if level is None:  # Whatever the default is now, the agent would rise with it.
        return change | {"kind": "follow_default"} if agent.level else None
    return change if level > old else None


def _revoke(tx: Tx, ctx: Context, which: wire.Ref) -> Change | None:
    if (grant := grants.find(tx, which.id)).scope != "deny":
        return None
    return {"kind": "denial", "agent": grant.agent, "call": ledger.masked_line(tx, grant.request_id)}


def _remove_agent(tx: Tx, ctx: Context, which: Named) -> Change | None:
    """Added again under the same name, it would be rid of its denials and its lower level."""
    agent = agents.named(tx, which.name) if which.name != OPERATOR.name else None
    if agent and newcomers.is_restricted(tx, ctx, agent.id):
        return {"kind": "removal", "agent": agent.name}
    return None


def _new_name(tx: Tx, ctx: Context, new: Named) -> Change | None:
    return {"kind": "new_name", "agent": new.name} if newcomers.could_escape(tx, ctx) else None


def _new_documents(tx: Tx, agent_name: str, texts: Mapping[DocumentName, str]) -> Change | None:
    agent = agents.named(tx, agent_name)
    old = snapshots.texts(tx, agent.id)
    diffs = [
        [FILE_NAMES[name], documents.diff(old[name], new)] for name, new in texts.items() if new != old[name]
    ]
    return {"kind": "identity", "agent": agent.name, "diffs": diffs} if diffs else None


def _restore(tx: Tx, ctx: Context, wanted: Restore) -> Change | None:
    texts = snapshots.texts(tx, agents.named(tx, wanted.agent).id, wanted.snapshot)
    return _new_documents(tx, wanted.agent, texts)


class _Control(NamedTuple):
    carry_out: Callable[[Tx, Context, Actor, Any], Any]
    describe: Callable[[Tx, Context, Any], Change | None]


_CONTROLS = {
    "resume": _Control(controls.resume, _resume),
    "set_level": _Control(levels.set_level, _set_level),
    "revoke": _Control(grants.revoke, _revoke),
    "remove_agent": _Control(agents.remove, _remove_agent),
    "add_agent": _Control(newcomers.permit, _new_name),
    "restore_snapshot": _Control(documents.restore, _restore),
    "edit_identity": _Control(
        documents.edit, lambda tx, _, edit: _new_documents(tx, edit.agent, {edit.document: edit.text})
    ),
    "init_identity": _Control(
        documents.init, lambda tx, _, init: _new_documents(tx, init.agent, init.documents)
    ),
}


def require_recent(tx: Tx, actor: Actor) -> None:
    if controls.is_outdated(tx, actor):
        raise refused("too_old", "That command is too old to be carried out. Send it again.")


def _require_approval(tx: Tx, ctx: Context, actor: Actor, operation: str, given: wire.Input) -> None:
    describe = _CONTROLS[operation].describe
    in_doubt = controls.is_outdated(tx, actor) or not ctx.may_approve(actor)
    if in_doubt and (change := describe(tx, ctx, given)):
        require_recent(tx, actor)
        arguments = {"change": change, "input": given, "by": actor.name, "channel": actor.channel}
        request = control_cards.ask(tx, ctx, actor, operation, arguments)
        raise refused(
            "sent_for_approval",
            "Nothing has changed yet. This loosens the gate, so it waits as #{code} until someone "
            "approves it through {channels}.",
            code=request.code,
            channels=tuple(ctx.settings.notification.channels),
        )


def require_permit(tx: Tx, ctx: Context, actor: Actor, name: str) -> None:
    """Before an agent is added under a name, or renamed to it."""
    if not newcomers.use_permit(tx, name):
        _require_approval(tx, ctx, actor, "add_agent", Named(name))


def add_agent(tx: Tx, ctx: Context, actor: Actor, new: Named) -> Credential:
    """Add an agent. Its token is shown this once."""
    agents.require_free(tx, new.name)
    require_permit(tx, ctx, actor, new.name)
    return agents.add(tx, actor, new.name)


def guarded(operation: str) -> Callable[[Tx, Context, Actor, Any], Any]:
    control = _CONTROLS[operation]

    @wraps(control.carry_out)
    def write(tx: Tx, ctx: Context, actor: Actor, given: wire.Input) -> Any:
        _require_approval(tx, ctx, actor, operation, given)
        return control.carry_out(tx, ctx, actor, given)

    return write


async def init_identity(ctx: Context, actor: Actor, wanted: InitIdentity) -> Snapshot:
    """Write an agent's first documents, from a preset or as given."""
    written = replace(wanted, documents=await documents.first_texts(ctx, wanted))
    snapshot: Snapshot = await ctx.write(guarded("init_identity"), actor, written)
    return snapshot


def answer(tx: Tx, ctx: Context, actor: Actor, request: Request) -> Request:
    """Carry out an approved change, if it is still the one that its card showed."""
    if request.is_handover:
        return handovers.answer(tx, request)
    if request.status != "approved":
        return request
    control, stored = _CONTROLS[request.tool], ledger.arguments_of(tx, request)
    given = msgspec.convert(stored["input"], signature(control.carry_out)[0])
    try:
        if control.describe(tx, ctx, given) == stored["change"]:
            control.carry_out(tx, ctx, actor, given)
            return request
    except NodgateError as error:
        if error.code not in ("not_found", "stale", "already_exists"):
            raise
    return replace(request, status="denied", cause="stale")
