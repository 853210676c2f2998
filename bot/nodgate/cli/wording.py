"""The command's words, from templates/cli. Nothing is read until something is said."""

from functools import cache
from pathlib import Path
from typing import Any

from nodgate.config import language as languages
from nodgate.config import locate

_config: Path | None = None
_language: str | None = None


def follow(config: Path | None) -> None:
    """From here on, speak the language of that config."""
    global _config, _language
    _config, _language = config, None


def speak(chosen: str) -> None:
    global _language
    _language = chosen


def language() -> str:
    global _language
    _language = _language or languages.configured(_config)
    return _language


@cache
def _catalogue(name: str) -> dict[str, Any]:
    return locate.read_toml(locate.shipped("templates") / "cli" / f"{name}.toml")


def words(key: str, /, **fields: object) -> str:
    """The fields go in as they are, so the caller escapes them."""
    table, _, name = key.partition(".")
    text: str = _catalogue(language())[table][name]
    return text.format_map(fields)


def say(key: str, /, **fields: object) -> None:
    print(words(key, **fields), flush=True)


def columns(key: str) -> list[str]:
    return words(key).split("|")


def term(name: str, table: str = "term") -> str:
    """One of our fixed names, such as a risk or a stage. One without a translation stands as it is."""
    translation: str = _catalogue(language())[table].get(name, name)
    return translation


def help_text(english: str) -> str:
    text: str = english if language() == "en" else _catalogue(f"help.{language()}").get(english, english)
    return text


def translate_help(command: Any) -> None:
    """Replaces the help of a command, its options and its subcommands."""
    parts = [] if language() == "en" else [command]
    for part in parts:
        part.help = part.help and help_text(part.help)
        parts += [*getattr(part, "params", ()), *getattr(part, "commands", {}).values()]


def translate(message: str) -> str:
    """For what the service, the hook or the config's checks have put in English."""
    if language() == "en":
        return message
    from nodgate.cli import messages

    return messages.translate(message, language())
