"""Grants in words: those that a card offers, and those that hold."""

from collections.abc import Sequence

from nodgate.cards import escape
from nodgate.cards.card import Offer
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, join, plain, quote
from nodgate.core.grants import Grant, Scope
from nodgate.core.request import Request
from nodgate.core.request_fields import Permit

_SECONDS = 3600
# Slack's buttons take 75 characters.
_LABEL_LENGTH = 72
_SCOPES: tuple[Scope, ...] = ("effect", "call", "prefix", "tool")


def _permitted(t: Catalogue, tool: str, permits: Sequence[Permit]) -> Text:
    """Running code permits the most, so it comes first, where no narrow screen cuts it off."""
    ordered = sorted(permits, key=lambda permit: permit.effect != "run")
    return join(t("permit.separator"), dict.fromkeys(_words(t, tool, permit) for permit in ordered))


def _words(t: Catalogue, tool: str, permit: Permit) -> Text:
    kind, reach = "tool" if permit.shown_reach == tool else permit.effect, _reach(t, permit)
    if kind == "read" and permit.shown_reach:
        return t("permit.fetch", reach=reach)
    if kind == "run" and permit.shown_reach:
        return t("permit.run_with", reach=reach)
    if kind == "edit" and permit.shown_reach:
        return Text(f"{t('permit.edit')} ({reach})")
    return t(f"permit.{kind}", reach=reach)


def _reach(t: Catalogue, permit: Permit) -> Text:
    """The middle gives way, since a host, a folder and a branch are told apart by their ends."""
    shown = permit.shown_reach
    return quote(shown if len(shown) <= 44 else f"{shown[:15]}…{shown[-28:]}", 50) or t("permit.same")


def terms(t: Catalogue, request: Request, scope: Scope) -> Text:
    prefix = quote(" ".join(request.grant_prefix), 60)
    return t(
        f"grant.{scope}_terms", prefix=prefix, permits=_permitted(t, request.tool, request.grant_permits)
    )


def covers(t: Catalogue, grant: Grant) -> Text:
    if grant.scope == "effect":
        return _permitted(t, grant.tool, grant.permits)
    call = grant.tool if grant.scope == "tool" else f"{grant.tool} #{grant.request_code}"
    return quote(" ".join(grant.prefix) or call, 80)


def one_tap(t: Catalogue, request: Request) -> tuple[Offer | None, Text]:
    """The grant on the card itself, and its terms if its button has no room for them."""
    # Under supervision no grant counts.
    if request.status != "pending" or not request.grant_scopes or request.tightened == "supervised":
        return None, Text()
    scope = next(scope for scope in _SCOPES if scope == request.grant_scopes[0])
    if scope == "tool":  # Too wide to stand next to Approve.
        return None, Text()
    what = _permitted(t, request.tool, request.grant_permits)
    if scope != "effect":
        what = t(f"permit.{scope}", prefix=quote(" ".join(request.grant_prefix), 60))
    seconds = None if request.session_id else _SECONDS
    life = t.duration(seconds * 1000) if seconds else t("grant.session")
    words = t("grant.one_tap", permits=what)
    label = escape.shorten(plain(words), _LABEL_LENGTH - len(life) - 3)
    return Offer(scope, seconds, f"{label} · {life}"), Text() if label == plain(words) else words


def menu(t: Catalogue, request: Request) -> tuple[list[Offer], Text]:
    """Every grant that can be given, and the terms of all."""
    if request.status != "pending" or not request.subject:
        return [], Text()
    hour = t.duration(_SECONDS * 1000)
    offers: list[Offer] = []
    lines: list[Text | None] = []
    for scope in _SCOPES:
        # An effect covers what a prefix usefully would, and is told in plainer words.
        if scope not in request.grant_scopes or (scope == "prefix" and "effect" in request.grant_scopes):
            continue
        if request.session_id:
            offers.append(Offer(scope, None, f"{t(f'grant.{scope}')} · {t('grant.session')}"))
        offers.append(Offer(scope, _SECONDS, f"{t(f'grant.{scope}')} · {hour}"))
        lines.append(terms(t, request, scope) if scope != "call" else None)
    intro = t("grant.intro") if offers else None
    return [*offers, Offer("deny", None, t("grant.deny"))], join("\n", [intro, *lines])
