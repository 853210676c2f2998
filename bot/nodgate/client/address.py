"""Finds the service and a token: from what is given, the environment, or the state folder."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from nodgate.config import locate
from nodgate.core import net
from nodgate.errors import NodgateError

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


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8-sig").strip()
    except OSError:
        return None


def shell_token() -> str:
    return os.environ.get("NODGATE_TOKEN", "").strip()


def stored_token(file: Path) -> str:
    if token := _read(file):
        return token
    remedy = "Restart the service" if file.name == locate.OPERATOR_TOKEN_FILE else "Set NODGATE_TOKEN"
    raise NodgateError("unauthenticated", f"There is no token in {file}. {remedy}.")


def _own_token(file: Path, url: str, own_url: str | None) -> str:
    """It goes only to the folder's own service. Another local port may be a tunnel, or another user's."""
    if url and not (_same_service(url, own_url) if own_url else net.is_local_url(url)):
        raise NodgateError("unauthenticated", f"Set NODGATE_TOKEN for the service at {url}.")
    if not own_url:
        raise NodgateError(
            "unavailable",
            f"No service has listened with its state in {file.parent}. Start it with `nodgate serve`, "
            "or set NODGATE_URL and NODGATE_TOKEN.",
        )
    return stored_token(file)


def _same_service(url: str, own_url: str) -> bool:
    same_port = urlsplit(url).port == urlsplit(own_url).port
    return url == own_url or (same_port and net.is_local_url(url) and net.is_local_url(own_url))


def find(url: str | None, token: str | None, config: locate.ConfigPath, token_file: str) -> Address:
    url = (url or os.environ.get("NODGATE_URL") or "").strip().rstrip("/")
    token = (token or shell_token()).strip()
    if url and not _is_url(url):
        raise NodgateError("invalid_request", f"The service's URL must look like {DEFAULT_URL}.")
    if not (url and token):
        folder = locate.state_dir(config)
        own_url = _read(folder / locate.URL_FILE)
        token = token or _own_token(folder / token_file, url, own_url)
        url = url or own_url or DEFAULT_URL
    if not (token.isascii() and token.isprintable()):
        raise NodgateError("unauthenticated", "The token has characters that no token has. Copy it again.")
    return Address(url, token, net.proxy_for(url))
