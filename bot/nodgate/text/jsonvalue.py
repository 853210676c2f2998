"""JSON that comes back exactly as it was sent, within the limits of a request."""

import json
import math
import os
import unicodedata
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from hashlib import sha256
from typing import Any

import msgspec

from nodgate.errors import NodgateError, refused

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
# Work on more than this leaves the event loop, so that it holds up no other request.
HEAVY_BYTES = 16 * 1024

_SCALARS = frozenset({str, int, bool, type(None)})

encode = msgspec.json.Encoder(decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def exact_number(text: str) -> float | Decimal:
    """A float where that would be written the same again, otherwise a Decimal."""
    number = float(text)
    return number if text == repr(number) or text.encode() == encode(number) else Decimal(text)


decode = msgspec.json.Decoder(float_hook=exact_number).decode


def dumps(value: object) -> str:
    return encode(value).decode()


def digest(value: object) -> str:
    """A hash that the order of keys does not change."""
    return sha256(_encode_sorted(value)).hexdigest()


def composed_digest(value: object) -> str:
    """As `digest`, and the same however accented letters are encoded."""
    return sha256(unicodedata.normalize("NFC", _encode_sorted(value).decode()).encode()).hexdigest()


def too_large() -> NodgateError:
    return refused("too_large.request", "The request is over 4 MiB. Send a path or a reference instead.")


def _too_deep() -> NodgateError:
    return refused("too_deep", "The request is nested over {depth} deep. Flatten it.", depth=MAX_DEPTH)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise ValueError("an object has the same key twice")
    return result


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_strict = json.JSONDecoder(
    parse_float=exact_number, parse_constant=_no_constant, object_pairs_hook=_unique_keys
)


def loads(body: bytes | str) -> Any:
    """Read JSON from outside. Whatever two parsers could read differently is refused."""
    if len(body) > MAX_BYTES:
        raise too_large()
    try:
        return _strict.decode(body if isinstance(body, str) else body.decode("utf-8-sig"))
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, InvalidOperation) as error:
        raise refused("invalid_json.syntax", "This is not valid JSON: {detail}.", detail=str(error)) from None


def plain(value: Any, room: int = MAX_DEPTH) -> Any:
    """A private copy made of JSON's own types, which the caller cannot change afterwards."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is dict or kind is list:
        if not room:
            raise _too_deep()
        if kind is list:
            return [item if type(item) in _SCALARS else plain(item, room - 1) for item in value]
        copy = {
            key if type(key) is str else _key(key): item if type(item) in _SCALARS else plain(item, room - 1)
            for key, item in value.items()
        }
        if len(copy) != len(value):
            raise NodgateError("invalid_request", "Two keys of one object are the same as text.")
        return copy
    if kind is float or kind is Decimal:
        if not (math.isfinite(value) if kind is float else value.is_finite()):
            raise NodgateError("invalid_request", f"{value} is not a JSON number. Send it as text.")
        return value
    return plain(_simpler(value), room)


def _key(key: object) -> str:
    text = plain(key)
    if type(text) not in (str, int):
        raise NodgateError("invalid_request", f"A key must be text, not {type(key).__name__}.")
    return str(text)


def _simpler(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    try:
        return msgspec.to_builtins(value, builtin_types=(Decimal,), enc_hook=_from_foreign)
    except RecursionError:
        raise _too_deep() from None


def _from_foreign(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    raise NodgateError(
        "invalid_request", f"A {type(value).__name__} cannot be shown to a person. Pass JSON values."
    )
