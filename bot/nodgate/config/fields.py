"""Kinds of value that several tables of the config share."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo

from nodgate.config import locate
from nodgate.policy.values import Whole


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return locate.beside((info.context or {}).get("path"), path)


def url_with(*schemes: str) -> AfterValidator:
    def read(url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:  # Its message would quote a part of the password.
            raise ValueError(
                "has no readable host and port; in a password, write / # ? as %2F %23 %3F"
            ) from None
        if parts.scheme not in schemes or not parts.hostname or port == 0:
            raise ValueError("must be a URL that starts with " + " or ".join(f"{s}://" for s in schemes))
        return url.strip().rstrip("/")

    return AfterValidator(read)


def origin_of(url: str) -> str:
    """Read by the parser that aiohttp connects by. Raises ValueError, which never quotes the URL."""
    from yarl import URL  # Slow to import.

    try:
        parsed = URL(url)
        if parsed.scheme in ("https", "http") and parsed.host and "@" not in parsed.raw_authority:
            return str(parsed.origin())
    except ValueError:
        pass
    raise ValueError("must be a URL that starts with https:// or http://, with no user or password")


def _origin(url: str) -> str:
    origin = origin_of(url := url.strip())
    if "*" in url or any(mark in url.partition("://")[2].rstrip("/") for mark in "/?#"):
        raise ValueError('must be only a scheme, a host and perhaps a port, such as "https://jobs.example"')
    return origin


WebOrigin = Annotated[str, AfterValidator(_origin)]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
Positive = Annotated[Whole, Field(gt=0)]
