"""The kinds of value in a config file, read as people type them."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from nodgate.core import times
from nodgate.core.request import RISK_NAMES
from nodgate.core.request_fields import Risk


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint to add to a message, or nothing."""
    matches = difflib.get_close_matches(word.lower(), list(known), 1)
    return f'; did you mean "{matches[0]}"?' if matches else ""


def one_of(*names: str, aliases: Mapping[str, str] = {}) -> BeforeValidator:
    """A word from a list, in any case, with spaces or hyphens for underscores."""
    known = {**{name: name for name in names}, **aliases}

    def read(value: object) -> str:
        word = unicodedata.normalize("NFKC", str(value)).strip().lower().replace("-", "_").replace(" ", "_")
        if word not in known:
            listed = ", ".join(f'"{name}"' for name in names)
            raise ValueError(f"must be one of {listed}{nearest(word, names)}")
        return known[word]

    return BeforeValidator(read)


def _whole(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    return unicodedata.normalize("NFKC", value) if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _within_limit(seconds: float) -> float:
    if seconds > times.MAX_SECONDS:
        raise ValueError("must be at most 7 days")
    return seconds


OneOrMany = BeforeValidator(_as_list)
Whole = Annotated[int, BeforeValidator(_whole)]
Words = Annotated[tuple[str, ...], OneOrMany]
Seconds = Annotated[float, BeforeValidator(times.seconds)]
Timeout = Annotated[Seconds, AfterValidator(_within_limit)]
RiskLevel = Annotated[Risk, one_of("low", "medium", "high", "critical", aliases=RISK_NAMES)]
