from aiohttp import web

from nodgate.desk.context import Context


def routes(ctx: Context) -> list[web.RouteDef]:
    return []
