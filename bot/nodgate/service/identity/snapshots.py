"""Identities in the store. Snapshots are only ever added."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.identity import FILE_NAMES, Cause, DocumentName, Documents, Snapshot, Version, content_hash
from nodgate.core.track_record import Agent
from nodgate.errors import refused
from nodgate.service.requests import ledger
from nodgate.store.database import Database
from nodgate.store.transaction import Row, Tx
from nodgate.text import jsonvalue, secrets

_OF_AGENT = "SELECT state FROM identity_snapshots WHERE agent_id = :agent"
_NAMED = "SELECT number FROM identity_names WHERE agent_id = :agent"
_TEXT = "FROM identity_texts WHERE agent_id = :agent AND document = :document AND hash = :hash"

_decode = msgspec.json.Decoder(Snapshot).decode


def tool_of(document: DocumentName) -> str:
    """What a proposal for the document is listed as."""
    return f"identity.{document}"


def is_number(reference: str) -> bool:
    return reference.isascii() and reference.isdigit()


def _query(reference: int | str | None) -> tuple[str, dict[str, Any]]:
    if reference is None:
        return f"{_OF_AGENT} ORDER BY number DESC LIMIT 1", {}
    if isinstance(reference, str) and not is_number(reference):
        return f"{_OF_AGENT} AND number = ({_NAMED} AND name = :name)", {"name": reference}
    return f"{_OF_AGENT} AND number = :number", {"number": min(int(reference), 2**62)}


def _found(rows: list[Row], reference: int | str | None) -> Snapshot:
    if rows:
        return _decode(rows[0][0])
    if reference in (None, 0, "0"):
        return Snapshot(0)
    raise refused(
        "not_found.snapshot", "No snapshot has that number or name. `nodgate identity list` shows them."
    )


def find(tx: Tx, agent_id: str, reference: int | str | None = None) -> Snapshot:
    """By default, the latest."""
    sql, params = _query(reference)
    return _found(tx.rows(sql, agent=agent_id, **params), reference)


def texts(tx: Tx, agent_id: str, reference: int | str | None = None) -> dict[DocumentName, str]:
    snapshot = find(tx, agent_id, reference)
    stored = {
        name: tx.value(
            f"SELECT text {_TEXT}", agent=agent_id, document=name, hash=snapshot.version(name).hash
        )
        for name in FILE_NAMES
    }
    return {name: jsonvalue.decode(text) if text else "" for name, text in stored.items()}


async def read(db: Database, agent_id: str, reference: int | str | None = None) -> Documents:
    sql, params = _query(reference)
    snapshot = _found(await db.read(sql, agent=agent_id, **params), reference)
    texts = dict.fromkeys(FILE_NAMES, "")
    for document, version in snapshot.versions.items():
        for (text,) in await db.read(
            f"SELECT text {_TEXT}", agent=agent_id, document=document, hash=version.hash
        ):
            texts[document] = jsonvalue.decode(text)
    return Documents((await _with_names(db, agent_id, [snapshot]))[0], *texts.values())


async def page(db: Database, agent_id: str, limit: int, before: int | None, named: bool) -> list[Snapshot]:
    only = f" AND number IN ({_NAMED})" if named else ""
    rows = await db.read(
        f"{_OF_AGENT} AND number < :before{only} ORDER BY number DESC LIMIT :limit",
        agent=agent_id,
        before=2**62 if before is None else before,
        limit=limit,
    )
    return await _with_names(db, agent_id, [_decode(state) for (state,) in rows])


async def _with_names(db: Database, agent_id: str, snapshots: list[Snapshot]) -> list[Snapshot]:
    names: dict[int, list[str]] = {}
    sql = "SELECT number, name FROM identity_names WHERE agent_id = :agent ORDER BY name"
    for number, name in await db.read(sql, agent=agent_id):
        names.setdefault(number, []).append(name)
    return [replace(snapshot, names=tuple(names.get(snapshot.number, ()))) for snapshot in snapshots]


async def has_held(db: Database, agent_id: str, document: DocumentName, text_hash: str) -> bool:
    return bool(await db.read(f"SELECT 1 {_TEXT}", agent=agent_id, document=document, hash=text_hash))


def keep(tx: Tx, agent: Agent, texts: Mapping[DocumentName, str]) -> dict[DocumentName, str]:
    """Store texts, and give their hashes."""
    hashes = {document: content_hash(text) for document, text in texts.items()}
    for document, text in texts.items():
        tx.execute(
            "INSERT INTO identity_texts VALUES (:agent, :document, :hash, :text) ON CONFLICT DO NOTHING",
            agent=agent.id,
            document=document,
            hash=hashes[document],
            text=jsonvalue.dumps(text),
        )
    return hashes


def take(
    tx: Tx, actor: Actor, agent: Agent, hashes: Mapping[DocumentName, str], cause: Cause, **about: Any
) -> Snapshot:
    """Give documents these stored texts. Nobody is left to read a proposal that can no longer apply."""
    latest = find(tx, agent.id)
    number = latest.number + 1
    changed = {name: Version(number, new) for name, new in hashes.items() if new != latest.version(name).hash}
    snapshot = Snapshot(number, tx.now, actor.name, cause, versions=latest.versions | changed, **about)
    tx.execute(
        "INSERT INTO identity_snapshots VALUES (:agent, :number, :state)",
        agent=agent.id,
        number=number,
        state=jsonvalue.dumps(snapshot),
    )
    new_texts = texts(tx, agent.id, number)
    tx.log(
        "identity_changed",
        actor,
        snapshot.request_id,
        agent=agent.name,
        snapshot=number,
        cause=cause,
        restored=snapshot.restored,
        # An export shows a proposal's text masked, so the original's hash would let a password be guessed.
        hashes={name: content_hash(secrets.mask(new_texts[name])) for name in changed},
    )
    for document in changed:
        for proposal in ledger.proposals(tx, agent.id, tool_of(document)):
            if proposal.id != snapshot.request_id:
                ledger.end(tx, SERVICE, proposal, "stale")
    return snapshot
