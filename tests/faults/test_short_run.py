import sys

import pytest

from faults import injections
from faults.harness import Run


@pytest.mark.timeout(300)
@pytest.mark.skipif(sys.platform == "win32", reason="The disk is filled with a POSIX resource limit.")
async def test_every_promise_holds_through_every_fault(tmp_path):
    ledger = await Run(tmp_path, seed=1, requests=400, kills=3, others=1).play(seconds=90, patience=90)

    assert ledger.broken == []
    shown = ["ran", "decided by a tap", "decided over HTTP", "late taps answered", "ended expired"]
    shown += [fault.__name__.replace("_", " ") for fault in (injections.kill, *injections.OTHERS)]
    assert [name for name in shown if not ledger.counts[name]] == []
