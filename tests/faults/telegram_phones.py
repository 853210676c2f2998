"""Telegram's stand-in, for the harness."""

from collections import deque

from faults.phones import Phones
from support.telegram import FakeTelegram
from support.telegram_text import Refused

_METHODS = ("sendMessage", "editMessageText", "answerCallbackQuery", "getUpdates")
_RATE_LIMIT = Refused("Too Many Requests: retry after 1", 429, retry_after=1)


class TelegramPhones(Phones, FakeTelegram):
    def __init__(self, ledger):
        super().__init__(ledger)
        self.calls, self.refusals = deque(maxlen=100), deque(maxlen=100)
        self._repeats = 0
        """How many more polls bring updates that were confirmed long ago."""
        self._confirmed = 0
        self._delivered = deque(maxlen=20)

    async def _heard(self, update):
        await self.wait_for(lambda: self._confirmed > update["update_id"])

    async def deliver_tap(self, name, message, data, late):
        self._ledger.taps[tap := self.press(message, data=data)] = name
        if late:
            self._ledger.late_taps.add(tap)
        await self._heard(self.updates[-1])

    async def deliver_words(self, who, text):
        await self._heard(self.say(who, text))

    def spoil(self, fault, times):
        for method in _METHODS:
            self.fail(method, _RATE_LIMIT if fault == "rate_limit" else fault, times)

    def interrupt(self):
        self.interrupt_poll()

    async def repeat_updates(self, count):
        self._repeats = count
        await self.wait_for(lambda: self._repeats < count)

    def _store(self, params, text, entities, **fields):
        stored = super()._store(params, text, entities, **fields)
        self.index(self.messages[-1])
        self._ledger.replied(text)
        return stored

    async def _editMessageText(self, params):
        edited = await super()._editMessageText(params)
        self.index(self._by_id[edited["chat"]["id"], edited["message_id"]])
        return edited

    def inbox(self, chat_id):
        """Only the message that is being edited, which spares a search through all of them."""
        message = self._by_id.get((chat_id, int(self.calls[-1][1]["message_id"])))
        return [message] if message else []

    async def _answerCallbackQuery(self, params):
        self._ledger.replied(params.get("text", ""), params["callback_query_id"])
        return await super()._answerCallbackQuery(params)

    async def _getUpdates(self, params):
        self._confirmed = max(self._confirmed, int(params.get("offset", 0)))
        updates, again = await super()._getUpdates(params), []
        if self._repeats and (again := [u for u in self._delivered if u["update_id"] < self._confirmed]):
            self._repeats -= 1
        newest = self._delivered[-1]["update_id"] if self._delivered else 0
        self._delivered += [update for update in updates if update["update_id"] > newest]
        return again + updates
