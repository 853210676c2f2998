"""An agent reads its documents and proposes changes. People decide, edit and restore."""

import asyncio

from msgspec.structs import replace

from nodgate.core.actor import Actor
from nodgate.core.identity import (
    FILE_NAMES,
    DocumentName,
    Documents,
    Snapshot,
    content_hash,
    hidden_addition,
    unified_diff,
)
from nodgate.core.request import Request
from nodgate.errors import NodgateError, refused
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
from nodgate.service.accounts import agents
from nodgate.service.context import Context
from nodgate.service.identity import first_documents, snapshots
from nodgate.service.requests import creation, ledger
from nodgate.store.transaction import Tx
from nodgate.text import secrets

PROPOSAL_TIMEOUT = 7 * 24 * 3600_000


async def _whose(ctx: Context, actor: Actor, agent: str | None) -> str:
    if actor.role == "agent" and agent not in (None, actor.name, await agents.name_of(ctx, actor.name)):
        raise NodgateError("forbidden", "An agent reads only its own identity. Leave `agent` out.")
    if actor.role == "agent" or (actor.role == "operator" and agent is None):
        return actor.name
    if agent is None:
        raise refused("invalid_request.no_agent", "Name the `agent`.")
    return await agents.id_of(ctx, agent)


def _require_unchanged(latest: Snapshot, document: DocumentName, base: int | None) -> None:
    if base is not None and (number := latest.version(document).number) > base:
        raise refused(
            "stale",
            "{file} changed in snapshot {number}. Read it again, and redo the change.",
            file=FILE_NAMES[document],
            number=number,
        )


async def read(ctx: Context, actor: Actor, wanted: ReadIdentity) -> Documents:
    """An agent's three documents, as they stand or in a snapshot."""
    return await snapshots.read(ctx.db, await _whose(ctx, actor, wanted.agent), wanted.snapshot)


async def recognise(ctx: Context, actor: Actor, files: Recognise) -> list[DocumentName]:
    """Which of these files hold a text that their document has had, so that replacing them loses nothing."""
    agent_id = await _whose(ctx, actor, files.agent)
    return [
        name for name, held in files.hashes.items() if await snapshots.has_held(ctx.db, agent_id, name, held)
    ]


def diff(old: str, new: str) -> str:
    """For a card. Refuses a change that the card would not show whole."""
    changes = unified_diff(old, new)
    if number := hidden_addition(old, changes):
        raise refused(
            "invalid_request.hidden_line",
            "Line {number} seems to hold a secret, which would be masked for the person who decides. "
            "Reword it, or have a person put it in.",
            number=number,
        )
    return changes


async def propose(ctx: Context, actor: Actor, change: Propose) -> Request:
    """Ask people to change one of your documents. There is no need to wait for their answer."""
    if not change.reason.strip():
        raise NodgateError("invalid_request", "A proposal needs a `reason`.")
    current = await snapshots.read(ctx.db, actor.name)
    _require_unchanged(current.snapshot, change.document, change.base)
    if change.text == current[change.document]:
        raise NodgateError("invalid_request", f"{FILE_NAMES[change.document]} already has that text.")
    base = current.snapshot.version(change.document).number

    def prepare() -> creation.Content:
        shown = diff(current[change.document], change.text)
        arguments = {"document": change.document, "base": base, "diff": shown, "text": change.text}
        return creation.content(
            actor.name, snapshots.tool_of(change.document), arguments, reason=change.reason
        )

    return await ctx.write(_open, actor, change, base, await asyncio.to_thread(prepare))


def _open(
    tx: Tx, ctx: Context, actor: Actor, change: Propose, base: int, content: creation.Content
) -> Request:
    agent = agents.load_active(tx, actor.name)
    _require_unchanged(snapshots.find(tx, agent.id), change.document, base)
    for waiting in ledger.proposals(tx, agent.id, content.tool):
        if waiting.digest == content.digest:
            return waiting
    request = creation.draft(
        tx, agent, content, "identity", "high", PROPOSAL_TIMEOUT, session_id=change.session_id, keyed=True
    )
    return creation.ask_people(tx, ctx, actor, request, content)


def answer_proposal(tx: Tx, ctx: Context, actor: Actor, proposal: Request) -> Request:
    """Carry out a person's answer. An approval applies only to the text that its diff was made from."""
    if proposal.status != "approved":
        return proposal
    agent, change = agents.load(tx, proposal.agent_id), ledger.arguments_of(tx, proposal)
    if snapshots.find(tx, agent.id).version(change["document"]).number != change["base"]:
        return replace(proposal, status="denied", cause="stale")
    hashes = snapshots.keep(tx, agent, {change["document"]: change["text"]})
    snapshots.take(tx, actor, agent, hashes, "proposal", request_id=proposal.id)
    return proposal


