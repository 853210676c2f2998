"""How the service and its channels stand."""

from typing import Literal

from msgspec import Struct


class ChannelState(Struct, frozen=True):
    state: Literal["starting", "up", "down", "conflict", "failed"]
    detail: str | None = None
    conflict: str | None = None
    """Set for a while after another program took the bot's messages, since the channel is soon up again."""


class ServiceStatus(Struct):
    pending: int
    level: int
    watching: bool
    stopped: bool
    paused: bool
    paused_until: int | None
    channels: dict[str, ChannelState]
    policy_version: str
    audit_seq: int
    audit_head: str
    conflict: str | None = None
    """That of any channel."""
    hold: str = ""
    """Names this pause or stop, for `resume`."""
