"""One exchange with a browser: who it is, in which language, and how its page is drawn."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from nodgate.cards import arguments, catalogue, sessions, status
from nodgate.cards.catalogue import Catalogue, translated
from nodgate.cards.escape import visible
from nodgate.cards.headline import folder_name
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text
from nodgate.config import locate
from nodgate.core import times
from nodgate.core.actor import Actor
from nodgate.core.history import results
from nodgate.core.request import Detail
from nodgate.errors import NodgateError
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.web import markup, reasons

Fields = Mapping[str, str]
"""A query or a form, without its empty fields."""


class Done(NamedTuple):
    """What a form's action answers."""

    message: str = ""
    preview: str = ""
    """HTML for the form to show. Nothing was changed yet."""
    incomplete: bool = False
    """Whether some of it was refused."""
    card_page: str = ""
    """That of the request which now stands for the form's."""


def number(text: str | None) -> int | str | None:
    """Anything else stays text, for the operation to refuse."""
    return int(text) if text and text.isdecimal() and len(text) < 20 else text


def project_of(request: Detail) -> str | None:
    folder = request.project or request.cwd
    return (request.origin or {}).get("project") or (folder and folder_name(folder))


def link(page: str, **query: object) -> Markup:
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
        link=link, result_of=results.of, brief=arguments.brief, decision=status.decision
    )
    environment.globals.update(translated=reasons.translated, effect_in_words=reasons.effect_in_words)
    environment.globals.update(project_of=project_of, activity=sessions.activity)
    environment.filters.update(iso=lambda at: Markup(times.iso(at)), highlighted=markup.block, ours=Text)
    environment.filters["number"] = lambda count: Markup(f"{count:,}")
    environment.filters["visible"] = lambda text: escape(visible(text))
    return environment


def words(language: str) -> Catalogue:
    return catalogue.shipped(language, "web")


def explained(error: NodgateError, language: str) -> Text:
    if error.key != "invalid_request.field":
        return translated(error, language) or Text(error.message.encode(errors="replace").decode())
    # Its detail is for programmers.
    w, named = words(language), re.search(r"(?:`\$\.|field `)(\w+)", error.message)
    key = f"field.{named and named[1]}"
    return w("refusal.field", name=w(key)) if key in w.words else w("refusal.form")


def draw(template: str, language: str, **variables: Any) -> str:
    return _templates().get_template(template).render(variables, w=words(language), language=language)


@dataclass
class Visit:
    ctx: Context
    actor: Actor
    renderer: Renderer

    @property
    def w(self) -> Catalogue:
        return words(self.renderer.t.language)

    @property
    def approves(self) -> bool:
        return self.actor.role != "auditor" and self.ctx.may_approve(self.actor)

    async def do(self, operation: str, /, **fields: Any) -> Any:
        return await operations.call(self.ctx, self.actor, operation, fields)

    def draw(self, template: str, /, **variables: Any) -> str:
        t = self.renderer.t
        shared = {"t": t, "now": self.ctx.db.now(), "actor": self.actor, "approves": self.approves}
        return draw(template, t.language, read_only=self.actor.role == "auditor", **shared, **variables)

    async def page(self, template: str, /, **variables: Any) -> str:
        return self.draw(template, service=await self.do("status"), **variables)
