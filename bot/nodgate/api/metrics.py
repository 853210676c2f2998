"""`/metrics`. No label holds an agent's or a tool's name, so any token may read them."""

import collections

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from nodgate.api import http
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import tokens
from nodgate.service.context import Context
from nodgate.service.outbox import notices
from nodgate.service.trust import controls
from nodgate.store.transaction import Tx

_DECIDING = {"requested", "approved", "denied", "expired", "cancelled"}
_BUCKETS = (1, 5, 15, 30, 60, 120, 300, 900, 3600, 86400)


class _Metrics:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._events = Counter("nodgate_events", "Audit events.", ["type"], registry=registry)
        self._decisions = Counter(
            "nodgate_decisions", "Requests that were decided.", ["status", "cause", "risk"], registry=registry
        )
        self._answers = Histogram(
            "nodgate_answer_seconds", "How long people took to decide.", buckets=_BUCKETS, registry=registry
        )
        self._pending = Gauge("nodgate_pending", "Requests that wait.", registry=registry)
        self._outbox = Gauge("nodgate_outbox", "Cards and notices not yet delivered.", registry=registry)
        self._up = Gauge("nodgate_channel_up", "Whether answers are heard.", ["channel"], registry=registry)
        self._mode = Gauge("nodgate_mode", "Whether a mode is on.", ["mode"], registry=registry)

    def count(self, tx: Tx) -> None:
        """Added up first, since finding a labelled counter takes longer than the write that it counts."""
        decisions: list[tuple[str, str | None, str]] = []
        for request_id in {event.request_id for event in tx.events if event.type in _DECIDING}:
            request = tx.changed.get(request_id or "")
            if request and request.status != "pending":
                decisions.append((request.status, request.cause, request.risk_level))
                if request.cause == "person" and request.decided_at:
                    self._answers.observe(max(0, request.decided_at - request.created_at) / 1000)
        for kind, times in collections.Counter(event.type for event in tx.events).items():
            self._events.labels(kind).inc(times)
        for labels, times in collections.Counter(decisions).items():
            self._decisions.labels(*labels).inc(times)

    async def serve(self, request: web.Request) -> web.Response:
        ctx, actor = self._ctx, await http.actor_of(request)
        await tokens.require_valid(ctx, actor)
        status = await controls.status(ctx, actor, Nothing())
        self._pending.set(status.pending)
        self._outbox.set(await notices.backlog(ctx.db))
        self._up.clear()
        for name, channel in status.channels.items():
            self._up.labels(name).set(channel.state == "up")
        for mode in ("paused", "stopped", "watching"):
            self._mode.labels(mode).set(getattr(status, mode))
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(self._registry), headers={"Content-Type": content_type})


def routes(ctx: Context) -> list[web.RouteDef]:
    metrics = _Metrics(ctx)
    ctx.waiters.observers.append(metrics.count)
    return [web.get("/metrics", metrics.serve)]
