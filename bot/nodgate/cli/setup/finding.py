"""One line of `nodgate doctor`."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    check: str
    result: Literal["ok", "warning", "fault"]
    detail: str
    """With the remedy, unless all is well."""
