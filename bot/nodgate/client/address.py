"""Finds the service and a token: from what is given, the environment, or the state folder."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from nodgate.config import locate
from nodgate.core import net
from nodgate.core.errors import NodgateError

DEFAULT_URL = "http://127.0.0.1:8787"


class Address(NamedTuple):
    url: str
    token: str
    proxy: str | None


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = "@" not in parts.netloc and not (parts.query or parts.fragment)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and plain
    except ValueError:
        return False


def _proxy(url: str) -> str | None:
    """Not left to aiohttp, which would also take a password from ~/.netrc, and refuse it beside a token."""
    parts = urlsplit(url)
    if net.is_local_url(url) or proxy_bypass(parts.netloc):
        return None
    proxy = getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig").strip()
    except OSError:
        return None


def find(url: str | None, token: str | None, config: locate.ConfigPath, token_file: str) -> Address:
    url = (url or os.environ.get("NODGATE_URL") or "").strip().rstrip("/")
    token = (token or os.environ.get("NODGATE_TOKEN") or "").strip()
    if url and not _is_url(url):
        raise NodgateError("invalid_request", f"The service's URL must look like {DEFAULT_URL}.")
    if not (url and token):
        folder = locate.state_dir(config)
        own_url = _read(folder / locate.URL_FILE) or DEFAULT_URL
        url = url or own_url
        # The tokens in the state folder are for this machine's service, and go to no other.
        if not token and not (url == own_url or net.is_local_url(url)):
            raise NodgateError("unauthenticated", f"Set NODGATE_TOKEN for the service at {url}.")
        token = token or _read(folder / token_file) or ""
        if not token:
            raise NodgateError(
                "unavailable",
                f"There is no token in {folder}. Start the service with `nodgate serve`, "
                "or set NODGATE_URL and NODGATE_TOKEN.",
            )
    if not (token.isascii() and token.isprintable()):
        raise NodgateError("unauthenticated", "The token has characters that no token has. Copy it again.")
    return Address(url, token, _proxy(url))
