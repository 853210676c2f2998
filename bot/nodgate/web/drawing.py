"""The panel's templates, with the words and functions that they use."""

import re
from functools import cache
from typing import Any
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from nodgate.cards import arguments, catalogue, controls, sessions, status
from nodgate.cards.catalogue import Catalogue, translated
from nodgate.cards.escape import visible
from nodgate.cards.headline import project_of
from nodgate.cards.text import Text
from nodgate.config import locate
from nodgate.core import times
from nodgate.core.history import results
from nodgate.core.request import Detail
from nodgate.errors import NodgateError
from nodgate.protocol.status import ServiceStatus
from nodgate.web import markup, reasons

_TOO_LONG = re.compile(r"Expected `str` of length <= (\d+)")


def _gist(t: Catalogue, request: Detail) -> str | None:
    """What tells a request that is no call from others of its kind."""
    if request.pruned:
        return None
    if request.kind == "control":
        return controls.blocks(t, request.arguments)[0].text
    return request.arguments.get("text") if request.kind == "question" else request.reason


def _mode_of(service: ServiceStatus) -> str:
    return next((mode for mode in ("stopped", "paused", "watching") if getattr(service, mode)), "running")


def _link(page: str, **query: object) -> Markup:
    """Relative, so that the panel also works under a proxy's prefix."""
    return escape(f"{page}?{urlencode({name: value for name, value in query.items() if value})}".rstrip("?"))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(locate.shipped("templates") / "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=jinja2.pass_context(lambda _, value: markup.printed(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(
        activity=sessions.activity,
        brief=arguments.brief,
        decision=status.decision,
        effect_in_words=reasons.effect_in_words,
        entry=status.entry,
        gist=_gist,
        link=_link,
        mode_of=_mode_of,
        project_of=project_of,
        result_of=results.of,
        translated=reasons.translated,
    )
    environment.filters.update(
        highlighted=markup.block,
        iso=lambda at: Markup(times.iso(at)),
        number=lambda count: Text(f"{count:,}"),
        visible=lambda text: escape(visible(text)),
    )
    return environment


def words(language: str) -> Catalogue:
    return catalogue.shipped(language, "web")


def explained(error: NodgateError, language: str) -> Text:
    """In place of what is written for programmers, it names the field or the role."""
    w = words(language)
    if error.key == "forbidden.role":
        return w("nav.read_only" if error.fields["role"] == "auditor" else "refusal.role")
    if error.key == "invalid_request.field":
        named = re.search(r"(?:`\$\.|field `)(\w+)", error.message)
        key = f"field.{named and named[1]}"
        if key in w.words and (most := _TOO_LONG.match(error.message)):
            return w("refusal.too_long", name=w(key), most=Text(f"{int(most[1]):,}"))
        return w("refusal.field", name=w(key)) if key in w.words else w("refusal.form")
    return translated(error, language) or Text(error.message.encode(errors="replace").decode())


def draw(template: str, language: str, **variables: Any) -> str:
    return _templates().get_template(template).render(variables, w=words(language), language=language)
