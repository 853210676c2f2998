"""Something that people are told, with nothing to decide."""

from msgspec import Struct


class Notice(Struct, frozen=True, omit_defaults=True):
    kind: str
    """Its key under `notice` in the catalogues."""
    fields: dict[str, str | int] = {}
    request_id: str | None = None
    """The request that it is about."""
