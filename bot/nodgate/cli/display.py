"""Requests as the command line shows them: masked, with every character visible."""

import sys
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from nodgate.cards import escape, plain
from nodgate.cli.common import confirmed, failure, tell
from nodgate.cli.options import given_config
from nodgate.cli.wording import language, words
from nodgate.core import times
from nodgate.core.history.audit import Event
from nodgate.core.request import Detail, Request
from nodgate.errors import ConfigError
from nodgate.text import secrets
from nodgate.text.jsonvalue import decode

if TYPE_CHECKING:
    from nodgate.cards.renderer import Renderer

_INTERNAL = ("consume_key", "echo", "fingerprint", "carded", "alarmed_at", "show_at", "remind_at", "subject")


def as_json(request: Request) -> dict[str, Any]:
    fields = {key: value for key, value in msgspec.structs.asdict(request).items() if key not in _INTERNAL}
    given = fields.pop("arguments", None)
    masked: dict[str, Any] = secrets.mask_value(fields)
    if given is not None:
        masked["arguments"] = secrets.mask_arguments(given, request.secret_file, request.tool)
    return masked | {"stage": request.stage}


def event_json(event: Event) -> dict[str, Any]:
    """The service masked it when it was logged."""
    try:
        data = decode(event.data)
    except msgspec.DecodeError:  # Someone has edited the database. It is shown as it stands.
        data = event.data
    return msgspec.structs.asdict(event) | {"data": data}


def facts(event: Event) -> str:
    if not isinstance(data := event_json(event)["data"], dict):
        return escape.line(event.data, 80)
    shown = (key for key in data if key not in ("code", "digest", "context_digest"))
    return " ".join(f"{escape.line(key)}={escape.line(str(data[key]), 80)}" for key in shown)


def renderer() -> "Renderer":
    """A broken config must not stand between a person and a request."""
    from nodgate.cards.renderer import Renderer
    from nodgate.config.load import load
    from nodgate.config.settings import Notification

    try:
        return Renderer(load(given_config(), need_token=False).notification)
    except ConfigError:
        tell(words("card.usual_wording"))
        return Renderer(Notification.model_validate({"language": language()}))


def card(renderer: "Renderer", request: Detail, stream: TextIO, *, details: bool = False) -> str:
    return plain.card_text(
        renderer.card(request, times.now()), colour=plain.coloured(stream), details=details
    )


def screen() -> TextIO:
    """Where to put what a person must read before they confirm. No redirection can hide it."""
    from nodgate.channels import keyboard

    return keyboard.screen() or sys.stderr


def confirm(shown: str, question: str, yes: bool) -> None:
    """Show all of it, and return only on a yes that was given afterwards, or with --yes."""
    from nodgate.channels import keyboard

    print(shown, file=screen(), flush=True)
    if yes:
        return
    if not keyboard.screen():
        raise failure("not_shown", "card.no_terminal")
    keyboard.Keyboard().discard()
    if not confirmed(question, err=screen() is sys.stderr):
        raise failure("not_approved", "card.undecided")
