"""Which server to reach, under what name, and with what of our environment."""

import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from nodgate.errors import NodgateError

_NO_NAME = re.compile(
    r"-.*|.*[^\w.-].*|env|npx|bunx?|node|deno|pnpm|dlx|uvx?|pipx|run|py|python[\d.]*", re.DOTALL
)
_HEADER = re.compile(r"\s*([\w-]+)\s*:\s*([ -~]*?)\s*", re.ASCII)


def name_of(command: Sequence[str], url: str | None) -> str:
    """From what the user typed. A server that chose its own name could take one that the policy trusts."""
    if url is not None:
        try:
            address = urlsplit(url)
            if address.scheme in ("http", "https") and address.hostname and address.port != 0:
                return address.hostname
        except ValueError:
            pass
        raise NodgateError("invalid_request", "--url must look like https://example.com/mcp.")
    last_parts = (
        re.split(r"[/\\]", word.rstrip("/\\"))[-1] for word in command if not re.match(r"\w+=[^=]", word)
    )
    stems = (re.sub(r"(@|==).*|\.(py|[cm]?js|ts|exe|cmd)$", "", last) for last in last_parts)
    return next((stem for stem in stems if stem and not _NO_NAME.fullmatch(stem)), "mcp")


def environment() -> dict[str, str]:
    """All of ours, as the host meant it for the server, but nodgate's variables and copies of its tokens."""
    ours = {name: value.strip() for name, value in os.environ.items() if name.upper().startswith("NODGATE_")}
    tokens = [value for name, value in ours.items() if value and name.upper().endswith("TOKEN")]
    return {
        name: value
        for name, value in os.environ.items()
        if name not in ours and not any(token in value for token in tokens)
    }


def headers(lines: Sequence[str]) -> dict[str, str]:
    """`${NAME}` stands for a variable, so that a secret need not be on the command line."""
    variables = environment()

    def value_of(mention: re.Match[str]) -> str:
        if mention[1] not in variables:
            raise NodgateError(
                "invalid_request", f"--header names {mention[1]}, which is not set or is nodgate's own."
            )
        return variables[mention[1]].strip()

    found = [_HEADER.fullmatch(re.sub(r"\$\{(\w+)\}", value_of, line)) for line in lines]
    if not all(found):
        raise NodgateError("invalid_request", '--header must look like "Name: value", in ASCII.')
    return {header[1]: header[2] for header in found if header}
