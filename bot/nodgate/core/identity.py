"""An agent's documents, and the snapshots that hold their history."""

import re
from hashlib import sha256
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from nodgate.text.diff import diff_lines, hunks

DocumentName = Literal["soul", "instructions", "user_profile"]

FILE_NAMES: dict[DocumentName, str] = {
    "soul": "SOUL.md",
    "instructions": "INSTRUCTIONS.md",
    "user_profile": "USER.md",
}
MAX_CHARACTERS = 200_000

Cause = Literal["init", "edit", "proposal", "restore"]

# Not `splitlines`, which also breaks at characters that a diff must show.
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Version(Struct, frozen=True):
    number: int
    """Of the snapshot that last changed the document."""
    hash: str


class Snapshot(Struct, frozen=True, omit_defaults=True):
    """All three documents as they stood after one change. Number 0 is the time before the first."""

    number: int
    at: int = 0
    by: str = ""
    cause: Cause | None = None
    note: str | None = None
    request_id: str | None = None
    restored: int | None = None
    versions: dict[DocumentName, Version] = {}
    names: tuple[str, ...] = ()

    def version(self, document: DocumentName) -> Version:
        return self.versions.get(document, UNWRITTEN)

    @property
    def changed(self) -> list[DocumentName]:
        return [name for name in FILE_NAMES if self.version(name).number == self.number > 0]


class Documents(Struct, frozen=True):
    snapshot: Snapshot
    soul: str
    instructions: str
    user_profile: str

    def __getitem__(self, document: DocumentName) -> str:
        return str(getattr(self, document))

    def system_prompt(self, memory: str | None = None) -> str:
        """The documents in order, and then the memory, which no one approved and so is marked."""
        parts = [self[name].removeprefix("\ufeff").replace("\r\n", "\n").strip() for name in FILE_NAMES]
        if memory and memory.strip():
            parts.append(f"<memory>\n{memory.strip()}\n</memory>")
        return "\n\n".join(filter(None, parts))


def content_hash(content: str | bytes) -> str:
    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()


UNWRITTEN = Version(0, content_hash(""))


def unified_diff(old: str, new: str) -> str:
    """The hunks. A line keeps its carriage return, and a missing last line break is said."""
    # A mask knows a private key by its first line, so no hunk may begin inside one.
    lines, context = [], MAX_CHARACTERS if "PRIVATE KEY" in old + new else 3
    for line in hunks(diff_lines(_LINE.findall(old), _LINE.findall(new)), context):
        lines.append(line.removesuffix("\n"))
        if not line.endswith("\n") and not line.startswith("@"):
            lines.append("\\ No newline at end of file")
    return "\n".join(lines)


def hidden_addition(old: str, diff: str) -> int | None:
    """The first line to which the diff adds words that a mask would hide. A model obeys those like any."""
    from nodgate.text import secrets  # Slow to import, and every client imports this module.

    lines, known = diff.split("\n"), set(secrets.split(old)[1::2])
    pieces = secrets.split("\n".join(line[1:] for line in lines))
    places = accumulate(piece.count("\n") for piece in pieces[::2])
    hiding = {place for place, secret in zip(places, pieces[1::2], strict=False) if secret not in known}
    number = 0
    for place, line in enumerate(lines):
        number = int(line.split("+")[1].split(",")[0]) - 1 if line[0] == "@" else number + (line[0] in " +")
        if line[0] == "+" and place in hiding:
            return number
    return None
