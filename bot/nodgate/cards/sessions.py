"""The live sessions of coding agents, in words."""

from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, join, quote
from nodgate.protocol.sessions import Session, Sessions

_MOST_LISTED = 10


def activity(t: Catalogue, session: Session, now: int) -> Text:
    if session.waits_for:
        return t("session.waiting", codes=Text(" ".join(f"#{code}" for code in session.waits_for[:5])))
    return t(f"session.{session.activity}", duration=t.duration(now - session.since))


def overview(t: Catalogue, live: Sessions, now: int) -> Text:
    """Those that wait come first."""
    lines = [t("session.away") if live.away else None]
    for session in sorted(live.sessions, key=lambda session: not session.waits_for)[:_MOST_LISTED]:
        origin = session.origin
        what = join(" · ", [quote(origin.get("project"), 30), quote(origin.get("task"), 50)])
        lines.append(Text(f"• {what}\n  {quote(origin.get('host'), 20)} · {activity(t, session, now)}"))
    if (beyond := len(live.sessions) - _MOST_LISTED) > 0:
        lines.append(t("list.more", count=beyond))
    return join("\n", lines)
