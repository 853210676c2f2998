"""What is left of a request whose arguments were pruned, and how the audit log vouches for it."""

import re

from nodgate.core.request import Request
from nodgate.text import jsonvalue

MARK = "⟦pruned⟧"
"""Shown in place of the arguments. No agent can forge it, since cards escape its bracket."""

NO_ARGUMENTS = "{}"
STUB_START = '{"pruned":'
_STUB = re.compile(re.escape(STUB_START) + r"([0-9]{1,15})\}")


def stub(seq: int) -> str:
    """Stored in place of the context. It names the event that logged the pruning."""
    return f"{STUB_START}{seq}}}"


def event_of(context: str | None) -> int | None:
    return int(found[1]) if (found := _STUB.fullmatch(context or "")) else None


def seal(request: Request) -> str:
    """Vouches for what the digest covers besides the arguments, since that can no longer be worked out."""
    return jsonvalue.digest([request.digest, request.agent_id, request.tool, request.cwd])[:16]
