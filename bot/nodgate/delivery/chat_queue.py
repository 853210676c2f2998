"""Sends one chat's outbox, one message at a time, the most urgent first."""

import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from nodgate.cards.card import Card, Line
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text, join
from nodgate.core.actor import SERVICE
from nodgate.core.notice import Notice, Priority
from nodgate.core.request import RISK_RANK, Request
from nodgate.delivery.channel import Channel
from nodgate.delivery.errors import Postponed, TryAgain, Undeliverable, Vanished
from nodgate.delivery.large_cards import LargeCard, is_large
from nodgate.delivery.pacing import backoff
from nodgate.errors import NodgateError
from nodgate.service import waiters
from nodgate.service.context import Context
from nodgate.service.outbox import card_messages, notices
from nodgate.service.outbox.card_messages import CardMessage
from nodgate.service.outbox.notices import Batch
from nodgate.service.outbox.routing import Destination
from nodgate.service.requests import ledger
from nodgate.service.threads import off_loop_if_large
from nodgate.store.transaction import Tx

log = logging.getLogger(__name__)

LIST_FROM = 3
NOTICES_PER_MESSAGE = 10
FOLD_SECONDS = 10.0
# After this many failures a card waits aside, in case the fault is its own and not the chat's.
TRIES_IN_FRONT = 3
REPLY_TRIES = 5
_ROOM_FOR_THE_COUNT = 100


def riskiest_first(entry: CardMessage) -> tuple[int, str]:
    return -RISK_RANK[entry.request.risk_level], entry.request.id


