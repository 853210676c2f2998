"""Tells everyone of a new credential: in every chat, at the notification URLs, and in the status."""

from nodgate.core.notice import Notice
from nodgate.protocol.status import AccessNews
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

_KEPT = 3 * 24 * 3600_000
_NEWS = Record("access_news", list[AccessNews])


def announce(tx: Tx, ctx: Context, kind: str, name: str) -> None:
    notice = Notice(kind, {"name": name})
    routing.announce(tx, ctx.settings, notice)
    earlier = [news for news in _NEWS.get(tx) or () if news.notice != notice and news.at > tx.now - _KEPT]
    _NEWS.put(tx, value=[*earlier, AccessNews(tx.now, notice)], expires_at=tx.now + _KEPT)


async def recent(ctx: Context) -> list[AccessNews]:
    return [news for news in await _NEWS.read(ctx.db) or () if news.at > ctx.db.now() - _KEPT]
