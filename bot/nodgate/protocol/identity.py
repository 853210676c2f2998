"""What the operations on an agent's identity take."""

from typing import Annotated, Literal

from msgspec import Meta

from nodgate.core.identity import MAX_CHARACTERS, DocumentName
from nodgate.protocol.wire import Count, Input, Name, PageSize, Ref

Preset = Literal["professional", "friendly", "creative", "concise"]
DocumentText = Annotated[str, Meta(max_length=MAX_CHARACTERS)]
Words = Annotated[str, Meta(max_length=2000)]
SnapshotRef = Count | Name
"""A snapshot's number or name."""


class ReadIdentity(Input, frozen=True):
    agent: Name | None = None
    """An agent leaves it out, and reads its own."""
    snapshot: SnapshotRef | None = None


class Recognise(Input, frozen=True):
    hashes: dict[DocumentName, Name]
    """The SHA-256 of each file, in hex."""
    agent: Name | None = None


class Propose(Input, frozen=True):
    document: DocumentName
    text: DocumentText
    reason: Words
    base: Count | None = None
    """The snapshot that the text was made from. If the document has changed since, nothing is asked."""
    session_id: Name | None = None


class EditProposal(Ref, frozen=True):
    text: DocumentText


class OfAgent(Input, frozen=True):
    agent: Name


class InitIdentity(OfAgent, frozen=True):
    preset: Preset | None = None
    name: Words | None = None
    emoji: Words | None = None
    scenarios: Annotated[list[Words], Meta(max_length=30)] = []
    style: Words | None = None
    documents: dict[DocumentName, DocumentText] = {}
    """Used as they are, in place of the preset's."""
    force: bool = False


class EditIdentity(OfAgent, frozen=True):
    document: DocumentName
    text: DocumentText
    note: Words | None = None
    base: Count | None = None


class Snapshots(OfAgent, frozen=True):
    limit: PageSize = 100
    before: Count | None = None
    named: bool = False


class Compare(OfAgent, frozen=True):
    old: SnapshotRef | None = None
    """By default, the one before `new`."""
    new: SnapshotRef | None = None
    """By default, the latest."""


class NameSnapshot(OfAgent, frozen=True):
    name: Annotated[str, Meta(max_length=64)]
    snapshot: SnapshotRef | None = None


class Restore(OfAgent, frozen=True):
    snapshot: SnapshotRef
    base: Count | None = None
    """The latest snapshot that you have seen. If a document has changed since, nothing is restored."""
