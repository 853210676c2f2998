"""What the operations on agents, approvers and pairing take and give."""

from msgspec import Struct

from nodgate.protocol.wire import Input, Name

ChatId = str | int
"""Text, but for the numbers that format 1 stored."""


class Named(Input, frozen=True):
    name: Name


class Credential(Struct):
    id: str
    name: str
    token: str


class ApproverInfo(Struct):
    name: str
    telegram_id: int | None
    has_token: bool
    delegated_to: str | None
    accounts: dict[str, str] = {}
    """By platform."""


class Candidate(Struct, frozen=True):
    """Someone who sent a pairing code. The names are theirs to choose, so only the IDs can be trusted."""

    platform: str
    user_id: ChatId
    name: str
    username: str | None
    chat_id: ChatId
    chat_title: str | None
    """None in the person's own chat."""
    topic_id: ChatId | None


class Pairing(Struct):
    code: str
    expires_at: int
    candidates: list[Candidate] = []
