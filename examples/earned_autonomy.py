"""An agent earns a higher level on its record, and loses it on failures.

    python examples/earned_autonomy.py

It runs in a scratch folder, and plays the approver too.
"""

import asyncio
import tempfile
from pathlib import Path

from nodgate import Approver, Gate

CONFIG = """
[server]
listen = false
state_dir = "state"

[approvers.admin]

[security.approval.tools.restart_worker]
risk_level = "medium"    # no policy, so the level decides: it asks at 3, and runs at 4
"""


async def work(gate: Gate, admin: Approver, outcome: str = "succeeded") -> None:
    request = await gate.submit("restart_worker", {"name": "mailer"})
    if request.status == "pending":
        await admin.approve(request)
    await (await gate.wait(request)).report(outcome)


async def show(gate: Gate, admin: Approver, when: str) -> None:
    await work(gate, admin)
    [latest] = await admin.history(1, tool="restart_worker")
    [agent] = (await admin.levels()).agents
    print(f"{when}: level {agent.record.level}, and the call {'asks' if latest.code else 'runs unasked'}.")


async def main(config: Path) -> None:
    config.write_text(CONFIG)
    async with Gate.embedded(config, terminal=False) as gate:
        admin = gate.approver("admin")
        await show(gate, admin, "At first")
        for _ in range(49):
            await work(gate, admin)

        [offer] = await admin.pending()
        print(
            "Offered level {to_level}, at which {would_run} past calls run unasked.".format(**offer.arguments)
        )
        await admin.approve(offer)
        await show(gate, admin, "Promoted")

        for _ in range(3):
            await work(gate, admin, "failed")
        await show(gate, admin, "After three failures")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder, "config.toml")))
