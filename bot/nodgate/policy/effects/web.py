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
    hosts = sorted({match[1].lower() for match in matches})
    if reads:
        return labelled("downloads")._replace(reach=tuple(hosts))
    return labelled("sends")._replace(reach=(method, *hosts))
