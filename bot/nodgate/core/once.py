"""A property that is computed when it is first needed."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Once(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, so a slow one holds up the rest."""

    def __init__(self, work: Callable[[Any], T]) -> None:
        self._work = work

    def __get__(self, instance: object, owner: type) -> T:
        value = instance.__dict__[self._work.__name__] = self._work(instance)
        return value
