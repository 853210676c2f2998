"""So much in any period: of a rule's unasked calls, of an amount in them, or of an agent's hand-overs.

Each use stores the running total before and after it, so two rows tell what any period holds.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal, Inexact
from typing import NamedTuple

from nodgate.core.request_fields import BudgetUse
from nodgate.core.verdict import Budget
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

# An amount has at most this many digits on each side of the point, so that no total is ever rounded.
_DIGITS = 40
_EXACT = Context(prec=3 * _DIGITS, traps=[Inexact])
_FIRST = "SELECT total_before FROM budget_uses WHERE account = :account AND at > :since ORDER BY at LIMIT 1"
_LAST = "SELECT at, total_after FROM budget_uses WHERE account = :account ORDER BY at DESC LIMIT 1"


class Charge(NamedTuple):
    """What one call would take from one budget."""

    budget: Budget
    account: str
    amount: Decimal = Decimal(1)
    unreadable: str | None = None


def charges(budgets: Sequence[Budget], call: Mapping[str, object]) -> list[Charge]:
    """`call` has the `args`, `agent` and `tool` that a budget may name."""
    return [_charge(budget, call) for budget in budgets]


def _charge(budget: Budget, call: Mapping[str, object]) -> Charge:
    group = {path: _group(_at(call, path)) for path in budget.per}
    amount = _number(_at(call, budget.sum)) if budget.sum else Decimal(1)
    if amount is None or amount < 0:
        return Charge(budget, "", unreadable=budget.sum)
    if missing := [path for path, value in group.items() if not value]:
        return Charge(budget, "", unreadable=missing[0])
    apart = f" {jsonvalue.digest([budget.sum, group])[:32]}" if budget.sum or group else ""
    return Charge(budget, budget.entry + apart, amount)


def _at(value: object, path: str) -> object:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def _number(value: object) -> Decimal | None:
    """A float counts as it is written, so 0.1 and 0.2 make 0.3."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(repr(value) if isinstance(value, float) else value)
    return number if number.adjusted() < _DIGITS and int(number.as_tuple().exponent) >= -_DIGITS else None


def _group(value: object) -> str | None:
    """Spellings that the tool may take for the same share a budget: "a-1 " and "A-1", or 7 and "7"."""
    if (number := _number(value)) is not None:
        return _written(_EXACT.normalize(number))
    return unicodedata.normalize("NFKC", value).casefold().strip() if isinstance(value, str) else None


def _written(number: Decimal) -> str:
    return format(number, "f")


def _last(tx: Tx, charge: Charge) -> tuple[int, Decimal]:
    at, total = next(iter(tx.rows(_LAST, account=charge.account)), (0, 0))
    return at, Decimal(total)


def exceeded(tx: Tx, wanted: Sequence[Charge]) -> BudgetUse | None:
    """The first budget that has no room."""
    for charge in wanted:
        budget, period = charge.budget, int(charge.budget.period * 1000)
        limit = Decimal(budget.limit)
        if charge.unreadable:
            return BudgetUse(period, _written(limit), unreadable=charge.unreadable)
        before = tx.value(_FIRST, account=charge.account, since=tx.now - period)
        used = _EXACT.subtract(_last(tx, charge)[1], Decimal(before)) if before else Decimal(0)
        if _EXACT.add(used, charge.amount) > limit:
            amount = _written(charge.amount) if budget.sum else None
            per = ", ".join(path.removeprefix("args.") for path in budget.per)
            return BudgetUse(period, _written(limit), _written(used), amount, per)
    return None


def use(tx: Tx, made: Sequence[Charge]) -> None:
    for charge in made:
        if charge.unreadable:
            continue
        at, total = _last(tx, charge)
        at = max(at, tx.now)  # The totals stay in order when the clock steps back.
        tx.execute(
            """INSERT INTO budget_uses VALUES (:account, :at, :before, :after, :expires_at)
            ON CONFLICT (account, at) DO UPDATE SET total_after = excluded.total_after""",
            account=charge.account,
            at=at,
            before=_written(total),
            after=_written(_EXACT.add(total, charge.amount)),
            expires_at=at + int(charge.budget.period * 1000),
        )


def delete_expired(tx: Tx) -> None:
    tx.execute("DELETE FROM budget_uses WHERE expires_at <= :now", now=tx.now)
