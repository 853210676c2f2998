"""How the service and its channels stand."""

from typing import Literal

from msgspec import Struct

from nodgate.core.notice import Notice


class ChannelState(Struct, frozen=True):
    state: Literal["starting", "up", "down", "conflict", "failed"]
    detail: str | None = None
    conflict: str | None = None
    """Set for a while after another program took the bot's messages, since the channel is soon up again."""


class AccessNews(Struct):
    at: int
    notice: Notice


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
    access_news: list[AccessNews] = []
    """The credentials issued, and the lockouts, of the last three days."""
