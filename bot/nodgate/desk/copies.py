"""The copies of each card: what has been delivered where, and what is behind."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.errors import NodgateError
from nodgate.core.request import Request
from nodgate.desk import facts, ledger, outbox
from nodgate.desk.context import Context
from nodgate.store.database import Database
from nodgate.store.transaction import Tx

_SELECT = """SELECT state, channel, address, behind, face, message, twin,
    list_message, whole_in_list, whole_at FROM cards JOIN requests ON id = request_id
    WHERE channel = :channel AND address = :address"""
_ONE = " WHERE request_id = :id AND channel = :channel AND address = :address"

OPENED = "card"
"""The face of a card that someone asked for, which is therefore sent even in a burst or after the end."""


class Copy(NamedTuple):
    request: Request
    channel: str
    address: str
    behind: int
    face: str
    """Which side of the card is up, in the channel's own terms."""
    message: str | None
    twin: str | None
    """A second message with the same card, sent because the receipt for the first was lost."""
    list_message: str | None
    whole_in_list: int
    whole_at: int | None
    """When the complete arguments arrived there."""

    @property
    def key(self) -> dict[str, str]:
        return {"id": self.request.id, "channel": self.channel, "address": self.address}


async def _select(db: Database, condition: str, channel: str, address: str, **params: object) -> list[Copy]:
    rows = await db.read(f"{_SELECT} AND {condition}", channel=channel, address=address, **params)
    return [Copy(ledger.decode(state), *rest) for state, *rest in rows]


async def behind(db: Database, channel: str, address: str) -> list[Copy]:
    """Those that someone waits to see. If there are none, the next to be brought up to date."""
    awaited = """AND (COALESCE(message, list_message) IS NULL
        OR face <> '' AND (message IS NULL OR status = 'pending'))"""
    for which, limit in ((awaited, 1000), ("", 1)):
        condition = f"behind > 0 AND show_at <= :now {which} ORDER BY request_id LIMIT {limit}"
        if found := await _select(db, condition, channel, address, now=db.now()):
            return found
    return []


async def in_list(db: Database, channel: str, address: str, message: str) -> list[Copy]:
    return await _select(db, "list_message = :message", channel, address, message=message)


async def in_message(db: Database, channel: str, address: str, message: str) -> Copy | None:
    return next(iter(await _select(db, "message = :message", channel, address, message=message)), None)


async def first_whole_at(ctx: Context, request: Request) -> int | None:
    """When its card reached a chat that the settings still name."""
    rows = await ctx.db.read(
        """SELECT address, whole_at FROM cards WHERE request_id = :id AND channel = 'telegram'
        AND message IS NOT NULL AND whole_at IS NOT NULL AND failed = 0""",
        id=request.id,
    )
    return min((at for address, at in rows if address in ctx.settings.chats()), default=None)


def require_shown(tx: Tx, ctx: Context, actor: Actor, request: Request) -> None:
    """In a chat, a person approves only what has arrived there whole."""
    if actor.address is not None and not tx.rows(
        """SELECT 1 FROM cards WHERE request_id = :id AND channel = :channel AND address IN (:here, :usual)
        AND whole_at IS NOT NULL""",
        id=request.id,
        channel=actor.channel,
        here=actor.address,
        usual=ctx.settings.chat_of(actor.name),
    ):
        raise NodgateError("not_shown", "You have not been shown the whole request yet. Open its card first.")


def drawn(tx: Tx, copy: Copy, message: str | None) -> None:
    """The copy is now as the request stood when it was read."""
    tx.execute(
        """UPDATE cards SET behind = CASE WHEN behind > :seen THEN behind - :seen ELSE 0 END,
        message = COALESCE(message, :message)"""
        + _ONE,
        seen=copy.behind,
        message=message,
        **copy.key,
    )


def put_off(tx: Tx, copy: Copy, seconds: float) -> None:
    tx.execute("UPDATE cards SET show_at = :at" + _ONE, at=tx.now + int(seconds * 1000), **copy.key)


def arrived_whole(tx: Tx, copy: Copy) -> None:
    tx.execute("UPDATE cards SET whole_at = COALESCE(whole_at, :now)" + _ONE, now=tx.now, **copy.key)


