"""The Telegram stand-in, made to keep up with a long run, and to send updates again."""

import asyncio
import copy
from collections import defaultdict, deque

from support.telegram import FakeTelegram


class Phones(FakeTelegram):
    def __init__(self, ledger):
        super().__init__()
        self.calls, self.refusals = deque(maxlen=100), deque(maxlen=100)
        self.repeats = 0
        """How many more polls bring updates that were confirmed long ago."""
        self.confirmed = 0
        self._ledger = ledger
        self._delivered = deque(maxlen=20)
        self._by_id = {}
        self._with_button = defaultdict(dict)

    def showing(self, chat_id, data):
        """A picture of the newest message that has that button now."""
        message = self._with_button[chat_id].get(data)
        return copy.copy(message) if message and data in message.buttons.values() else None

    async def heard(self, update):
        """Telegram forgets a confirmed update, so from then on it is the service's to keep."""
        while self.confirmed <= update["update_id"]:
            await asyncio.sleep(0.05)

    def will_fail(self, method):
        return bool(self._faults[method])

    def _index(self, message):
        self._by_id[message.chat_id, message.id] = message
        self._with_button[message.chat_id].update(dict.fromkeys(message.buttons.values(), message))

    def _store(self, params, text, entities, **fields):
        stored = super()._store(params, text, entities, **fields)
        self._index(self.messages[-1])
        self._ledger.replied(text)
        return stored

    def message_in(self, chat_id, message_id):
        return self._by_id.get((chat_id, message_id))

    async def _editMessageText(self, params):
        edited = await super()._editMessageText(params)
        self._index(self.message_in(edited["chat"]["id"], edited["message_id"]))
        return edited

    def inbox(self, chat_id):
        """Only the message that is being edited, which spares a search through all of them."""
        message = self.message_in(chat_id, int(self.calls[-1][1]["message_id"]))
        return [message] if message else []

    async def _answerCallbackQuery(self, params):
        self._ledger.replied(params.get("text", ""), params["callback_query_id"])
        return await super()._answerCallbackQuery(params)

    async def _getUpdates(self, params):
        self.confirmed = max(self.confirmed, int(params.get("offset", 0)))
        updates, again = await super()._getUpdates(params), []
        if self.repeats and (again := [u for u in self._delivered if u["update_id"] < self.confirmed]):
            self.repeats -= 1
        newest = self._delivered[-1]["update_id"] if self._delivered else 0
        self._delivered += [update for update in updates if update["update_id"] > newest]
        return again + updates
