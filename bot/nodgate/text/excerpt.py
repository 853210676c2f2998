"""The start of a JSON value, for lists."""

from itertools import islice
from typing import Any

from nodgate.text.secrets.places import CONTEXT_KEYS


def excerpt(value: Any, length: int) -> Any:
    """No more of a value than a line of that length could show, with margin for masks."""

    def start(value: Any) -> Any:
        nonlocal length
        length -= 1
        if isinstance(value, str):
            return value[:4000]
        if isinstance(value, dict):
            kept = {key[:4000]: start(item) for key, item in islice(value.items(), 500) if length > 0}
            # These say how the rest is masked.
            return kept | {key: value[key][:4000] for key in CONTEXT_KEYS if isinstance(value.get(key), str)}
        return [start(item) for item in value[:500] if length > 0] if isinstance(value, list) else value

    return start(value)
