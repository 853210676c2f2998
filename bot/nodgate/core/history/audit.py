"""The hash-linked audit log."""

from hashlib import sha256

from msgspec import Struct

from nodgate.text import jsonvalue

GENESIS = "0" * 64


class Event(Struct, frozen=True, gc=False):
    seq: int
    at: int
    type: str
    actor: str
    request_id: str | None
    data: str
    """JSON, kept as the text that was hashed."""
    hash: str


def salted(digest: str, salt: str) -> str:
    return sha256((salt + digest).encode()).hexdigest() if salt else digest


def context_digest(context: str, salt: str) -> str | None:
    """Of a request's reason and context, as the text that is stored. Most have neither."""
    return None if context == "{}" else sha256((salt + context).encode()).hexdigest()


def link(previous: str, seq: int, at: int, type: str, actor: str, request_id: str | None, data: str) -> str:
    return sha256(jsonvalue.encode((previous, seq, at, type, actor, request_id, data))).hexdigest()
