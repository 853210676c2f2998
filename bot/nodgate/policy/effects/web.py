"""What an HTTP request does."""

import re
from collections.abc import Sequence

from nodgate.policy.effects import signs
from nodgate.policy.effects.described import UNKNOWN, Described, strongest
from nodgate.policy.effects.schema import labelled

# Strict, since clients disagree on the host of a URL with a user name, a backslash or a glob.
_URL = re.compile(
    r"(?:https?://)?((?:[a-z0-9_.-]+|\[[0-9a-f:]+\])(?::\d+)?)(/[^?#]*)?(?:[?#].*)?", re.IGNORECASE | re.ASCII
)
_LOOPBACK = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?")
# A development server takes the next free port. Any other port may be a database's or Docker's.
_DEVELOPMENT = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):(?:300\d|400\d|420\d|432\d|500\d|517\d|800\d)")
_AUTHORITY = re.compile(r"[a-z][a-z0-9+]{0,15}://([^/?#\s]+)\S*", re.IGNORECASE)


def hosts_in(words: Sequence[str | None]) -> list[str]:
    """Of those that are URLs."""
    return sorted({match[1] for word in words if word and (match := _AUTHORITY.fullmatch(word))})


def _place(match: re.Match[str], with_path: bool) -> str:
    if _DEVELOPMENT.fullmatch(host := match[1].lower()):
        return f"localhost:{host[-4:-1]}x"
    return host + (match[2] or "") if with_path and not _LOOPBACK.fullmatch(host) else host


def describe(method: str, urls: Sequence[str | None]) -> Described:
    method = method.upper()
    if sign := signs.of_method(method):
        return sign
    matches = [match for url in urls if url and (match := _URL.fullmatch(url))]
    reads = method in ("GET", "HEAD", "OPTIONS")
    if not reads:
        steps = (step for match in matches for step in (match[2] or "").split("/"))
        if sign := strongest(map(signs.of_name, steps)):
            return sign
    if not matches or len(matches) < len(urls):
        return UNKNOWN
    if reads:
        return labelled("downloads")._replace(
            reach=tuple(sorted({_place(match, False) for match in matches}))
        )
    # Many APIs take a POST for anything, so beyond this machine the path is part of the target.
    places = {_place(match, True) for match in matches}
    return labelled("sends")._replace(reach=(method, *sorted(places)))
