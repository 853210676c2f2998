"""What all wire models share, and the checks on an operation's input."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from nodgate.core.times import MAX_SECONDS, seconds
from nodgate.errors import refused
from nodgate.text import jsonvalue

Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
Path = Annotated[str, Meta(max_length=4096)]
Note = Annotated[str, Meta(max_length=65536)]
Duration = float | str
"""Seconds, or text such as "5m"."""
Count = Annotated[int, Meta(ge=0, le=2**47)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]


class Input(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Nothing(Input, frozen=True):
    pass


class Ref(Input, frozen=True):
    id: Name
    """An ID or a code."""


InputT = TypeVar("InputT", bound=Input)


def encode(fields: object) -> tuple[Any, bytes]:
    """An operation's input as plain values and as JSON, if it is within the limits of a request."""
    fields = jsonvalue.plain(fields, jsonvalue.MAX_DEPTH + 1)
    try:
        text = jsonvalue.encode(fields)
    except UnicodeEncodeError:
        raise refused(
            "invalid_request.surrogate", "The text has a lone surrogate, so it is not Unicode."
        ) from None
    except ValueError:
        raise refused("invalid_request.digits", "A number has too many digits. Send it as text.") from None
    if len(text) > jsonvalue.MAX_BYTES:
        raise jsonvalue.too_large()
    return fields, text


def parse(model: type[InputT], fields: object) -> InputT:
    """Check an operation's input against its model."""
    try:
        return msgspec.convert(encode(fields)[0], model)
    except msgspec.ValidationError as error:
        raise refused("invalid_request.field", "{detail}.", detail=str(error)[:300]) from None


def duration_ms(name: str, duration: Duration, most: float = MAX_SECONDS) -> int:
    try:
        length = seconds(duration)
    except ValueError:
        raise refused(
            "invalid_request.duration",
            '`{name}` must be a time above zero: seconds, or text such as "90s", "5m" or "2h".',
            name=name,
        ) from None
    if length > most:
        raise refused(
            "too_long",
            "`{name}` is over {days} days. Give a shorter time.",
            name=name,
            days=round(most / 86400),
        )
    return max(1, int(length * 1000))


def given(**fields: Any) -> dict[str, Any]:
    """Without those that are None."""
    return {name: value for name, value in fields.items() if value is not None}
