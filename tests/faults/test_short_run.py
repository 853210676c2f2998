import sys

import pytest

from faults.harness import Plan, Run

PLANS = [
    pytest.param(Plan(1, requests=400, kills=3, others=1, freezes=(0.5,)), id="sqlite"),
    pytest.param(
        Plan(2, requests=300, kills=1, others=1, slack=True, freezes=(0.5,)),
        id="slack",
        marks=pytest.mark.platforms,
    ),
    pytest.param(
        Plan(3, requests=1500, kills=4, others=1, postgres=True, freezes=(3, 7)),
        id="postgres",
        marks=pytest.mark.postgres,
    ),
]


@pytest.mark.timeout(300)
@pytest.mark.skipif(sys.platform == "win32", reason="The disk is filled with a POSIX resource limit.")
@pytest.mark.parametrize("plan", PLANS)
async def test_every_promise_holds_through_every_fault(plan, tmp_path):
    ledger = await Run(tmp_path, plan).play(seconds=90, patience=90)

    assert ledger.broken == []
    shown = ["ran", "decided by a tap", "decided over HTTP", "late taps answered", "ended expired", "kill"]
    shown += [fault.__name__.replace("_", " ") for fault in plan.faults]
    shown += ["webhooks", *["taps answered on Slack"] * plan.slack]
    assert [name for name in shown if not ledger.counts[name]] == []
