"""Asks at the terminal, one request at a time."""

import asyncio
import logging
import re
import unicodedata
from functools import partial
from typing import Any, TextIO

from nodgate.cards import plain, status
from nodgate.cards.card import Card
from nodgate.cards.catalogue import translated
from nodgate.cards.renderer import Renderer
from nodgate.cards.text import Text
from nodgate.channels.keyboard import Keyboard
from nodgate.core import lifecycle
from nodgate.core.actor import Actor
from nodgate.core.request import Detail, Request
from nodgate.errors import NodgateError
from nodgate.protocol.status import ChannelState
from nodgate.service import operations, waiters
from nodgate.service.context import Context
from nodgate.service.requests import ledger, listing
from nodgate.service.threads import off_loop_if_large

log = logging.getLogger(__name__)

# Whoever is at the service's terminal is its operator.
ACTOR = Actor("operator", "terminal")
KEY_SECONDS = 0.03
# After a prompt is withdrawn, an answer meant for it must not land on the next one.
SETTLE_SECONDS = 1.0
# A Chinese reason follows its word with no space.
_ANSWER = re.compile(r"(拒绝|[^\s,:，：]*)[\s,:，：]*(.*)", re.DOTALL)


def _folded(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).lower()


class Terminal:
    def __init__(self, ctx: Context, renderer: Renderer, screen: TextIO) -> None:
        self._ctx = ctx
        self._renderer = renderer
        self._screen = screen
        self._colour = plain.coloured(screen)
        self._keyboard = Keyboard()
        self._showing: tuple[str, int] | None = None
        self.state = ChannelState("up")

    async def run(self) -> None:
        while True:
            try:
                with self._ctx.waiters.watch(waiters.ANY_CARD) as watch:
                    waiting = await listing.waiting_for(self._ctx, ACTOR)
                    # The operator has no authenticator, so such a prompt would only hold up the rest.
                    waiting = [request for request in waiting if not request.second_factor]
                    if waiting and self._keyboard.in_foreground():
                        await self._ask(waiting[0])
                    else:
                        await watch.changed(1 if waiting else 3600)
            except NodgateError as error:
                log.warning("The terminal prompt is tried again: %s", error)
                await asyncio.sleep(1)
            except OSError as error:
                self.state = ChannelState("failed", f"The terminal is gone: {error}.")
                return
            finally:
                self._showing = None

    async def attended(self, request: Request) -> bool | None:
        if self._showing is None or not self._keyboard.in_foreground():
            return None
        request_id, since = self._showing
        return (request_id == request.id and lifecycle.shown_in_time(request, since)) or None

    async def _write(self, text: str) -> None:
        """In a thread, because a terminal on hold would block."""
        encoding = self._screen.encoding
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        await asyncio.to_thread(partial(print, text, end="", file=self._screen, flush=True))

    async def _ask(self, request: Request) -> None:
        db = self._ctx.db
        detail = await ledger.read_detail(db, request)
        card = await off_loop_if_large(detail, partial(self._renderer.card, detail, db.now()))
        with self._ctx.waiters.watch(request.id) as watch:
            if (await ledger.current(db, ACTOR, request.id)).status != "pending":
                return
            await self._write(f"\n{plain.card_text(card, colour=self._colour)}\n")
            self._showing = (request.id, db.now())
            dialogue: asyncio.Future[Any] = asyncio.ensure_future(self._dialogue(card, detail))
            try:
                await asyncio.wait([dialogue, watch.future], return_when=asyncio.FIRST_COMPLETED)
                if dialogue.done():
                    dialogue.result()
            finally:
                dialogue.cancel()
        ended = await ledger.current(db, ACTOR, request.id)
        # An answer typed here needs no receipt, which would land amid an embedded agent's own output.
        if ended.approver != ACTOR.name:
            receipt = status.receipt(self._renderer.t, ended)
            await self._write(f"\n{plain.words(receipt)}\n")
            await asyncio.sleep(SETTLE_SECONDS)

    async def _prompt(self, key: str) -> str:
        # What was typed before the prompt appeared answers nothing.
        self._keyboard.discard()
        await self._write(self._renderer.t(f"terminal.{key}"))
        try:
            while (line := self._keyboard.line()) is None:
                await asyncio.sleep(KEY_SECONDS)
        except EOFError:
            self._keyboard.discard()  # Raises if the terminal has hung up, which is nobody's answer.
            await self._write("\n")
            return "/reject"
        return line.strip()

    async def _do(self, operation: str, **fields: object) -> None:
        try:
            await operations.call(self._ctx, ACTOR, operation, fields)
        except NodgateError as refusal:
            if refusal.code != "already_terminal":
                raise

    async def _dialogue(self, card: Card, request: Detail) -> None:
        while request.kind == "question":
            typed = await self._prompt("answer")
            if _folded(typed) == "/reject":
                return await self._do("reject", id=request.id)
            if typed:
                return await self._do("answer", id=request.id, text=request.answer_meant_by(typed))
        while True:
            _, word, note, _ = _ANSWER.split(await self._prompt("prompt"), maxsplit=1)
            word = _folded(word)
            if word in ("r", "reject", "/reject", "n", "no", "拒绝"):
                return await self._do("reject", id=request.id, note=note)
            if word in ("d", "detail", "details", "详情"):
                await self._write(plain.words(card.details, self._colour) + "\n")
            # "a moment…" is no approval, so that word must stand alone.
            elif word in ("a", "approve", "y", "yes", "批准") and not note and await self._approve(request):
                return None

    async def _approve(self, request: Request, confirmed: bool = False) -> bool:
        try:
            await self._do("approve", id=request.id, confirmed=confirmed)
        except NodgateError as refusal:
            if refusal.code == "not_eligible":
                await self._write(
                    f"{plain.words(translated(refusal, self._renderer.t.language) or Text(refusal))}\n"
                )
                return False
            if refusal.code != "not_confirmed":
                raise
            return _folded(await self._prompt("confirm")) == "yes" and await self._approve(request, True)
        return True
