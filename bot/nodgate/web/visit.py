"""One exchange with a browser: who it is, in which language, and how its page is drawn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup, escape

from nodgate.cards import arguments, catalogue, status
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.escape import visible
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text
from nodgate.config import locate
from nodgate.core import times
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.web import markup

Fields = Mapping[str, str]
"""A query or a form, without its empty fields."""


class Done(NamedTuple):
    """What a form's action answers."""

    message: str = ""
    preview: str = ""
    """HTML for the form to show. Nothing was changed yet."""


def step(request: Request) -> str:
    """The CSS class of a request in a list."""
    if request.outcome == "failed":
        return "failed"
    if request.stage in ("pending", "denied", "never_ran", "cancelled", "expired"):
        return request.stage
    return "approved" if request.code else "unasked"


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
    environment.globals.update(link=link, step=step, brief=arguments.brief, decision=status.decision)
    environment.filters.update(iso=lambda at: Markup(times.iso(at)), highlighted=markup.block, ours=Text)
    environment.filters["number"] = lambda count: Markup(f"{count:,}")
    environment.filters["visible"] = lambda text: escape(visible(text))
    return environment


def words(language: str) -> Catalogue:
    return catalogue.shipped(language, "web")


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
        return self.ctx.may_approve(self.actor)

    async def do(self, operation: str, /, **fields: Any) -> Any:
        return await operations.call(self.ctx, self.actor, operation, fields)

    def draw(self, template: str, /, **variables: Any) -> str:
        t = self.renderer.t
        shared = {"t": t, "now": self.ctx.db.now(), "actor": self.actor, "approves": self.approves}
        return draw(template, t.language, **shared, **variables)

    async def page(self, template: str, /, **variables: Any) -> str:
        return self.draw(template, service=await self.do("status"), **variables)
