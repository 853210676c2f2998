"""What a policy would have done with past calls."""

import os
from collections.abc import Mapping

from msgspec import Struct, field

from nodgate.core import autonomy
from nodgate.core.request import Detail
from nodgate.core.verdict import Verdict
from nodgate.policy.engine import Policy


def was_rejected(call: Detail) -> bool:
    """By a person: at the time, by changing it, by a standing denial, or by withdrawing its approval."""
    denied = call.status == "denied" and call.cause in ("person", "edited", "standing_denial")
    return denied or bool(call.withdrawn_by)


def was_approved(call: Detail) -> bool:
    return call.status == "approved" and call.cause == "person" and not call.withdrawn_by


def _unseen(call: Detail) -> bool:
    return call.caller_checks_files and not os.path.isdir(call.cwd or "")


class Tally(Struct):
    calls: int = 0
    prompts: int = 0
    prompts_saved: int = 0
    new_prompts: int = 0
    newly_denied: int = 0
    rejected_would_run: int = 0
    denied_would_run: int = 0
    saved_by_effect: dict[str, int] = field(default_factory=dict)


class Backtest:
    """What the policy and the levels alone decide: without budgets, pauses, grants or standing denials."""

    def __init__(
        self, policy: Policy, level: int, agent_levels: Mapping[str, int], watching: bool = False
    ) -> None:
        self._policy = policy
        self._level = level
        self._agent_levels = agent_levels
        self._watching = watching
        self.tally = Tally()

    def judge(self, call: Detail) -> tuple[Verdict, autonomy.Ruling]:
        verdict = self._policy.judge(
            call.tool,
            call.arguments,
            agent=call.agent,
            cwd=call.cwd,
            guess=_unseen(call),
            lifts=call.lifts,
            project=call.project,
            now=call.created_at,
        )
        standing = autonomy.Standing(
            self._agent_levels.get(call.agent_id, self._level),
            watching=self._watching,
            claimed_risk=call.claimed_risk,
            confidence=call.confidence,
        )
        return verdict, autonomy.rule(verdict, standing)

    def replay(self, call: Detail) -> Verdict | None:
        """Count a call. Returns the verdict if the call was refused then, and would run now."""
        (verdict, ruling), tally = self.judge(call), self.tally
        asked, denied = call.code is not None, call.status == "denied" and call.code is None
        runs = ruling.status == "approved"
        still_granted = call.cause == "grant" and verdict.grantable
        tally.calls += 1
        tally.prompts += asked
        if _unseen(call) and self._policy.restricts_paths(call.entry):
            return None  # The files that decided it then may do so still.
        # A pause, an exhausted budget and a person's change ask all the same.
        saved = (
            asked
            and ruling.status != "pending"
            and call.tightened not in ("paused", "budget")
            and not call.replaces
        )
        if saved:
            tally.prompts_saved += 1
            tally.saved_by_effect[verdict.effect] = tally.saved_by_effect.get(verdict.effect, 0) + 1
        tally.new_prompts += (
            not asked
            and ruling.status == "pending"
            and not still_granted
            and call.cause not in ("stopped", "standing_denial")
        )
        tally.newly_denied += ruling.status == "denied" and call.status != "denied"
        rejected, forbidden = runs and was_rejected(call), runs and denied and call.cause == "rule"
        tally.rejected_would_run += rejected
        tally.denied_would_run += forbidden
        return verdict if rejected or forbidden else None
