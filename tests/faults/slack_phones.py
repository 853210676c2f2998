"""Slack's stand-in, for the harness."""

from collections import deque

from faults.phones import Phones
from support.chats.slack import FakeSlack


class SlackPhones(Phones, FakeSlack):
    def __init__(self, ledger):
        super().__init__(ledger)
        self.history, self.clicks = deque(maxlen=20), deque(maxlen=20)
        self._edited = None

    async def _heard(self, update):
        await self.wait_for(lambda: update not in self.updates)

    async def deliver_tap(self, name, message, data, late):
        """An answer names no click, only its person. A late one that succeeds shows as a second success."""
        self._ledger.taps[message.chat_id] = name
        while True:
            self.press(message, data=data)
            await self._heard(click := self.history[-1])
            if click not in self.lost:
                return
            # Slack shows an error, and never sends the click again.
            self.lost.remove(click)
            self._ledger.counts["clicks lost by Slack"] += 1
            await self.wait_for(lambda: self.listening)

    async def deliver_words(self, who, text):
        await self._heard(self.say(who, text))

    def spoil(self, fault, times):
        for action in ("send", "edit"):
            self.fail(action, fault, times)

    def interrupt(self):
        self.drop_sockets()

    async def repeat_updates(self, count):
        """It also asks for a new socket, as Slack does every few hours."""
        await self.wait_for(lambda: self.history and self.listening)
        self.refresh()
        confirmed = [u for u in self.history if u not in self.updates and u not in self.lost]
        for update in confirmed[:count]:
            await self._heard(self.push(update.key, update.frame, retried=True))

    def _store(self, message, channel):
        stored = super()._store(message, channel)
        self.index(message)
        self._ledger.replied(message.text)
        return stored

    def _chat_update(self, fields):
        self._edited = self._by_id.get((self._chat(fields["channel"]), fields["ts"]))
        updated = super()._chat_update(fields)
        self.index(self._edited)
        return updated

    def inbox(self, chat_id):
        """Only the message that is being edited, which spares a search through all of them."""
        return [self._edited] if self._edited else []

    def _chat_postEphemeral(self, fields):
        self._ledger.counts["taps answered on Slack"] += 1
        self._ledger.replied(self.drawn(fields).text, fields["user"])
        return {"message_ts": self.new_ts()}
