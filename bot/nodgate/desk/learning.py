"""What learning from history needs besides the history itself."""

from nodgate.core import ids
from nodgate.core.actor import Actor
from nodgate.core.wire import Since
from nodgate.desk.context import Context

_STRETCH = 20_000


async def count(ctx: Context, actor: Actor, wanted: Since) -> int:
    """How many requests there are, counted a stretch at a time so that other reads get a turn."""
    total, after = 0, ids.first_id_at(wanted.since)
    asked = " AND code IS NOT NULL" * wanted.asked
    stretch = f"SELECT id FROM requests WHERE id > :after {asked} ORDER BY id LIMIT {_STRETCH}"
    while after:
        [(found, after)] = await ctx.db.read(
            f"SELECT COUNT(*), MAX(id) FROM ({stretch}) stretch", after=after
        )
        total += found
    return total
