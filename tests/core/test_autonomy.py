import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodgate.core.autonomy import Standing, rule
from nodgate.core.request import RISK_RANK, RISKS
from nodgate.core.verdict import ACTION_RANK, Part, Verdict

CONFIDENCES = (None, 1, 0.95, 0.949, 0.85, 0.849, 0.701, 0.7, 0.699, 0.5, 0.499, 0)
# For each confidence above: runs, asks or is handed over.
NEVER_RUNS, SERIOUS = "aaaaaaaaaahh", "aaaaaaahhhhh"
TABLE = {
    1: (NEVER_RUNS, NEVER_RUNS, SERIOUS, SERIOUS),
    2: ("RRRaaaaaaahh", NEVER_RUNS, SERIOUS, SERIOUS),
    3: ("RRRRRaaaaahh", NEVER_RUNS, SERIOUS, SERIOUS),
    4: ("RRRRRRRRaahh", "RRRRRRRRaahh", SERIOUS, SERIOUS),
    5: ("RRRRRRRRRRhh", "RRRRRRRRRRhh", SERIOUS, SERIOUS),
}


def verdict(action, risk, **fields):
    return Verdict(action=action, risk=risk, entry="e", parts=(Part(action, risk),), **fields)


def letters(judged, level, **standing):
    rulings = (rule(judged, Standing(level, confidence=c, **standing)) for c in CONFIDENCES)
    return "".join({"approved": "R", "pending": "a"}.get(r.status) or r.cause[0] for r in rulings)


@pytest.mark.parametrize("level", TABLE)
def test_every_level_risk_and_confidence(level):
    assert tuple(letters(verdict("level", risk), level) for risk in RISKS) == TABLE[level]
    assert letters(verdict("allow", "low"), level) == TABLE[level][0]
    assert letters(verdict("ask", "low"), level) == NEVER_RUNS
    assert letters(verdict("allow", "low"), level, paused=True) == NEVER_RUNS


@given(
    st.builds(verdict, st.sampled_from(list(ACTION_RANK)), st.sampled_from(RISKS), grantable=st.booleans()),
    st.builds(Standing, st.integers(1, 5), *[st.booleans()] * 5),
    st.none() | st.sampled_from(RISKS),
    st.sampled_from(CONFIDENCES),
    st.sampled_from([[], ["grant"]]),
)
def test_claims_never_loosen(judged, standing, claimed_risk, confidence, grants):
    plain = rule(judged, standing, lambda _: grants)
    claimed = rule(
        judged, replace(standing, claimed_risk=claimed_risk, confidence=confidence), lambda _: grants
    )
    order = ["approved", "pending", "denied"]
    assert order.index(claimed.status) >= order.index(plain.status)
    assert RISK_RANK[claimed.risk] >= RISK_RANK[plain.risk]
