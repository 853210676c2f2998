"""The service's nodes, behind a load balancer whose wires can be cut."""

import asyncio
import contextlib
import json
from collections import Counter

from faults.node import Node

# How the service logs each fault, which shows that the fault reached it.
SYMPTOMS = {
    "refusals as locked": b"database is locked",
    "refusals as full": b"disk I/O error",
    "commits in doubt": b"may have been made all the same",
    "turns as leader": b"This node leads now",
}


class Service:
    """`url` stays the same across restarts, and leads to whichever nodes run."""

    def __init__(self, folder, configs, chance):
        self._conditions_file = folder / "conditions.json"
        self.nodes = [Node(config, self._conditions_file, self._notice) for config in configs]
        self.felt = Counter()
        self.loss = 0
        """The share of replies that are cut off on their way."""
        self.conditions = {"skew": 0, "room": None}
        self._chance = chance

    async def __aenter__(self):
        self.change()
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        await self.kill()
        self._server.close()
        for node in self.nodes:
            node.cut_wires()
            await asyncio.gather(*node.wires, return_exceptions=True)

    def change(self, **conditions):
        self.conditions |= conditions
        draft = self._conditions_file.with_suffix(".new")
        draft.write_text(json.dumps(self.conditions))
        draft.replace(self._conditions_file)

    async def start(self):
        await asyncio.gather(*(node.start() for node in self.nodes))

    async def kill(self):
        await asyncio.gather(*(node.kill() for node in self.nodes))

    def _notice(self, said):
        self.felt.update(fault for fault, symptom in SYMPTOMS.items() if symptom in said)

    def _accept(self, reader, writer):
        running = [node for node in self.nodes if node.port]
        if not running:
            writer.close()
            return
        node = self._chance.choice([node for node in running if not node.frozen] or running)
        node.wires.add(wire := asyncio.create_task(self._connect(node.port, reader, writer)))
        wire.add_done_callback(node.wires.discard)
        wire.add_done_callback(lambda _: writer.close())

    async def _connect(self, port, reader, writer):
        with contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            with contextlib.closing(far_writer):
                await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer, True))

    async def _carry(self, reader, writer, replies=False):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                if replies and self.loss and self._chance.random() < self.loss:
                    self.felt["replies cut"] += 1
                    writer.write(data[: self._chance.choice([0, len(data) // 2])])
                    return
                self._notice(data)
                writer.write(data)
                await writer.drain()
