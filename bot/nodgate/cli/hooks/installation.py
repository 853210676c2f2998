"""Installs and uninstalls, and shows the change."""

import difflib
import math
import os
import shutil
from pathlib import Path

from nodgate.cards import escape
from nodgate.cli.common import failure
from nodgate.cli.hooks import entries, places
from nodgate.cli.hooks.entries import Choices
from nodgate.cli.hooks.places import Place
from nodgate.cli.hooks.settings_file import Hooks, SettingsFile
from nodgate.cli.wording import say
from nodgate.client import address
from nodgate.config import locate, state
from nodgate.protocol import wire
from nodgate.protocol.hosts import HOSTS
from nodgate.text import secrets

DEFAULT_DELAY = 15
# Reading an answer and typing the next prompt takes longer than a yes.
DEFAULT_STOP_DELAY = 60
DEFAULT_WAIT = "1h"

_ADVICE = {
    ("claude", False): ("claude_sandbox",),
    ("codex", False): ("codex_forwarding", "codex_sandbox", "codex_trust"),
    ("codex", True): ("codex_enforcing", "codex_trust"),
    ("gemini", True): ("gemini_enforcing",),
}
"""By the host, and whether it enforces."""


def _seconds(option: str, text: str) -> int:
    return math.ceil(wire.duration_ms(option, text) / 1000)


def choose(host: str, enforce: bool, wait: str | None, delay: str | None, tell_stop: bool | None) -> Choices:
    enforce = enforce or "prompt" not in HOSTS[host].events.values()
    if delay is None:
        # Only Claude Code shows its prompt while the hook runs. Elsewhere a delay would only waste time.
        pause = DEFAULT_DELAY if host == "claude" and not enforce else 0
    elif enforce:
        raise failure("invalid_request", "hook.delay_unused")
    else:
        pause = 0 if delay.strip() in ("0", "0s") else _seconds("--delay", delay)
    if pause >= min(longest := _seconds("--wait", DEFAULT_WAIT if wait is None else wait), 3600):
        raise failure("invalid_request", "hook.delay_too_long", seconds=pause)
    stop_delay = DEFAULT_STOP_DELAY if delay is None and not (enforce and tell_stop) else pause
    return Choices(enforce, longest, pause, tell_stop is not False, stop_delay)


def _change(file: SettingsFile, hooks: Hooks, dry_run: bool) -> None:
    text = file.with_hooks(hooks)
    # The settings around ours may hold secrets, so no context is shown. They may share a line with ours, too.
    name, before, after = str(file.path), file.text.splitlines(), text.splitlines()
    for line in difflib.unified_diff(before, after, name, name, n=0, lineterm=""):
        print(escape.visible(secrets.mask(line).expandtabs(4)))
    if text == file.text:
        say("hook.unchanged", path=file.path)
    elif dry_run:
        say("hook.dry_run")
    else:
        file.write(text)
        say("hook.wrote", path=file.path)


def install(place: Place, choices: Choices, config: Path | None, dry_run: bool) -> None:
    file, folder, given = place.read(), locate.state_dir(config), None
    if os.environ.get("NODGATE_URL") or os.environ.get("NODGATE_TOKEN"):
        given = address.find(None, None, config, locate.AGENT_TOKEN_FILE)
    # What an earlier install was given stays, so that a change of mode needs no token.
    if given or (place.private_folder.exists() and not config):
        folder = place.private_folder
    _change(file, entries.added(file.hooks, place.host, folder, choices), dry_run)
    if dry_run:
        return
    if given:
        for private in (folder.parent.parent, folder):
            private.mkdir(0o700, parents=True, exist_ok=True)
        state.write_private(folder / locate.URL_FILE, given.url + "\n")
        state.write_private(folder / locate.AGENT_TOKEN_FILE, given.token + "\n")
    if folder == place.private_folder:
        say("hook.private", folder=folder)
    else:
        shutil.rmtree(place.private_folder, ignore_errors=True)
    _print_next_steps(place, choices)


def install_usual(place: Place, state_dir: Path) -> None:
    """With the default options, for the service of that folder whatever this shell names."""
    file, choices = place.read(), choose(place.host, False, None, None, None)
    file.write(file.with_hooks(entries.added(file.hooks, place.host, state_dir, choices)))
    _print_next_steps(place, choices)


def _print_next_steps(place: Place, choices: Choices) -> None:
    title = HOSTS[place.host].title
    mode = "enforcing" if choices.enforce else "forwarding_later" if choices.delay else "forwarding"
    for key in (mode, *_ADVICE.get((place.host, choices.enforce), ()), "restart"):
        say(f"hook.{key}", host=title, name=place.host, seconds=choices.delay)
    _mention_other(place, "hook.twice")


def uninstall(place: Place, dry_run: bool) -> None:
    file = place.read()
    _change(file, entries.removed(file.hooks), dry_run)
    if not dry_run:
        shutil.rmtree(place.private_folder, ignore_errors=True)
    _mention_other(place, "hook.left")


def _mention_other(place: Place, key: str) -> None:
    for project in (False, True):
        if (other := places.find(place.host, project)) != place and other.mentions(entries.EXECUTABLE):
            command = f"nodgate hook uninstall {place.host}{' --project' * project}"
            say(key, path=other.path, command=command)
