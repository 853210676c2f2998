"""The messages that show each card: what has been delivered where, and what is still to be sent."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodgate.core.actor import SERVICE, Actor
from nodgate.core.request import Request
from nodgate.errors import refused
from nodgate.service.context import Context
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.store.database import Database
from nodgate.store.records import Record
from nodgate.store.transaction import Tx

_SELECT = """SELECT state, channel, address, unsent_changes, view, message, duplicate_message_id,
    list_message, whole_in_list, fully_shown_at FROM cards JOIN requests ON id = request_id
    WHERE channel = :channel AND address = :address"""
_BOT_ID = Record("bot", str)

AT_ONCE = 1000
"""How many are read or written at a time, so that other work gets a turn."""
OPENED = "card"
"""The view of a card that someone asked for, which is therefore sent even in a burst or after the end."""


class CardMessage(NamedTuple):
    request: Request
    channel: str
    address: str
    unsent_changes: int
    view: str
    """Which side of the card is up, in the channel's own terms."""
    message: str | None
    duplicate_message_id: str | None
    """A second message with the same card, sent because the receipt for the first was lost."""
    list_message: str | None
    whole_in_list: int
    fully_shown_at: int | None
    """When the complete arguments arrived there."""


async def _select(
    db: Database, condition: str, channel: str, address: str, **params: object
) -> list[CardMessage]:
    rows = await db.read(f"{_SELECT} AND {condition}", channel=channel, address=address, **params)
    return [CardMessage(ledger.decode(state), *rest) for state, *rest in rows]


async def outdated(db: Database, channel: str, address: str) -> list[CardMessage]:
    """All that someone waits to see, since the last may be the most urgent. Or else the next to be edited."""
    due, now = "unsent_changes > 0 AND show_at <= :now", db.now()
    awaited = f"""{due} AND request_id > :after AND (COALESCE(message, list_message) IS NULL
        OR view <> '' AND (message IS NULL OR status = 'pending')) ORDER BY request_id LIMIT {AT_ONCE}"""
    found = page = await _select(db, awaited, channel, address, now=now, after="")
    while len(page) == AT_ONCE:
        page = await _select(db, awaited, channel, address, now=now, after=page[-1].request.id)
        found += page
    return found or await _select(db, f"{due} ORDER BY request_id LIMIT 1", channel, address, now=now)


async def in_list(db: Database, channel: str, address: str, message: str) -> list[CardMessage]:
    return await _select(db, "list_message = :message", channel, address, message=message)


async def in_message(db: Database, channel: str, address: str, message: str) -> CardMessage | None:
    return next(iter(await _select(db, "message = :message", channel, address, message=message)), None)


async def shown_at(ctx: Context, request: Request, channel: str) -> list[int | None]:
    """For each chat there that has heard of it: when its own card arrived, if that can still be answered."""
    rows = await ctx.db.read(
        """SELECT address, CASE WHEN message IS NOT NULL AND failed = 0 THEN fully_shown_at END FROM cards
        WHERE request_id = :id AND channel = :channel AND COALESCE(message, list_message) IS NOT NULL""",
        id=request.id,
        channel=channel,
    )
    return [at for address, at in rows if ctx.settings.is_our_chat(channel, address)]


def places_shown(tx: Tx, request: Request) -> set[routing.Destination]:
    sql = (
        "SELECT channel, address FROM cards WHERE request_id = :id AND COALESCE(message, list_message) <> ''"
    )
    return {(channel, address) for channel, address in tx.rows(sql, id=request.id)}


def open_everywhere(tx: Tx, request: Request) -> None:
    """Each chat gets its card, even if it ends before that is sent."""
    sql = "UPDATE cards SET view = :view WHERE request_id = :id AND channel <> :urls"
    tx.execute(sql, view=OPENED, id=request.id, urls=routing.APPRISE)


def require_shown(tx: Tx, ctx: Context, actor: Actor, request: Request) -> None:
    """In a chat, a person approves only what has arrived there whole."""
    if actor.address is not None and not tx.rows(
        """SELECT 1 FROM cards WHERE request_id = :id AND channel = :channel AND address IN (:here, :usual)
        AND fully_shown_at IS NOT NULL""",
        id=request.id,
        channel=actor.channel,
        here=actor.address,
        usual=ctx.settings.chats_of(actor.name).get(actor.channel, actor.address),
    ):
        raise refused("not_shown", "You have not been shown the whole request yet. Open its card first.")


def _update(tx: Tx, card: CardMessage, changes: str, /, **params: object) -> None:
    sql = f"UPDATE cards SET {changes} WHERE request_id = :id AND channel = :channel AND address = :address"
    tx.execute(sql, id=card.request.id, channel=card.channel, address=card.address, **params)


