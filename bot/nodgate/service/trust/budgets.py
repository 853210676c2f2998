"""So many uses in any period: of a rule's unasked calls, or of an agent's hand-overs."""

from collections.abc import Sequence

from nodgate.core.verdict import Budget
from nodgate.store.transaction import Tx


def _latest(tx: Tx, budget: Budget) -> int:
    return tx.value("SELECT MAX(number) FROM budget_uses WHERE entry = :entry", entry=budget.entry) or 0


def exceeded(tx: Tx, budgets: Sequence[Budget]) -> bool:
    """Uses are numbered, so a budget of N is used up if the Nth latest use falls within its period."""
    for budget in budgets:
        if tx.rows(
            "SELECT 1 FROM budget_uses WHERE entry = :entry AND number = :number AND at > :since",
            entry=budget.entry,
            number=_latest(tx, budget) + 1 - budget.calls,
            since=tx.now - int(budget.period * 1000),
        ):
            return True
    return False


def use(tx: Tx, budgets: Sequence[Budget]) -> None:
    for budget in budgets:
        number = _latest(tx, budget) + 1
        tx.execute(
            "INSERT INTO budget_uses VALUES (:entry, :number, :at)",
            entry=budget.entry,
            number=number,
            at=tx.now,
        )
        tx.execute(
            "DELETE FROM budget_uses WHERE entry = :entry AND number <= :old",
            entry=budget.entry,
            old=number - budget.calls,
        )
