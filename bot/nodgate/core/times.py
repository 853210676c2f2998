"""Times are whole milliseconds since 1970. Durations that people give are in seconds."""

import re
import time
import unicodedata
from datetime import UTC, datetime

MAX_SECONDS = 7 * 24 * 3600

_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds 秒 秒钟",
        60: "m min mins minute minutes 分 分钟",
        3600: "h hr hrs hour hours 时 小时",
        86400: "d day days 天",
        604800: "w week weeks 周",
    }.items()
    for name in names.split()
}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,6})?"
_TERM = re.compile(rf"({_NUMBER}) *([^\W\d_]+) *")


def now() -> int:
    return time.time_ns() // 1_000_000


def iso(moment: int) -> str:
    return datetime.fromtimestamp(moment / 1000, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def seconds(duration: object) -> float:
    """Read 300, "300", "5m" or "1h 30 min". Raises ValueError."""
    total = 0.0
    if isinstance(duration, int | float) and not isinstance(duration, bool):
        total = duration
    elif isinstance(duration, str) and len(duration) < 64:
        text = unicodedata.normalize("NFKC", duration).strip().lower()
        terms = _TERM.findall(text)
        if re.fullmatch(_NUMBER, text):
            total = float(text)
        elif not _TERM.sub("", text) and all(unit in _UNITS for _, unit in terms):
            total = sum(float(number) * _UNITS[unit] for number, unit in terms)
    if not 0 < total < 1e11:
        raise ValueError('must be a time above zero: seconds, or text such as "90s", "5m" or "2h"')
    return total
