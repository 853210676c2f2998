import pytest
from msgspec.structs import replace

from nodgate.core import votes
from nodgate.core.actor import OPERATOR, Actor
from nodgate.core.request import Request
from nodgate.core.request_fields import Quorum
from nodgate.errors import NodgateError

PEOPLE = ("ann", "bob", "cy", "dee")
ANYONE = Request(
    id="r",
    agent_id="a",
    agent="a",
    tool="deploy",
    digest="d",
    risk_level="high",
    created_at=1000,
    deadline_at=61_000,
    status="pending",
)


def needing(*quorums):
    return replace(ANYONE, quorums=quorums)


ROUTED = needing(Quorum("entry", ("ann", "bob")))
VETO = needing(Quorum("two", ("ann", "bob", "cy"), 2, chain=True))
MAJORITY = needing(Quorum("two", ("ann", "bob", "cy"), 2, chain=True, any_can_reject=False))
BOTH = needing(Quorum("ops", ("ann", "bob"), chain=True), Quorum("money", ("bob", "cy"), chain=True))
ESCALATING = needing(Quorum("lead", ("ann",), chain=True, escalate_after=10, escalate_to=("dee",)))


def after(request, ballots, *, now=2000, listed=PEOPLE):
    """A ballot is +name or -name, and +dee/ann if dee holds ann's vote."""
    for ballot in ballots.split():
        name, *lenders = ballot[1:].split("/")
        actor = OPERATOR if name == "operator" else Actor("approver", name)
        request = votes.cast(request, actor, ballot[0] == "+", None, now, listed=listed, lenders=lenders)
    return request


def result(request, ballots, **circumstances):
    try:
        return after(request, ballots, **circumstances).status
    except NodgateError as error:
        return error.key


@pytest.mark.parametrize(
    ("asked", "ballots", "expected"),
    [
        (ANYONE, "+dee", "approved"),
        (ANYONE, "+operator", "approved"),
        (ANYONE, "-dee", "denied"),
        (ANYONE, "-dee +ann", "already_terminal.person"),
        (ROUTED, "+bob", "approved"),
        (ROUTED, "+cy", "not_eligible.unlisted"),
        (ROUTED, "-cy", "not_eligible.unlisted"),
        (ROUTED, "+operator", "not_eligible.operator"),
        (ROUTED, "-operator", "denied"),
        (VETO, "+ann", "pending"),
        (VETO, "+ann +bob", "approved"),
        (VETO, "+ann +ann", "already_voted.own"),
        (VETO, "+ann -cy", "denied"),
        (VETO, "+ann -ann", "denied"),
        (VETO, "-operator", "not_eligible.operator"),
        (MAJORITY, "-ann", "pending"),
        (MAJORITY, "-ann -bob", "denied"),
        (MAJORITY, "-ann +bob +cy", "approved"),
        (MAJORITY, "-ann +ann", "already_voted.own"),
        (MAJORITY, "+ann -ann +bob", "pending"),
        (BOTH, "+ann", "pending"),
        (BOTH, "+ann +cy", "approved"),
        (BOTH, "+bob", "approved"),
        # A lent vote fills the lender's place, and nobody counts twice.
        (VETO, "+dee/ann +bob", "approved"),
        (VETO, "+dee/ann +ann", "already_voted.delegate"),
        (VETO, "+ann +dee/ann", "not_eligible.unlisted"),
        (VETO, "+bob/ann +bob/ann", "already_voted.own"),
        (BOTH, "+ann/cy", "pending"),
        (MAJORITY, "+dee/ann -ann +bob", "pending"),
        # Whoever it is made for may say no, and never yes.
        (replace(ANYONE, on_behalf_of="@Ann "), "+ann", "not_eligible.requester"),
        (replace(ANYONE, on_behalf_of="ann"), "-ann", "denied"),
        (replace(ROUTED, on_behalf_of="ann"), "+dee/ann", "not_eligible.unlisted"),
    ],
)
def test_what_ballots_add_up_to(asked, ballots, expected):
    assert result(asked, ballots) == expected


@pytest.mark.parametrize(
    ("now", "audience", "expected"),
    [(10_999, {"ann"}, "not_eligible.unlisted"), (11_000, {"ann", "dee"}, "approved")],
)
def test_escalation_adds_people(now, audience, expected):
    assert votes.audience(ESCALATING, PEOPLE, now) == audience
    assert result(ESCALATING, "+dee", now=now) == expected


@pytest.mark.parametrize(
    ("first", "removed", "expected"),
    [
        ("+ann", "ann", "pending"),
        ("+dee/ann", "ann", "pending"),
        ("+dee/ann", "dee", "pending"),
        ("+ann", "cy", "approved"),
    ],
)
def test_a_vote_ends_with_its_voter_or_lender(first, removed, expected):
    assert result(after(VETO, first), "+bob", listed=set(PEOPLE) - {removed}) == expected


@pytest.mark.parametrize(
    ("asked", "listed", "expected"),
    [
        (VETO, ("ann", "bob"), False),
        (VETO, ("ann", "dee"), True),
        (replace(VETO, on_behalf_of="bob"), ("ann", "bob"), True),
        (ESCALATING, ("dee",), False),
        (replace(ESCALATING, deadline_at=11_000), ("dee",), True),
    ],
)
def test_out_of_reach(asked, listed, expected):
    assert votes.out_of_reach(asked, listed) == expected


def test_an_approval_names_all_who_said_yes():
    assert after(MAJORITY, "+cy -ann +bob").approver == "cy, bob"
