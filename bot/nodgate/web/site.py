from collections.abc import Callable

from aiohttp import web

from nodgate.cards.renderer import Renderer
from nodgate.desk.context import Context


def routes(ctx: Context, renderer: Callable[[], Renderer]) -> list[web.AbstractRouteDef]:
    return []
