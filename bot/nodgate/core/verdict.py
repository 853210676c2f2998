"""What the policy says about a call, before levels, grants and the agent's claims."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from nodgate.core.effects import Effect
from nodgate.core.request_fields import Quorum, Risk

Action = Literal["allow", "level", "ask", "deny"]
"""From the loosest to the strictest. `level` leaves it to the agent's autonomy level."""

Reach = tuple[str, ...]

ACTION_RANK = {"allow": 0, "level": 1, "ask": 2, "deny": 3}


class Budget(Struct, frozen=True):
    entry: str
    limit: int | Decimal
    period: float
    sum: str | None = None
    """The path of the amount that it adds up, such as `args.amount`. Without one it counts calls."""
    per: tuple[str, ...] = ()
    """Calls that differ at these paths each have a budget of their own."""


class Part(Struct, frozen=True, gc=False):
    """One command of a shell line, or the whole of any other call."""

    action: Action
    risk: Risk
    words: tuple[str, ...] | None = None
    """The command after quote removal, as far as it is literal."""
    plain: bool = False
    """Whether the words show all that it does, so that a prefix grant may cover it."""
    effect: Effect = "unknown"
    reach: Reach | None = None
    """With the effect, all that a grant from it covers, its project included. None if no such grant may."""
    shown_reach: str = ""
    """The reach in a word or two for a button, such as a host, a program or a branch."""
    wider: tuple[tuple[Effect, Reach], ...] = ()
    """The other grants that cover it, such as one for a folder around its own."""


class Verdict(Struct, frozen=True, kw_only=True):
    action: Action
    """That of the strictest part."""
    risk: Risk
    entry: str
    """The entry that decided, such as `tools."refund"`."""
    parts: tuple[Part, ...]
    timeout: float | None = None
    """That of its chains, or else of the most specific entries that set one."""
    use_within: float | None = None
    """How long an approval lasts, if that is set."""
    approves_on_timeout: bool = False
    quorums: tuple[Quorum, ...] = ()
    second_factor: bool = False
    """Whether each yes takes an authenticator's code."""
    grantable: bool = False
    notify: bool = False
    budgets: tuple[Budget, ...] = ()
    why: str | None = None
    """The entry's own explanation, for the card."""
    secret_file: bool = False
    """Whether the call names a file that holds secrets, so that what it puts there is masked."""
    effect: Effect = "unknown"
    """That of its strongest part."""
    does: str | None = None
    """That effect in words, for the card."""
    overridden: tuple[str, ...] = ()
    """The other entries that matched."""
    unread: bool = False
    """Whether a shell line was too long to parse."""
    assessed: bool = True
    """Whether its effects were worked out."""
    unclear: bool = False
    """Whether the entry decided because its condition could not be evaluated."""
