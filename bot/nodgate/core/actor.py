"""Who is acting, and through which channel."""

from typing import Literal

from msgspec import Struct

Role = Literal["agent", "approver", "operator", "auditor"]


class Actor(Struct, frozen=True):
    role: Role
    name: str
    """A person's name, or an agent's ID."""
    channel: str = "cli"
    address: str | None = None
    """The chat that the person writes in."""
    token_hash: str | None = None
    """Checked again at every use, so that a revoked token stops at once."""
    typed_at: int | None = None
    """When they sent the command, by our clock. A chat may hold one back for minutes."""
    from_chat: bool = False
    """Whether they signed in by a link that they fetched in their own chat."""

    @property
    def by_token(self) -> bool:
        """Whether an approver is known only by something that the operator has handed out."""
        return self.role == "approver" and self.token_hash is not None and not self.from_chat

    @property
    def label(self) -> str:
        return self.name if self.role == "operator" else f"{self.role}:{self.name}"


OPERATOR = Actor("operator", "operator")
SERVICE = Actor("operator", "nodgate", channel="service")
