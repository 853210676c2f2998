"""Weekly hours, such as "Mon-Fri 09:00-18:00", by the clocks of one time zone."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

_DAY = 24 * 60
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {
    spelling: number
    for number, name in enumerate(_NAMES)
    for spelling in (name, name[:3], name[:4], name[:5], "周" + "一二三四五六日"[number])
}
_SHIFT = re.compile(r"(\D*)(?:(\d\d?):([0-5]\d) *- *(\d\d?):([0-5]\d))?")


class Shift(NamedTuple):
    days: frozenset[int]
    """On which it starts. Monday is 0."""
    start: int
    end: int
    """Minutes after the midnight that begins its day, so an overnight shift ends past 1440."""


def zone(name: str) -> ZoneInfo:
    """Raises ValueError."""
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise ValueError(f'"{name}" is no known time zone; write one such as "Asia/Shanghai"') from None


def _days(text: str) -> Iterator[int]:
    for span in re.sub(" *- *", "-", text).replace(",", " ").split() or ["mon-sun"]:
        names = span.split("-")
        if len(names) > 2 or not all(name in _WEEKDAYS for name in names):
            raise ValueError(f'"{span}" is no day or range of days; write one such as "Sat" or "Mon-Fri"')
        first, last = _WEEKDAYS[names[0]], _WEEKDAYS[names[-1]]
        yield from ((first + day) % 7 for day in range((last - first) % 7 + 1))


@lru_cache(1024)
def shift(text: str) -> Shift:
    """Without days it is every day, and without times all day. Raises ValueError."""
    written = re.sub("[–—~至]", "-", unicodedata.normalize("NFKC", text)).strip().lower()
    if not written or not (found := _SHIFT.fullmatch(written)):
        raise ValueError(
            f'"{text}" must be days and 24-hour times, such as "Mon-Fri 09:00-18:00", or a list of those'
        )
    start, end = (
        (int(found[2]) * 60 + int(found[3]), int(found[4]) * 60 + int(found[5])) if found[2] else (0, _DAY)
    )
    if start >= _DAY or end > _DAY:
        raise ValueError(f'"{text}" has a time that no day has; a night is written "22:00-06:00"')
    if end < start < 13 * 60 and len(found[4]) == 1:
        raise ValueError(
            f'"{text}" needs 24-hour times: end it at 17:00 for an afternoon, or 05:00 for a night'
        )
    return Shift(frozenset(_days(found[1])), start, end if end > start else end + _DAY)


def on_duty_until(hours: Sequence[str], timezone: str, now: int) -> int | None:
    """When the present shift ends, which may be as another begins. None outside the hours.

    Clocks that skip a time or show it twice give it one moment all the same, so shifts still meet.
    """
    local = zone(timezone)
    today = datetime.combine(datetime.fromtimestamp(now / 1000, local).date(), time(), local)

    def moment(midnight: datetime, minutes: int) -> int:
        return int((midnight + timedelta(minutes=minutes)).timestamp() * 1000)

    ends = (
        moment(midnight, each.end)
        for midnight in (today - timedelta(days=1), today)
        for each in map(shift, hours)
        if midnight.weekday() in each.days and moment(midnight, each.start) <= now
    )
    return max((end for end in ends if end > now), default=None)
