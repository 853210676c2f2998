"""An agent, and its record at its present autonomy level."""

from msgspec import Struct, field


class Gain(Struct):
    """Past calls that asked, and that would not have from some higher level on."""

    calls: int = 0
    rejected: int = 0
    examples: list[str] = field(default_factory=list)
    rejected_examples: list[str] = field(default_factory=list)


class TrackRecord(Struct, omit_defaults=True):
    level: int
    since: int = 0
    executions: int = 0
    successes: int = 0
    failures: int = 0
    overrides: int = 0
    failures_in_a_row: int = 0
    gains: dict[int, Gain] = field(default_factory=dict)
    offer: str | None = None
    """The latest promotion request."""
    offered_at_executions: int = 0
    declined: bool = False

    def earns_promotion(self, executions: int, success_rate: float, override_rate: float) -> bool:
        """A call whose outcome was never reported is no success."""
        return (
            not self.declined
            and self.executions - self.offered_at_executions >= executions
            and self.successes / self.executions >= success_rate
            and self.overrides / self.executions <= override_rate
        )


class Agent(Struct, omit_defaults=True):
    id: str
    name: str
    created_at: int
    record: TrackRecord
    level: int | None = None
    """None follows the default."""
    at_most: bool = False
    """Whether `level` is only a ceiling, so that a lower default holds too."""
    earned_over: list[int | None] = field(default_factory=list)
    """The levels that promotions have left behind, to fall back to."""
    removed: bool = False
