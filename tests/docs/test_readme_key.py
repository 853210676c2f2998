import re
import sys

import pytest

from support.processes import ROOT, run


@pytest.mark.sqlite_only
async def test_a_rerun_of_the_readmes_example_pays_once(start):
    world = await start('tools.refund.policy = "auto_approve"')
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    first, again = [
        await run(sys.executable, "-c", example, env={"NODGATE_CONFIG": world.config}) for _ in "12"
    ]
    assert "Refunded" in first.out and "already consumed" in again.out
