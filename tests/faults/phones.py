"""What the harness needs of a platform's stand-in, beyond what tests do. It must keep up with a long run."""

import asyncio
import copy
from collections import defaultdict


class Phones:
    """A platform adds `deliver_tap`, `deliver_words`, `spoil`, `interrupt` and `repeat_updates`.

    The first two return once the service has confirmed the update, which is from then on its to keep.
    """

    def __init__(self, ledger):
        super().__init__()
        self._ledger = ledger
        self._by_id = {}
        self._with_button = defaultdict(dict)

    def showing(self, who, data):
        """A picture of the newest message that has that button now."""
        message = self._with_button[self.id(who)].get(data)
        return copy.copy(message) if message and data in message.buttons.values() else None

    def index(self, message):
        self._by_id[message.chat_id, message.id] = message
        self._with_button[message.chat_id].update(dict.fromkeys(message.buttons.values(), message))

    def faults_due(self):
        return sum(map(bool, self._faults.values()))

    async def wait_for(self, condition):
        while not condition():
            await asyncio.sleep(0.05)
