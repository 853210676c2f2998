"""Which of its host's own guards a yes to a call would lift."""

import re

from nodgate.api.hooks.events import Event
from nodgate.protocol.hosts import CODEX

_EDITS = ("Write", "Edit", "MultiEdit", "NotebookEdit", "apply_patch")
_ALLOWED_IN_PLAN = ("Read", "Glob", "Grep", "WebFetch", "WebSearch", "AskUserQuestion", "ExitPlanMode")
# Codex does not say why it prompts for these, and a yes may run them outside its sandbox.
_SANDBOXED_BY_CODEX = ("Bash", "apply_patch", "write_stdin", "request_permissions")
_WAYS_OUT = ("dangerouslyDisableSandbox", "additional_permissions", "sandbox_permissions")
_PLAN_FILE = re.compile(r"[\\/]\.claude[\\/]plans[\\/][\w.-]+\.md\Z")
_NETWORK_PROMPT = re.compile(r"network-access (?:[\w+-]+://)?(\[[^\]\s]+\]|[^\s/:]+)(?::\d+)?")
_LONGEST = 256


def lifted(event: Event) -> list[str]:
    """The widest first."""
    hosts = _hosts(event)
    network = "network:" + ",".join(sorted({host.lower() for host in hosts}))
    leaves = any(event.arguments.get(name) not in (None, False, {}, "use_default") for name in _WAYS_OUT)
    unmarked = event.host is CODEX and event.moment == "prompt" and event.tool in _SANDBOXED_BY_CODEX
    guards = {
        "remote": event.remote,
        "sandbox": leaves or (unmarked and not hosts) or len(network) > _LONGEST or not network.isprintable(),
        network: bool(hosts),
        "plan": _held_by_plan(event) and (event.moment == "prompt" or _may_change_the_project(event)),
    }
    return [guard for guard, applies in guards.items() if applies]


def host_must_judge(event: Event) -> bool:
    """Whether a guard applies that the request does not name, so that no rule or grant has weighed it."""
    guards = lifted(event)
    return len(guards) > 1 or (_held_by_plan(event) and "plan" not in guards)


def prompted_host(event: Event) -> str | None:
    """The network host that a command of Codex wants to reach, while it is running."""
    if event.host is not CODEX or event.moment != "prompt" or not event.network_prompt:
        return None
    return found[1] if (found := _NETWORK_PROMPT.fullmatch(event.reason or "")) else None


def _hosts(event: Event) -> list[str]:
    if host := prompted_host(event):
        return [host]
    if event.tool == "SandboxNetworkAccess":
        return [str(event.arguments.get("host"))]
    declared = event.arguments.get("allowed_domains") if event.is_shell else None
    return [str(host) for host in (declared if isinstance(declared, list) else [declared]) if host]


def _held_by_plan(event: Event) -> bool:
    return event.planning and event.tool not in _ALLOWED_IN_PLAN


def _may_change_the_project(event: Event) -> bool:
    edits = event.tool in _EDITS and not _PLAN_FILE.search(str(event.arguments.get("file_path")))
    return edits or event.is_shell
