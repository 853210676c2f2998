"""Who is acting, and through which channel."""

from typing import Literal

from msgspec import Struct

Role = Literal["agent", "approver", "operator"]


class Actor(Struct, frozen=True):
    role: Role
    name: str
    """An approver's name, or an agent's ID."""
    channel: str = "cli"
    address: str | None = None
    """The chat that the person writes in."""
    token_hash: str | None = None
    """Checked again at every use, so that a revoked token stops at once."""
    outdated: bool = False
    """Whether the chat held their message for so long that it may no longer loosen anything."""

    @property
    def label(self) -> str:
        return self.name if self.role == "operator" else f"{self.role}:{self.name}"


OPERATOR = Actor("operator", "operator")
SERVICE = Actor("operator", "nodgate", channel="service")
