"""Sends a sample event through each installed hook. The service answers it and notifies nobody."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nodgate import hook
from nodgate.cli.hooks import entries, places
from nodgate.cli.hooks.places import Place
from nodgate.cli.hooks.settings_file import Hooks
from nodgate.cli.wording import translate, words
from nodgate.config import locate
from nodgate.errors import ConfigError, NodgateError
from nodgate.protocol.hosts import HOSTS, PROBE_REPLY, PROBE_TOOL

_PROBE_SECONDS = 2
_MODES = {"before": "enforce", "prompt": "forward"}


class Finding(NamedTuple):
    host: str
    settings: str
    mode: str | None
    ok: bool
    detail: str
    outdated: bool = False

    @property
    def result(self) -> Literal["ok", "warning", "fault"]:
        return "fault" if not self.ok else "warning" if self.outdated else "ok"

    @property
    def never_shown(self) -> list[str]:
        """What the host keeps from a hook, so that no rule holds for it."""
        own = [words("hook.own_allows")] * (self.mode == "forward")
        return [*own, *map(translate, HOSTS[self.host].never_shows)] if self.mode else []

    @property
    def line(self) -> str:
        mode = words(f"hook.{self.mode}") if self.mode else ""
        return words(
            "hook.line", host=HOSTS[self.host].title, mode=mode, path=self.settings, detail=self.detail
        )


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
                if missing := _missing_event(place, file.hooks, "skill"):
                    fault = fault or words("hook.no_skill_event", event=missing, again=_again(place))
                lacking = _missing_event(place, file.hooks, "typed", "ended")
                detail = words(
                    "hook.outdated" if lacking else "hook.answered", event=lacking, again=_again(place)
                )
                findings.append(
                    Finding(place.host, str(place.path), mode, not fault, fault or detail, bool(lacking))
                )
    return findings


def with_workspace_fault(findings: list[Finding], config: Path | None) -> list[Finding]:
    """A hook that answers is still of little use while every edit asks."""
    from nodgate.cli.setup import workspaces  # Slow to import.
    from nodgate.config import load

    try:
        if not (findings and workspaces.are_missing(load.load(config, need_token=False))):
            return findings
    except ConfigError:  # The service may still run on the file as it was.
        return findings
    return [
        f._replace(ok=False, detail=words("hook.no_workspace", name=f.host)) if f.ok else f for f in findings
    ]


def _missing_event(place: Place, hooks: Hooks, *moments: str) -> str | None:
    installed = {event for event, _ in entries.ours(hooks)}
    events = HOSTS[place.host].events
    return next((event for event in events if events[event] in moments and event not in installed), None)


def _again(place: Place) -> str:
    return words("hook.again", name=place.host)


def _switched_off(values: dict[str, Any], handler: dict[str, Any]) -> str | None:
    if handler.get("async"):
        return words("hook.is_async")
    if values.get("disableAllHooks") is True:
        return words("hook.turned_off", setting="disableAllHooks")
    if not isinstance(switches := values.get("hooksConfig"), dict):
        return None
    if switches.get("enabled") is False:
        return words("hook.turned_off", setting="hooksConfig.enabled")
    if (
        isinstance(names := switches.get("disabled"), list)
        and handler.get("name", handler["command"]) in names
    ):
        return words("hook.listed_off")
    return None


def _fault(place: Place, event: str, handler: dict[str, Any], config: Path | None) -> str | None:
    """A project's settings may be a stranger's, so only our own program runs, and only on our own folders."""
    again = _again(place)
    program, *arguments = entries.words_of(handler)
    if program != entries.EXECUTABLE and Path(program).resolve() != entries.executable().resolve():
        return words("hook.other_program", program=program, again=again)
    try:
        invocation = hook.Invocation(arguments)
    except (LookupError, ValueError):
        return words("hook.bad_line", program=entries.EXECUTABLE, again=again)
    if invocation.host != place.host:
        return words("hook.other_host", name=invocation.host, again=again)
    known = (locate.state_dir(config), place.private_folder)
    if invocation.folder and Path(invocation.folder) not in known:
        return words("hook.other_service", folder=invocation.folder, again=again)
    limit = handler.get("timeout")
    if not isinstance(limit, int | float):  # The host's default.
        limit = 60_000 if place.host == "gemini" else 600
    if limit / entries.units_per_second(place.host) <= invocation.wait + hook.GRACE:
        return words("hook.short_timeout", again=again)

    sample = {"hook_event_name": event, "tool_name": PROBE_TOOL, "tool_input": {}}
    command = [str(entries.executable()), *arguments, "--wait", str(_PROBE_SECONDS)]
    done = subprocess.run(command, input=json.dumps(sample), capture_output=True, encoding="utf-8")
    if PROBE_REPLY in done.stdout:
        return None
    said = done.stderr.strip().removeprefix("nodgate: ")
    if done.stdout:
        output = json.loads(done.stdout)
        said = output.get("reason") or output["hookSpecificOutput"]["permissionDecisionReason"]
    cause = said.removeprefix(hook.BLOCKED).removesuffix(hook.ADVICE).strip()
    return translate(cause) or words("hook.silent", again=again)