def listed(tx: Tx, copy: Copy, message: str, whole: bool) -> None:
    drawn(tx, copy, None)
    tx.execute(
        "UPDATE cards SET list_message = :message, whole_in_list = :whole" + _ONE,
        message=message,
        whole=int(whole),
        **copy.key,
    )
    if whole:
        arrived_whole(tx, copy)


def vanished(tx: Tx, message: str, to: outbox.Destination) -> None:
    """Someone deleted the message. What still waits is sent again, and its document too."""
    anew = ", face = '', whole_at = CASE WHEN whole_in_list = 1 THEN whole_at END"
    for column, also in (("message", anew), ("list_message", "")):
        tx.execute(
            f"""UPDATE cards SET {column} = NULL, behind = behind + 1 {also}
            WHERE {column} = :message AND channel = :channel AND address = :address""",
            message=message,
            channel=to[0],
            address=to[1],
        )


def redraw_waiting(tx: Tx, to: outbox.Destination) -> None:
    tx.execute(
        """UPDATE cards SET failed = 0, behind = behind + 1 WHERE channel = :channel AND address = :address
        AND request_id IN (SELECT id FROM requests WHERE status = 'pending')""",
        channel=to[0],
        address=to[1],
    )
    tx.posted = True


def adopt_bot(tx: Tx, bot_id: int) -> None:
    """Another bot's cards can no longer be answered, so drawing them again sends them anew."""
    if (before := facts.get(tx, "bot")) != bot_id:
        facts.put(tx, "bot", bot_id)
        if before:
            for (address,) in tx.rows("SELECT DISTINCT address FROM cards WHERE channel = 'telegram'"):
                redraw_waiting(tx, ("telegram", address))


def show(
    tx: Tx, ctx: Context, actor: Actor, reference: str, face: str, tapped: str | None
) -> tuple[str | None, str | None]:
    """Draw the card in the actor's chat. Returns its code, and the message that already holds it there.

    A crash between sending and recording leaves a message that we do not know. A tap on it makes it the copy.
    """
    request = ledger.find(tx, actor, reference)
    [(message,)] = tx.execute(
        """INSERT INTO cards (request_id, channel, address, behind, show_at, face, message, whole_at)
        VALUES (:id, :channel, :address, 1, 0, :face, :tapped, :whole_at)
        ON CONFLICT (request_id, channel, address) DO UPDATE SET behind = cards.behind + 1, show_at = 0,
            failed = 0, face = excluded.face, message = COALESCE(excluded.message, cards.message),
            twin = CASE WHEN excluded.message <> cards.message THEN cards.message ELSE cards.twin END,
            whole_at = COALESCE(cards.whole_at, excluded.whole_at)
        RETURNING message""",
        id=request.id,
        channel=actor.channel,
        address=actor.address,
        face=face,
        tapped=tapped,
        whole_at=tx.now if tapped else None,
    )
    if not request.carded:
        ledger.update(tx, replace(request, carded=True))
    tx.posted = True
    return request.code, message


def failed(tx: Tx, ctx: Context, actor: Actor, copies: Sequence[Copy]) -> None:
    for copy in copies:
        tx.execute("UPDATE cards SET failed = 1, behind = 0" + _ONE, **copy.key)
        _deny_if_unreachable(tx, ctx, ledger.find(tx, SERVICE, copy.request.id))


def channel_failed(tx: Tx, ctx: Context, actor: Actor, channel: str) -> None:
    """Even a card that was delivered can no longer be answered."""
    for request in ledger.live(tx):
        tx.execute(
            "UPDATE cards SET failed = 1, behind = 0 WHERE request_id = :id AND channel = :channel",
            id=request.id,
            channel=channel,
        )
        _deny_if_unreachable(tx, ctx, request)


def channel_recovered(tx: Tx, ctx: Context, actor: Actor, channel: str) -> None:
    """Try again the cards of all that still waits."""
    tx.execute(
        """UPDATE cards SET failed = 0, behind = 1 WHERE channel = :channel AND failed = 1
        AND request_id IN (SELECT id FROM requests WHERE status = 'pending')""",
        channel=channel,
    )
    tx.posted = True


def _deny_if_unreachable(tx: Tx, ctx: Context, request: Request) -> None:
    if request.status == "pending" and outbox.unreachable(tx, ctx.settings, request):
        ledger.end(tx, SERVICE, request, "unreachable")