def drawn(tx: Tx, card: CardMessage, message: str | None = None) -> None:
    """The message is now as the request stood when it was read."""
    changes = """message = COALESCE(message, :message),
        unsent_changes = CASE WHEN unsent_changes > :drawn THEN unsent_changes - :drawn ELSE 0 END"""
    _update(tx, card, changes, drawn=card.unsent_changes, message=message)


def put_off(tx: Tx, card: CardMessage, seconds: float) -> None:
    _update(tx, card, "show_at = :at", at=tx.now + int(seconds * 1000))


def fully_shown(tx: Tx, card: CardMessage) -> None:
    _update(tx, card, "fully_shown_at = COALESCE(fully_shown_at, :now)", now=tx.now)


def listed(tx: Tx, card: CardMessage, message: str, whole: bool) -> None:
    drawn(tx, card)
    _update(tx, card, "list_message = :message, whole_in_list = :whole", message=message, whole=int(whole))
    if whole:
        fully_shown(tx, card)


def vanished(tx: Tx, message: str, to: routing.Destination) -> None:
    """Someone deleted the message. What still waits is sent again, and its document too."""
    anew = ", view = '', fully_shown_at = CASE WHEN whole_in_list = 1 THEN fully_shown_at END"
    for column, also in (("message", anew), ("list_message", "")):
        tx.execute(
            f"""UPDATE cards SET {column} = NULL, unsent_changes = unsent_changes + 1 {also}
            WHERE {column} = :message AND channel = :channel AND address = :address""",
            message=message,
            channel=to[0],
            address=to[1],
        )


def redraw_waiting(tx: Tx, channel: str, address: str | None = None, *, only_failed: bool = False) -> None:
    """The cards of all that still waits, in one chat or in all of a channel."""
    tx.execute(
        """UPDATE cards SET failed = 0, unsent_changes = unsent_changes + 1
        WHERE channel = :channel AND address = COALESCE(:address, address) AND failed >= :failed
        AND request_id IN (SELECT id FROM requests WHERE status = 'pending')""",
        channel=channel,
        address=address,
        failed=int(only_failed),
    )
    tx.posted = True


def channel_recovered(tx: Tx, channel: str, bot_id: str) -> None:
    """Try the failed cards again. Another bot's can no longer be answered, so those are sent anew too."""
    before = _BOT_ID.get(tx, channel)
    _BOT_ID.put(tx, channel, value=bot_id)
    redraw_waiting(tx, channel, only_failed=before in (None, bot_id))


def show(
    tx: Tx, ctx: Context, actor: Actor, reference: str, view: str, tapped: str | None
) -> tuple[str | None, str | None]:
    """Draw the card in the actor's chat. Returns its code, and the message that already holds it there.

    A crash between sending and recording leaves a message that we do not know. A press on it adopts it.
    """
    request = ledger.find(tx, actor, reference)
    [(message,)] = tx.execute(
        """INSERT INTO cards
            (request_id, channel, address, unsent_changes, show_at, view, message, fully_shown_at)
        VALUES (:id, :channel, :address, 1, 0, :view, :tapped, :fully_shown_at)
        ON CONFLICT (request_id, channel, address) DO UPDATE SET
            unsent_changes = cards.unsent_changes + 1, show_at = 0, failed = 0, view = excluded.view,
            message = COALESCE(excluded.message, cards.message),
            duplicate_message_id = CASE WHEN excluded.message <> cards.message
                THEN cards.message ELSE cards.duplicate_message_id END,
            fully_shown_at = COALESCE(cards.fully_shown_at, excluded.fully_shown_at)
        RETURNING message""",
        id=request.id,
        channel=actor.channel,
        address=actor.address,
        view=view,
        tapped=tapped,
        fully_shown_at=tx.now if tapped else None,
    )
    if not request.carded:
        ledger.update(tx, replace(request, carded=True))
    tx.posted = True
    return request.code, message


def failed(tx: Tx, ctx: Context, actor: Actor, cards: Sequence[CardMessage]) -> None:
    for card in cards:
        _update(tx, card, "failed = 1, unsent_changes = 0")
        _deny_if_unreachable(tx, ctx, ledger.find(tx, SERVICE, card.request.id))


def channel_failed(tx: Tx, ctx: Context, actor: Actor, channel: str) -> None:
    """Even a card that was delivered can no longer be answered."""
    for request in ledger.live(tx):
        tx.execute(
            "UPDATE cards SET failed = 1, unsent_changes = 0 WHERE request_id = :id AND channel = :channel",
            id=request.id,
            channel=channel,
        )
        _deny_if_unreachable(tx, ctx, request)


def _deny_if_unreachable(tx: Tx, ctx: Context, request: Request) -> None:
    if request.status == "pending" and routing.unreachable(tx, ctx.settings, request):
        ledger.end(tx, SERVICE, request, "unreachable")