class ChatQueue:
    def __init__(self, ctx: Context, renderer: Renderer, channel: Channel | None, to: Destination) -> None:
        self._ctx = ctx
        self._renderer = renderer
        self._configured = channel
        """None if the settings no longer have its platform."""
        self._to = to
        self._address = to[1]
        self._failures: Counter[str] = Counter()
        self._last_author = ""
        self._large: LargeCard | None = None
        self.quiet_until = 0.0
        """Until when notices that fold are held back."""

    @property
    def _channel(self) -> Channel:
        if self._configured is None or not self._configured.knows(self._address):
            raise Undeliverable("the settings no longer name it")
        return self._configured

    @property
    def is_rendering(self) -> bool:
        return self._large is not None and not self._large.card.done()

    def warn(self, error: Exception) -> None:
        expected = isinstance(error, TryAgain | NodgateError)
        log.warning(
            "Sending to %s %s failed, and is tried again: %s", *self._to, error, exc_info=not expected
        )

    async def step(self) -> bool:
        """Send one thing. Returns False when there is nothing to send now."""
        if self._configured:
            # Reading only after the wait is what turns a burst into one list, and many changes into one edit.
            await self._configured.pacer.ready(self._address)
        due = await notices.priorities(self._ctx.db, self._to)
        if Priority.REPLY in due:
            await self._reply()
            return True
        outdated = await card_messages.outdated(self._ctx.db, *self._to)
        if self.is_rendering:
            outdated = [entry for entry in outdated if not is_large(entry.request)]
        elif not any(is_large(entry.request) for entry in outdated):
            self._large = None
        unsent = [entry for entry in outdated if not (entry.message or entry.list_message or entry.view)]
        waiting = sorted((entry for entry in unsent if entry.request.status == "pending"), key=riskiest_first)
        asked_for = [
            entry
            for entry in outdated
            if entry.view and (entry.request.status == "pending" or not entry.message)
        ]

        if ended := [entry for entry in unsent if entry.request.status != "pending"]:
            del ended[card_messages.AT_ONCE :]
            await self._each(ended, card_messages.drawn)
            self._forget(ended)
        elif asked_for or 0 < len(waiting) < LIST_FROM:
            await self._try((asked_for or waiting)[:1], self._card)
        elif waiting:
            await self._try(
                waiting[: self._configured.list_length if self._configured else None], self._new_list
            )
        elif Priority.CONTROL in due:
            await self._notices(Batch(*self._to, Priority.CONTROL))
        elif outdated:
            await self._try(outdated[:1], self._card if outdated[0].message else self._redraw_list)
        elif Priority.FOLDED in due and time.monotonic() >= self.quiet_until:
            await self._notices(Batch(*self._to, Priority.FOLDED))
            self.quiet_until = time.monotonic() + FOLD_SECONDS
        elif Priority.AGENT in due:
            self._last_author = await notices.next_author(self._ctx.db, self._to, self._last_author)
            await self._notices(Batch(*self._to, Priority.AGENT, self._last_author))
        else:
            return False
        return True

    async def _each(self, group: Sequence[CardMessage], write: Callable[[Tx, CardMessage], object]) -> None:
        await self._ctx.db.write(lambda tx: [write(tx, entry) for entry in group])

    async def _try(
        self, group: list[CardMessage], send: Callable[[list[CardMessage]], Awaitable[None]]
    ) -> None:
        try:
            await send(group)
        except Vanished as gone:
            await self._ctx.db.write(partial(card_messages.vanished, message=str(gone), to=self._to))
        except Postponed as later:
            await self._each(group, partial(card_messages.put_off, seconds=later.seconds))
        except Undeliverable as error:
            codes = ", ".join(f"#{entry.request.code}" for entry in group)
            log.error("%s cannot be delivered to %s %s: %s", codes, *self._to, error)
            await self._ctx.write(card_messages.failed, SERVICE, group)
        except Exception as error:
            self._failures.update(entry.request.id for entry in group)
            if (failures := self._failures[group[0].request.id]) < TRIES_IN_FRONT:
                raise
            self.warn(error)
            return await self._each(group, partial(card_messages.put_off, seconds=backoff(failures)))
        return self._forget(group)

    def _forget(self, group: Sequence[CardMessage]) -> None:
        for entry in group:
            del self._failures[entry.request.id]

    async def _rendered(self, request: Request) -> Card | None:
        """None if it is large, and has only been begun."""
        if self._large and self._large.shows(request):
            return await self._large.card
        detail = await ledger.read_detail(self._ctx.db, request)
        render = partial(self._renderer.card, detail, self._ctx.db.now())
        if not is_large(request):
            return await off_loop_if_large(detail, render)
        self._large = LargeCard(request, render)
        self._large.card.add_done_callback(lambda _: self._ctx.waiters.wake(waiters.OUTBOX))
        return None

    async def _card(self, group: list[CardMessage]) -> None:
        [entry], channel = group, self._channel
        if not (card := await self._rendered(entry.request)):
            return
        if entry.fully_shown_at is None and await channel.send_arguments(self._address, card):
            await self._each(group, card_messages.fully_shown)
            # The request may have ended meanwhile, so its card is read anew.
            return
        message = await channel.draw_card(self._address, entry.message, card, entry.view)

        def record(tx: Tx, entry: CardMessage) -> None:
            card_messages.drawn(tx, entry, message)
            card_messages.fully_shown(tx, entry)

        if entry.duplicate_message_id:
            with contextlib.suppress(Vanished):
                await channel.draw_card(self._address, entry.duplicate_message_id, card, entry.view)
        if entry.list_message and entry.message and entry.request.status != "pending":
            with contextlib.suppress(Vanished):
                await self._redraw_list(group)
        await self._each(group, record)

    async def _lines(self, group: Sequence[CardMessage]) -> list[Line]:
        return [self._renderer.line(await ledger.read_detail(self._ctx.db, entry.request)) for entry in group]

    async def _new_list(self, group: list[CardMessage]) -> None:
        lines = await self._lines(group)
        message = await self._channel.draw_list(self._address, None, lines)
        whole = {line.request.id: line.whole for line in lines}
        await self._each(
            group, lambda tx, entry: card_messages.listed(tx, entry, message, whole[entry.request.id])
        )

    async def _redraw_list(self, group: list[CardMessage]) -> None:
        message = group[0].list_message or ""
        listed = sorted(await card_messages.in_list(self._ctx.db, *self._to, message), key=riskiest_first)
        await self._channel.draw_list(self._address, message, await self._lines(listed))
        await self._each([c for c in listed if not (c.message or c.view)], card_messages.drawn)

    async def _reply(self) -> None:
        """It goes to whoever spoke, so the settings need not name the chat."""
        batch = Batch(*self._to, Priority.REPLY)
        for reply_id, notice in await notices.oldest(self._ctx.db, batch, 1):
            try:
                if self._configured:
                    await self._configured.send_reply(self._address, notice.reply)
            except Exception as error:
                self._failures[reply_id] += 1
                if not isinstance(error, Undeliverable) and self._failures[reply_id] < REPLY_TRIES:
                    raise
                log.warning("A reply cannot be delivered to %s %s: %s", *self._to, error)
            del self._failures[reply_id]
            await self._ctx.db.write(partial(notices.sent, batch=batch, first=reply_id, last=reply_id))

    async def _notices(self, batch: Batch) -> None:
        db, folds = self._ctx.db, batch.priority == Priority.FOLDED
        count, last = await notices.count(db, batch) if folds else (NOTICES_PER_MESSAGE, "")
        if not (waiting := await notices.oldest(db, batch, min(count, NOTICES_PER_MESSAGE))):
            return
        lines: list[Text] = []
        room = self._configured.text_length - _ROOM_FOR_THE_COUNT if self._configured else 0
        for notice_id, notice in waiting:
            line = await self._notice(notice)
            if lines and sum(map(len, lines)) + len(line) > room:
                break
            lines.append(line)
            last = last if folds else notice_id
        if folds and count > len(lines):
            lines.append(self._renderer.t("list.more", count=count - len(lines)))
        try:
            if any(lines):
                await self._channel.send_text(self._address, join("\n", lines))
        except Undeliverable as error:
            log.error("A notice cannot be delivered to %s %s: %s", *self._to, error)
        await db.write(lambda tx: notices.sent(tx, batch, waiting[0][0], last))

    async def _notice(self, notice: Notice) -> Text:
        db, request = self._ctx.db, None
        if notice.request_id:
            request = await ledger.read_detail(db, await ledger.read(db, SERVICE, notice.request_id))
            if notice.kind == "reminder" and request.status != "pending":
                return Text()
        try:
            return self._renderer.notice(notice, request, db.now())
        except Exception:  # It would fail again, ahead of every edit of a card.
            log.exception("A notice of the kind %s cannot be worded, and is dropped.", notice.kind)
            return Text()
