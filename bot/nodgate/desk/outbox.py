"""Puts cards and notices into the outbox, in the transaction that causes them."""

from collections.abc import Iterable

from nodgate.config.settings import Settings
from nodgate.core import ids, jsonvalue, votes
from nodgate.core.notice import Notice
from nodgate.core.request import Request
from nodgate.core.verdict import Budget
from nodgate.desk import budgets, facts
from nodgate.store.transaction import Tx

Destination = tuple[str, str]
"""A channel, and an address on it."""

HANDOVERS_PER_MINUTE = 5


def url_address(url: str) -> str:
    """The URL itself holds a secret, so the database gets only a name for it."""
    return jsonvalue.digest(url)[:16]


def chats(settings: Settings, people: Iterable[str]) -> set[Destination]:
    return {("telegram", chat) for name in people if (chat := settings.chat_of(name))}


def _onlookers(settings: Settings) -> set[Destination]:
    return {("apprise", url_address(url)) for url in settings.notification.urls}


def has_channels(settings: Settings) -> bool:
    return "telegram" in settings.notification.channels or bool(settings.notification.urls)


def lent_votes(tx: Tx, settings: Settings) -> dict[str, str]:
    """Who holds the vote of each approver who has delegated."""
    holders = {name: facts.get(tx, facts.delegation(name)) for name in settings.approvers}
    return {name: holder for name, holder in holders.items() if holder in settings.approvers}


def deciders(tx: Tx, settings: Settings, request: Request) -> set[str]:
    """Those to whom the request goes, and those who hold their votes."""
    people = votes.audience(request, settings.approvers, tx.now)
    lent = lent_votes(tx, settings) if request.quorums else {}
    return people | {lent[name] for name in people if name in lent}


def post_cards(tx: Tx, settings: Settings, request: Request) -> None:
    """A copy for each chat that has none yet."""
    if not request.carded:
        return
    for channel, address in chats(settings, deciders(tx, settings, request)) | _onlookers(settings):
        tx.execute(
            """INSERT INTO cards (request_id, channel, address, behind, show_at)
            VALUES (:id, :channel, :address, 1, :show_at) ON CONFLICT DO NOTHING""",
            id=request.id,
            channel=channel,
            address=address,
            show_at=request.show_at or 0,
        )
    tx.posted = True


def unreachable(tx: Tx, settings: Settings, request: Request) -> bool:
    """Whether nobody is left who could approve."""
    if votes.out_of_reach(request, settings.approvers):
        return True
    if set(settings.notification.channels) != {"telegram"}:
        return False
    copies = tx.rows(
        "SELECT address, failed FROM cards WHERE request_id = :id AND channel = 'telegram'", id=request.id
    )
    people = deciders(tx, settings, request) | votes.audience(
        request, settings.approvers, request.deadline_at
    )
    possible = {address for _, address in chats(settings, people)} | {address for address, _ in copies}
    return not (possible & settings.chats()) - {address for address, failed in copies if failed}


def _folds(tx: Tx, notice: Notice) -> bool:
    """What an agent can cause without end goes out last, and a burst of it is counted rather than listed."""
    if notice.kind != "handed_over":
        return notice.kind in ("denied", "ran")
    # A person is to act on each, so only those of an agent that floods fold.
    agent_id = tx.changed[notice.request_id or ""].agent_id
    allowance = [Budget(f"handovers:{agent_id}", HANDOVERS_PER_MINUTE, 60)]
    if budgets.exceeded(tx, allowance):
        return True
    budgets.spend(tx, allowance)
    return False


def tell(tx: Tx, settings: Settings, notice: Notice, people: Iterable[str] | None = None) -> None:
    """To some approvers, or to all of them and the notification URLs."""
    destinations = chats(settings, settings.approvers if people is None else people)
    if people is None:
        destinations |= _onlookers(settings)
    folds = _folds(tx, notice)
    for channel, address in destinations:
        tx.execute(
            "INSERT INTO notices VALUES (:channel, :address, :folds, :id, :state)",
            channel=channel,
            address=address,
            folds=int(folds),
            id=ids.new_id(tx.now),
            state=jsonvalue.dumps(notice),
        )
        tx.posted = True
