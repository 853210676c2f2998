"""The SQL `IN (…)` for a list of IDs."""

from collections.abc import Sequence


class IdList:
    """Always as many parameters, so that a database prepares one statement. Format it into the SQL."""

    def __init__(self, most: int) -> None:
        self._names = [f"id{n}" for n in range(most)]

    def __str__(self) -> str:
        return f"IN ({', '.join(f':{name}' for name in self._names)})"

    def values(self, ids: Sequence[str]) -> dict[str, str]:
        return {name: ids[n % len(ids)] for n, name in enumerate(self._names)}