async def first_texts(ctx: Context, wanted: InitIdentity) -> dict[DocumentName, str]:
    """Those that were given, and the preset's for the rest."""
    texts = wanted.documents
    if wanted.preset or not texts:
        name = await agents.name_of(ctx, await agents.id_of(ctx, wanted.agent))
        texts = (
            await asyncio.to_thread(first_documents.render, ctx.settings.notification, wanted, name) | texts
        )
    elif wanted.name or wanted.emoji or wanted.scenarios or wanted.style:
        raise refused(
            "invalid_request.no_preset", "A name, emoji, scenarios and style fill in a preset. Give one."
        )
    return texts


def init(tx: Tx, ctx: Context, actor: Actor, wanted: InitIdentity) -> Snapshot:
    agent = agents.named(tx, wanted.agent)
    if snapshots.find(tx, agent.id).number and not wanted.force:
        raise refused(
            "already_exists.documents",
            "This agent has documents. Edit them, or use --force; the old ones stay a snapshot.",
        )
    return snapshots.take(
        tx, actor, agent, snapshots.keep(tx, agent, wanted.documents), "init", note=wanted.preset
    )


def edit(tx: Tx, ctx: Context, actor: Actor, change: EditIdentity) -> Snapshot:
    """Replace a document. The same text again makes no snapshot."""
    agent = agents.named(tx, change.agent)
    latest = snapshots.find(tx, agent.id)
    if latest.version(change.document).hash == content_hash(change.text):
        return latest
    _require_unchanged(latest, change.document, change.base)
    hashes = snapshots.keep(tx, agent, {change.document: change.text})
    return snapshots.take(tx, actor, agent, hashes, "edit", note=secrets.mask(change.note or "") or None)


def restore(tx: Tx, ctx: Context, actor: Actor, wanted: Restore) -> Snapshot:
    """Bring back all three documents of a snapshot, as a new one."""
    agent = agents.named(tx, wanted.agent)
    old = snapshots.find(tx, agent.id, wanted.snapshot)
    latest = snapshots.find(tx, agent.id)
    for document in FILE_NAMES:
        _require_unchanged(latest, document, wanted.base)
    hashes = {document: old.version(document).hash for document in FILE_NAMES}
    snapshots.keep(tx, agent, {document: "" for document in FILE_NAMES if document not in old.versions})
    return snapshots.take(tx, actor, agent, hashes, "restore", restored=old.number)


def name_snapshot(tx: Tx, ctx: Context, actor: Actor, wanted: NameSnapshot) -> Snapshot:
    """Name a snapshot, by default the latest. A name in use moves to it."""
    agent, name = agents.named(tx, wanted.agent), wanted.name.strip()
    if not name or not name.isprintable() or snapshots.is_number(name):
        raise refused(
            "invalid_request.snapshot_name", "A snapshot's name is printable text, and not a number."
        )
    snapshot = snapshots.find(tx, agent.id, wanted.snapshot)
    if not snapshot.number:
        raise refused(
            "not_found.first_snapshot", "There is no snapshot to name. Start with `nodgate identity init`."
        )
    tx.execute(
        """INSERT INTO identity_names VALUES (:agent, :name, :number)
        ON CONFLICT (agent_id, name) DO UPDATE SET number = excluded.number""",
        agent=agent.id,
        name=name,
        number=snapshot.number,
    )
    tx.log("snapshot_named", actor, agent=agent.name, snapshot=snapshot.number, name=secrets.mask(name))
    return replace(snapshot, names=(name,))


async def history(ctx: Context, actor: Actor, wanted: Snapshots) -> list[Snapshot]:
    """An agent's snapshots, newest first."""
    agent_id = await agents.id_of(ctx, wanted.agent)
    return await snapshots.page(ctx.db, agent_id, wanted.limit, wanted.before, wanted.named)


async def compare(ctx: Context, actor: Actor, wanted: Compare) -> dict[DocumentName, str]:
    """The unified diff of each document that differs between two snapshots."""
    agent_id = await agents.id_of(ctx, wanted.agent)
    new = await snapshots.read(ctx.db, agent_id, wanted.new)
    before = max(0, new.snapshot.number - 1)
    old = await snapshots.read(ctx.db, agent_id, before if wanted.old is None else wanted.old)
    return await asyncio.to_thread(
        lambda: {name: unified_diff(old[name], new[name]) for name in FILE_NAMES if old[name] != new[name]}
    )
