"""Facts about addresses."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_local_url(url: str) -> bool:
    """Such a call never goes through the proxy that the environment names."""
    return is_loopback(urlsplit(url).hostname)
