"""Puts cards and notices into the outbox, in the transaction that causes them."""

from collections.abc import Iterable

from nodgate.config.settings import Settings
from nodgate.core import ids, votes
from nodgate.core.notice import Notice, Priority
from nodgate.core.request import Request
from nodgate.core.verdict import Budget
from nodgate.service.trust import budgets
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

Destination = tuple[str, str]
"""A channel, and an address on it."""

APPRISE = "apprise"
"""The channel of the notification URLs, where nobody answers."""

HANDOVERS_PER_MINUTE = 5

DELEGATE = Record("delegation", str)
"""Who holds an approver's vote."""

_PRIORITIES = {
    "reply": Priority.REPLY,
    "message": Priority.AGENT,
    "denied": Priority.FOLDED,
    "ran": Priority.FOLDED,
    "decided": Priority.FOLDED,
}


def url_address(url: str) -> str:
    """The URL itself holds a secret, so the database gets only a name for it."""
    return jsonvalue.digest(url)[:16]


def chats(settings: Settings, people: Iterable[str]) -> set[Destination]:
    return {chat for name in people for chat in settings.chats_of(name).items()}


def _url_destinations(settings: Settings) -> set[Destination]:
    return {(APPRISE, url_address(url)) for url in settings.notification.urls}


def has_channels(settings: Settings) -> bool:
    return bool(settings.platforms_in_use or settings.notification.urls)


def lent_votes(tx: Tx, settings: Settings) -> dict[str, str]:
    """Who holds the vote of each approver who has delegated."""
    holders = {name: DELEGATE.get(tx, name) for name in settings.approvers}
    return {name: holder for name, holder in holders.items() if holder in settings.approvers}


def deciders(tx: Tx, settings: Settings, request: Request) -> set[str]:
    """Those to whom the request goes, and those who hold their votes."""
    people = votes.audience(request, settings.approvers, tx.now)
    lent = lent_votes(tx, settings) if request.takes_lent_votes else {}
    return people | {lent[name] for name in people if name in lent}


def post_cards(tx: Tx, settings: Settings, request: Request) -> None:
    """A card for each chat that has none yet."""
    if not request.carded:
        return
    for channel, address in chats(settings, deciders(tx, settings, request)) | _url_destinations(settings):
        tx.execute(
            """INSERT INTO cards (request_id, channel, address, unsent_changes, show_at)
            VALUES (:id, :channel, :address, 1, :show_at) ON CONFLICT DO NOTHING""",
            id=request.id,
            channel=channel,
            address=address,
            show_at=request.show_at or 0,
        )
    tx.posted = True


def end_delay(tx: Tx, request: Request) -> None:
    if request.carded and (request.show_at or 0) > tx.now:
        tx.execute("UPDATE cards SET show_at = 0 WHERE request_id = :id", id=request.id)
        tx.posted = True


def refresh_cards(tx: Tx, request: Request) -> None:
    sql = "UPDATE cards SET unsent_changes = unsent_changes + 1 WHERE request_id = :id AND failed = 0"
    tx.execute(sql, id=request.id)
    tx.posted = True


def follow_with_decision(tx: Tx, request: Request) -> None:
    """A notification cannot be edited, so those who got one get another."""
    sql = "SELECT channel, address FROM cards WHERE request_id = :id AND channel = :urls AND show_at <= :now"
    if notified := tx.rows(sql, id=request.id, urls=APPRISE, now=tx.now):
        post(tx, Notice("decided", request_id=request.id), [(channel, to) for channel, to in notified])


def unreachable(tx: Tx, settings: Settings, request: Request) -> bool:
    """Whether nobody is left who could approve."""
    if votes.out_of_reach(request, settings.approvers):
        return True
    if settings.platforms_in_use.keys() != set(settings.notification.channels):
        return False
    rows = tx.rows("SELECT channel, address, failed FROM cards WHERE request_id = :id", id=request.id)
    failed = {(channel, address): failed for channel, address, failed in rows}
    people = deciders(tx, settings, request) | votes.audience(
        request, settings.approvers, request.deadline_at
    )
    return not any(
        settings.is_our_chat(*to) and not failed.get(to) for to in {*chats(settings, people), *failed}
    )


def _priority(tx: Tx, notice: Notice) -> Priority:
    if notice.kind != "handed_over":
        return _PRIORITIES.get(notice.kind, Priority.CONTROL)
    # A person is to act on each, so only those of an agent that floods fold.
    agent_id = tx.changed[notice.request_id or ""].agent_id
    allowance = budgets.charges([Budget(f"handovers:{agent_id}", HANDOVERS_PER_MINUTE, 60)], {})
    if budgets.exceeded(tx, allowance):
        return Priority.FOLDED
    budgets.use(tx, allowance)
    return Priority.CONTROL


def announce(
    tx: Tx, settings: Settings, notice: Notice, people: Iterable[str] | None = None, *, agent_id: str = ""
) -> None:
    """To some approvers, or to all of them and the notification URLs. `agent_id` is its author."""
    destinations = chats(settings, settings.approvers if people is None else people)
    post(tx, notice, destinations | _url_destinations(settings) if people is None else destinations, agent_id)


def announce_on(tx: Tx, settings: Settings, notice: Notice, platform: str) -> None:
    ours = {to for to in chats(settings, settings.approvers) if to[0] == platform}
    post(tx, notice, ours | _url_destinations(settings))


def post(tx: Tx, notice: Notice, destinations: Iterable[Destination], agent_id: str = "") -> None:
    priority = _priority(tx, notice)
    for channel, address in destinations:
        tx.execute(
            "INSERT INTO notices VALUES (:channel, :address, :priority, :id, :state, :agent)",
            channel=channel,
            address=address,
            priority=priority,
            id=ids.new_id(tx.now),
            state=jsonvalue.dumps(notice),
            agent=agent_id,
        )
        tx.posted = True


def has_more_than(tx: Tx, agent_id: str, limit: int) -> bool:
    sql = (
        f"SELECT 1 FROM notices WHERE priority = {Priority.AGENT} AND agent_id = :agent LIMIT 1 OFFSET :limit"
    )
    return bool(tx.rows(sql, agent=agent_id, limit=limit))


def drop_agents_notices(tx: Tx) -> None:
    """Their words stay in the audit log."""
    tx.execute(f"DELETE FROM notices WHERE priority = {Priority.AGENT}")
