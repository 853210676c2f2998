"""Installs and uninstalls, shows the change, and offers the preset that goes with a hook."""

import difflib
import math
import os
import shutil
import sys
from pathlib import Path

import typer

from nodgate.cards import escape
from nodgate.cli.common import call
from nodgate.cli.hooks import entries, places
from nodgate.cli.hooks.entries import Choices
from nodgate.cli.hooks.places import Place
from nodgate.cli.hooks.settings_file import Hooks, SettingsFile
from nodgate.client import address
from nodgate.config import locate, state
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.hosts import HOSTS
from nodgate.text import secrets

DEFAULT_DELAY = 15
# Reading an answer and typing the next prompt takes longer than a yes.
DEFAULT_STOP_DELAY = 60

_CAVEATS = {
    ("codex", False): "Codex shows its own prompt only once the hook has given up, after --wait.",
    ("codex", True): "Codex may still ask at the terminal after a yes, as its own approval policy says.",
    ("gemini", True): "Gemini CLI cannot forward prompts, and still asks at the terminal as its policy says.",
}

PRESET = "coding"


def _seconds(option: str, text: str) -> int:
    return math.ceil(wire.duration_ms(option, text) / 1000)


def choose(host: str, enforce: bool, wait: str, delay: str | None, tell_stop: bool | None) -> Choices:
    enforce = enforce or "prompt" not in HOSTS[host].events.values()
    if delay is None:
        # Only Claude Code shows its prompt while the hook runs. Elsewhere a delay would only waste time.
        pause = DEFAULT_DELAY if host == "claude" and not enforce else 0
    elif enforce:
        raise NodgateError("invalid_request", "--delay is for forwarded prompts. Enforcing asks at once.")
    else:
        pause = 0 if delay.strip() in ("0", "0s") else _seconds("--delay", delay)
    if pause >= min(longest := _seconds("--wait", wait), 3600):
        raise NodgateError("invalid_request", f"--delay ({pause} s) must be under --wait, and under an hour.")
    stop_delay = DEFAULT_STOP_DELAY if delay is None and not enforce else pause
    return Choices(enforce, longest, pause, not enforce if tell_stop is None else tell_stop, stop_delay)


def _change(file: SettingsFile, hooks: Hooks, dry_run: bool) -> None:
    text = file.with_hooks(hooks)
    # The settings around ours may hold secrets, so no context is shown. They may share a line with ours, too.
    name, before, after = str(file.path), file.text.splitlines(), text.splitlines()
    for line in difflib.unified_diff(before, after, name, name, n=0, lineterm=""):
        print(escape.visible(secrets.mask(line).expandtabs(4)))
    if text == file.text:
        print(f"{file.path} needs no change.")
    elif dry_run:
        print("Nothing was written.")
    else:
        file.write(text)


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
        print(f"The hook's URL and token are kept in {folder}.")
    else:
        shutil.rmtree(place.private_folder, ignore_errors=True)
    _print_next_steps(place, choices)


def _print_next_steps(place: Place, choices: Choices) -> None:
    title = HOSTS[place.host].title
    if choices.enforce:
        print(f"Every call of {title} now goes through nodgate, and is blocked while the service is down.")
    else:
        when = f"after {choices.delay} s" if choices.delay else "at once"
        print(f"The prompts of {title} now reach you {when}.")
    if caveat := _CAVEATS.get((place.host, choices.enforce)):
        print(caveat)
    if place.host == "codex":
        print("Codex skips a hook until you trust it: open /hooks in Codex.")
    print(f"Restart {title}. `nodgate hook status {place.host}` checks the hook.")
    _mention_other(place, "It is also installed in {path}, so you may be asked twice. Remove one: {command}")


def uninstall(place: Place, dry_run: bool) -> None:
    file = place.read()
    _change(file, entries.removed(file.hooks), dry_run)
    if not dry_run:
        shutil.rmtree(place.private_folder, ignore_errors=True)
    _mention_other(place, "It is still installed in {path}. To remove that: {command}")


def _mention_other(place: Place, message: str) -> None:
    for project in (False, True):
        if (other := places.find(place.host, project)) != place and other.mentions(entries.EXECUTABLE):
            command = f"nodgate hook uninstall {place.host}{' --project' * project}"
            print(message.format(path=other.path, command=command))


def offer_preset(config: Path | None, wanted: bool | None) -> None:
    """Without it, every read of a file would ask."""
    from nodgate.config import edit  # Slow to import.
    from nodgate.policy import presets

    draft = edit.Draft(config)
    approval = draft.settings().approval
    if PRESET in approval.presets:
        return
    print(f"\n{PRESET}: {presets.available()[PRESET]}.")
    if wanted is None and not sys.stdin.isatty():
        print(f"To add this preset to {draft.path}, run the same command with --preset.")
        return
    if not (wanted or typer.confirm(f"Add the `{PRESET}` preset?", default=True)):
        return
    draft.set((*edit.APPROVAL, "presets"), [*approval.presets, PRESET])
    draft.save()
    print(f"Added it to {draft.path}.")
    if not approval.workspaces:
        print('Name your code folders there too, under [security.approval]: workspaces = ["~/code"]')
    try:
        call(config, "reload", list[str])
    except NodgateError:
        print("It takes effect when the service next starts or reloads.")
