"""An agent's documents: `gate.identity` for the agent, and `approver.identity(agent)` for people."""

import asyncio
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nodgate.client import identity_files
from nodgate.client.transport import Reference, Transport, id_of
from nodgate.client.waiting import Waiting
from nodgate.core.identity import DocumentName, Documents, Snapshot
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.identity import Preset
from nodgate.protocol.wire import given

T = TypeVar("T")
Folder = str | os.PathLike[str]

NO_DOCUMENTS = "This agent has no documents. Start with `nodgate identity init`."


class _Reader:
    def __init__(self, transport: Transport, agent: str | None = None) -> None:
        self._transport = transport
        self._agent = agent

    async def _call(self, operation: str, gives: type[T], /, **fields: Any) -> T:
        return await self._transport.call(operation, gives, given(agent=self._agent, **fields))

    async def read(self, snapshot: int | str | None = None) -> Documents:
        """As they stand, or in the snapshot of that number or name."""
        return await self._call("identity", Documents, snapshot=snapshot)

    async def system_prompt(self, memory: str | None = None) -> str:
        return (await self.read()).system_prompt(memory)

    async def export(self, folder: Folder, *, force: bool = False) -> list[Path]:
        """Write the files that differ, and give their paths. If one was edited there, write none."""
        documents = await self.read()
        versions = documents.snapshot.versions
        if not versions:
            raise NodgateError("not_found", NO_DOCUMENTS)
        survey = partial(identity_files.survey, Path(folder).expanduser())
        paths, found = await asyncio.to_thread(survey)
        due = [name for name in versions if found.get(name) != versions[name].hash]
        if not force and (in_the_way := {name: found[name] for name in due if name in found}):
            known = await self._call("recognise_identity", list[DocumentName], hashes=in_the_way)
            _, now = await asyncio.to_thread(survey)  # An editor may have saved while we asked.
            unknown = in_the_way.keys() - known
            if edited := [str(paths[n]) for n in due if n in unknown or now.get(n) != found.get(n)]:
                raise NodgateError(
                    "stale",
                    f"Nothing was written, because of edits in {', '.join(edited)}. Keep them with "
                    "`nodgate identity edit AGENT DOCUMENT --file FILE`, or discard them with --force.",
                )
        for name in due:
            await asyncio.to_thread(identity_files.replace, paths[name], documents[name])
        return [paths[name] for name in due]


class Identity(_Reader):
    async def propose(
        self,
        document: DocumentName,
        text: str,
        reason: str,
        *,
        base: int | None = None,
        session_id: str | None = None,
    ) -> Request:
        """Ask for a document to become `text`, and return at once. `base` is the snapshot that you read."""
        return await self._call(
            "propose", Request, document=document, text=text, reason=reason, base=base, session_id=session_id
        )

    async def wait(self, proposal: Reference) -> Request:
        """The proposal, once it has ended. If its status is "approved", it has been applied."""
        return await Waiting(self._transport).ended(id_of(proposal))


class IdentityEditor(_Reader):
    async def init(
        self,
        preset: Preset | None = None,
        *,
        name: str | None = None,
        emoji: str | None = None,
        scenarios: Sequence[str] = (),
        style: str | None = None,
        folder: Folder | None = None,
        force: bool = False,
    ) -> Snapshot:
        """From a preset or the files in a folder. Given both, the preset fills in what the folder lacks."""
        documents = None
        if folder is not None:
            documents = await asyncio.to_thread(identity_files.read_folder, Path(folder).expanduser())
        wishes = given(preset=preset, name=name, emoji=emoji, scenarios=scenarios, style=style)
        return await self._call("init_identity", Snapshot, **wishes, documents=documents, force=force)

    async def edit(
        self, document: DocumentName, text: str, note: str | None = None, *, base: int | None = None
    ) -> Snapshot:
        """With `base`, it is refused if the document has changed since that snapshot."""
        return await self._call("edit_identity", Snapshot, document=document, text=text, note=note, base=base)

    async def snapshots(
        self, limit: int = 100, *, before: int | None = None, named: bool = False
    ) -> list[Snapshot]:
        """Newest first."""
        return await self._call("snapshots", list[Snapshot], limit=limit, before=before, named=named)

    async def diff(
        self, old: int | str | None = None, new: int | str | None = None
    ) -> dict[DocumentName, str]:
        """By default, the latest change."""
        return await self._call("compare_snapshots", dict[DocumentName, str], old=old, new=new)

    async def name(self, name: str, snapshot: int | str | None = None) -> Snapshot:
        return await self._call("name_snapshot", Snapshot, name=name, snapshot=snapshot)

    async def restore(self, snapshot: int | str, *, base: int | None = None) -> Snapshot:
        """With `base`, it is refused if a document has changed since that snapshot."""
        return await self._call("restore_snapshot", Snapshot, snapshot=snapshot, base=base)
