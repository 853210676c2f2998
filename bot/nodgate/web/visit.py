"""One exchange with a browser: who it is, what it sent, and what it is told."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from nodgate.cards.catalogue import Catalogue
from nodgate.cards.renderer import Renderer
from nodgate.core.actor import Actor
from nodgate.service import operations
from nodgate.service.context import Context
from nodgate.web.drawing import draw, words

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
        """In a thread, since a page may hold megabytes of diffs, or a row for each of many grants."""
        return await asyncio.to_thread(self.draw, template, service=await self.do("status"), **variables)
