"""Hold an AI agent's risky call until a person approves it."""

# The names load on first use, and `typing` not at all, so that the hook starts fast.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nodgate.client.approver import Approver
    from nodgate.client.decision import Answer, Decision, Denied
    from nodgate.client.gate import Gate
    from nodgate.client.sync import SyncGate
    from nodgate.core.request import Request
    from nodgate.errors import ConfigError, NodgateError

__all__ = [
    "Answer",
    "Approver",
    "ConfigError",
    "Decision",
    "Denied",
    "Gate",
    "NodgateError",
    "Request",
    "SyncGate",
]

_HOMES = {
    "Answer": "client.decision",
    "Approver": "client.approver",
    "ConfigError": "errors",
    "Decision": "client.decision",
    "Denied": "client.decision",
    "Gate": "client.gate",
    "NodgateError": "errors",
    "Request": "core.request",
    "SyncGate": "client.sync",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'nodgate' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"nodgate.{_HOMES[name]}"), name)
