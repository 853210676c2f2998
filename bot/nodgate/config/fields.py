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


LocalPath = Annotated[Path, AfterValidator(_beside_config)]
Positive = Annotated[Whole, Field(gt=0)]
