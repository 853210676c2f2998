from nodgate.core.notice import Notice
from nodgate.service.outbox import notices, routing


async def test_each_destination_is_found_whatever_waits_there(start):
    world = await start()
    await world.service.stop_channels()  # Or the outbox would be emptied.
    db = world.ctx.db
    waiting = {("a", "1"): "ran", ("a", "10"): "reply", ("a", "2"): "message", ("b", "1"): "paused"}

    def post(tx):
        for to, kind in [*waiting.items()] * 3:
            routing.post(tx, Notice(kind), [to])

    assert await notices.destinations(db) == set()
    await db.write(post)
    assert await notices.destinations(db) == set(waiting)
