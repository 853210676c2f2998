"""What the operations on agents, approvers and pairing take and give."""

from typing import Annotated

from msgspec import Meta, Struct

from nodgate.protocol.wire import Input, Name

ChatId = str | int
"""Text, but for the numbers that format 1 stored."""
Otp = Annotated[str, Meta(max_length=32)]
"""The six digits that an authenticator shows."""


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
    has_authenticator: bool = False


class Enrol(Input, frozen=True):
    name: Name | None = None
    """For the operator. An approver enrols only themselves."""
    otp: Otp | None = None
    """To begin: the present authenticator's, if an approver replaces it. To confirm: the new one's."""


class Enrolment(Struct):
    secret: str
    uri: str
    """For a QR code."""


class Authenticator(Struct):
    enrolled: bool
    invited: bool
    """Whether you may enrol one without a present one's code."""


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
