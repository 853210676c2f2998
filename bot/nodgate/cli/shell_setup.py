"""`--install-completion` and `--show-completion`. Click writes the script, and this has the shell load it."""

import os
import shlex
import subprocess
from pathlib import Path

import click
import platformdirs
import shellingham
from click.shell_completion import get_completion_class

from nodgate.cli.common import failure
from nodgate.cli.wording import say


def script(root: click.Command, shell: str) -> str:
    if not (completion := get_completion_class("powershell" if shell == "pwsh" else shell)):
        raise failure("invalid_request", "completion.unknown_shell")
    return completion(root, {}, "nodgate", "_NODGATE_COMPLETE").source()


def current_shell() -> str:
    try:
        return str(shellingham.detect_shell()[0])
    except shellingham.ShellDetectionFailure:
        raise failure("invalid_request", "completion.unknown_shell") from None


def _startup(shell: str, saved: Path) -> tuple[Path, str]:
    """The file that the shell reads as it starts, and a line for it that loads the script if it is there."""
    quoted = shlex.quote(str(saved))
    if shell == "bash":
        return Path.home() / ".bashrc", f"if [ -f {quoted} ]; then . {quoted}; fi"
    if shell == "zsh":
        ready = "(( $+functions[compdef] )) || { autoload -Uz compinit; compinit; }"
        folder = Path(os.environ.get("ZDOTDIR") or Path.home())
        return folder / ".zshrc", f"if [ -f {quoted} ]; then {ready}; . {quoted}; fi"
    ask = "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); $PROFILE"
    profile = subprocess.check_output([shell, "-NoProfile", "-Command", ask], encoding="utf-8").strip()
    quoted = "'" + str(saved).replace("'", "''") + "'"
    return Path(profile), f"if (Test-Path -LiteralPath {quoted}) {{ . {quoted} }}"


def install(root: click.Command, shell: str) -> None:
    text = script(root, shell)
    if shell == "fish":
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        saved = folder / "fish/completions/nodgate.fish"
    else:
        suffix = shell if shell in ("bash", "zsh") else "ps1"
        saved = platformdirs.user_data_path("nodgate", appauthor=False) / f"completion.{suffix}"
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(text, "utf-8")
    if shell != "fish":
        startup, line = _startup(shell, saved)
        startup.parent.mkdir(parents=True, exist_ok=True)
        if not startup.exists() or line.encode() not in startup.read_bytes():
            with startup.open("a", encoding="utf-8") as file:
                file.write(f"\n{line}\n")
    say("completion.installed", shell=shell, path=saved)
