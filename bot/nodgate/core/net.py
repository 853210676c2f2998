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


def proxy_for(url: str) -> str | None:
    """Not left to aiohttp, which would also take a password from ~/.netrc, and refuse it beside a token."""
    if is_local_url(url):
        return None
    from urllib.request import getproxies, proxy_bypass  # Slow to import.

    parts = urlsplit(url)
    proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
