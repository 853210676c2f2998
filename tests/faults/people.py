"""An approver, who answers over HTTP or on one platform."""

import asyncio
import re

from nodgate import NodgateError

_LISTED = re.compile(r"^\S+ (\w{6}) ", re.MULTILINE)
_TOO_LATE = ("already_terminal", "already_voted")


class Person:
    def __init__(self, name, who, approver, phones, ledger):
        self.name, self._who = name, who
        self._approver, self._phones, self._ledger = approver, phones, ledger

    def _intend(self, code, action):
        answers = self._ledger.answers[code]
        (answers.yeses if action == "approve" else answers.noes).add(self.name)

    def tap(self, message, data, *, late=False):
        return self._phones.deliver_tap(self.name, message, data, late)

    def late_taps(self):
        """On the cards whose receipt was lost, and those that are yet to be redrawn."""
        return [
            self.tap(message, data, late=True)
            for message in self._phones.messages
            for data in message.buttons.values()
            if message.chat_id == self._phones.id(self._who) and data.startswith(("approve:", "batch:"))
        ]

    async def by_http(self, code, action, ended):
        while not ended.is_set():
            self._intend(code, action)
            try:
                request = await getattr(self._approver, action)(code)
            except NodgateError as refusal:
                if refusal.code in _TOO_LATE:
                    return
                assert refusal.code == "unavailable", refusal
                await asyncio.sleep(0.25)
            else:
                if request.status == "pending":
                    self._ledger.answers[code].counted.add(self.name)
                elif request.withdrawn_by:
                    self._ledger.withdrew(code)
                else:
                    self._ledger.counts["decided over HTTP"] += 1
                    self._ledger.decided(code, request.status, self.name)
                return

    async def _card(self, code, ended, *, or_list=False):
        """Opens it from a list if need be. None if the request ends first."""
        opened = False
        while not ended.is_set():
            if card := self._phones.showing(self._who, f"reject:{code}"):
                return card
            if not opened and (listing := self._phones.showing(self._who, f"open:{code}")):
                if or_list and "batch:" in listing.buttons.values():
                    return listing
                opened = True
                await self.tap(listing, f"open:{code}")
            await asyncio.sleep(0.1)
        return None

    async def by_tap(self, code, action, ended):
        if not (card := await self._card(code, ended)):
            return
        self._intend(code, action)
        await self.tap(card, f"{action}:{code}")
        request = await self._approver.get(code)
        kept = request.status != "pending" or self.name in [vote.approver for vote in request.votes]
        self._ledger.expect(kept, "A tap was confirmed and lost", request)
        await ended.wait()
        # A phone that is offline still shows the buttons. It is no yes, so it is not noted as one.
        await self.tap(card, f"approve:{code}", late=True)

    async def by_command(self, code, action, ended):
        """After a crash the service may not know that the card arrived, and then asks for a tap."""
        if await self._card(code, ended):
            self._intend(code, action)
            await self._phones.deliver_words(self._who, f"/{action} {code}")
            await self.by_http(code, action, ended)

    async def by_batch(self, code, action, ended):
        listing = await self._card(code, ended, or_list=action == "approve")
        if listing and "batch:" in listing.buttons.values():
            for listed in _LISTED.findall(listing.text):
                self._intend(listed, "approve")
            await self.tap(listing, "batch:")
        await self.by_http(code, action, ended)
