"""Sends a sample event through each installed hook. The service answers it and notifies nobody."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from nodgate import hook
from nodgate.cli.hooks import entries, places
from nodgate.cli.hooks.places import Place
from nodgate.cli.hooks.settings_file import Hooks
from nodgate.config import locate
from nodgate.errors import NodgateError
from nodgate.protocol.hosts import HOSTS, PROBE_REPLY, PROBE_TOOL

_PROBE_SECONDS = 2
_MODES = {"before": "enforce", "prompt": "forward"}


class Finding(NamedTuple):
    host: str
    settings: str
    mode: str | None
    ok: bool
    detail: str

    @property
    def never_shown(self) -> list[str]:
        """What the host keeps from a hook, so that no rule holds for it."""
        own = ["any call that it allows by itself (--enforce sees those)"] * (self.mode == "forward")
        return [*own, *HOSTS[self.host].never_shows] if self.mode else []

    @property
    def line(self) -> str:
        mode = f" ({self.mode})" if self.mode else ""
        return f"{HOSTS[self.host].title} hook{mode} in {self.settings}: {self.detail}"


def examine(hosts: Iterable[str], config: Path | None) -> list[Finding]:
    findings = []
    for place in places.everywhere(hosts):
        try:
            file = place.read()
        except NodgateError as error:
            if place.mentions(entries.EXECUTABLE):
                findings.append(Finding(place.host, str(place.path), None, False, error.message))
            continue
        for event, handler in entries.ours(file.hooks):
            if mode := _MODES.get(HOSTS[place.host].events.get(event, "")):
                fault = _switched_off(file.values, handler) or _fault(place, event, handler, config)
                fault = fault or _missing_event(place, file.hooks)
                detail = fault or "it answered a sample event."
                findings.append(Finding(place.host, str(place.path), mode, not fault, detail))
    return findings


def _missing_event(place: Place, hooks: Hooks) -> str | None:
    installed = {event for event, _ in entries.ours(hooks)}
    for event, moment in HOSTS[place.host].events.items():
        if moment == "skill" and event not in installed:
            return f"without `{event}` a skill's shell lines pass unchecked. {_again(place)}"
    return None


def _again(place: Place) -> str:
    return f"Run `nodgate hook install {place.host}` again, with the same options."


def _switched_off(values: dict[str, Any], handler: dict[str, Any]) -> str | None:
    if handler.get("async"):
        return "`async` lets the call run without waiting for it. Remove that setting."
    if values.get("disableAllHooks") is True:
        return "`disableAllHooks` turns it off. Remove that setting."
    if not isinstance(switches := values.get("hooksConfig"), dict):
        return None
    if switches.get("enabled") is False:
        return "`hooksConfig.enabled` turns it off. Remove that setting."
    if (
        isinstance(names := switches.get("disabled"), list)
        and handler.get("name", handler["command"]) in names
    ):
        return "`hooksConfig.disabled` lists it. Take it off that list."
    return None


def _fault(place: Place, event: str, handler: dict[str, Any], config: Path | None) -> str | None:
    """A project's settings may be a stranger's, so only our own program runs, and only on our own folders."""
    again = _again(place)
    program, *arguments = entries.words_of(handler)
    if program != entries.EXECUTABLE and Path(program).resolve() != entries.executable().resolve():
        return f"it runs {program}, which is not this installation's. {again}"
    try:
        invocation = hook.Invocation(arguments)
    except (LookupError, ValueError):
        return f"its command line is not one that {entries.EXECUTABLE} takes. {again}"
    if invocation.host != place.host:
        return f"it speaks the dialect of {invocation.host}. {again}"
    known = (locate.state_dir(config), place.private_folder)
    if invocation.folder and Path(invocation.folder) not in known:
        return f"it uses the service of {invocation.folder}, not that of this config. {again}"
    limit = handler.get("timeout")
    if not isinstance(limit, int | float):
        limit = 60_000 if place.host == "gemini" else 600
    if limit / (1000 if place.host == "gemini" else 1) <= invocation.wait + hook.GRACE:
        return f"the host's `timeout` ends before the hook's wait does, and the call may then run. {again}"

    sample = {"hook_event_name": event, "tool_name": PROBE_TOOL, "tool_input": {}}
    command = [str(entries.executable()), *arguments, "--wait", str(_PROBE_SECONDS)]
    done = subprocess.run(command, input=json.dumps(sample), capture_output=True, encoding="utf-8")
    if PROBE_REPLY in done.stdout:
        return None
    said = done.stderr.strip().removeprefix("nodgate: ")
    if done.stdout:
        output = json.loads(done.stdout)
        said = output.get("reason") or output["hookSpecificOutput"]["permissionDecisionReason"]
    return said.removeprefix(hook.BLOCKED).removesuffix(hook.ADVICE).strip() or f"it gave no answer. {again}"
