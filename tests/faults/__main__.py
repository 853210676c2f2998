"""The long run: `make faults`."""

import argparse
import asyncio
import logging
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from faults.harness import Plan, Run

parser = argparse.ArgumentParser(prog="faults", description="Drive a scratch service through faults.")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--requests", type=int, default=100_000)
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--others", type=int, default=20, help="how often each other fault strikes")
parser.add_argument("--postgres", action="store_true", help="two nodes on a scratch cluster")
parser.add_argument("--slack", action="store_true", help="Slack beside Telegram")
parser.add_argument("--minutes", type=float, default=120, help="after which no more requests are begun")
parser.add_argument("--patience", type=float, default=300, help="the seconds that one call may take")


async def main(wanted):
    folder, begun = Path(tempfile.mkdtemp(prefix="nodgate-faults-")), time.monotonic()
    plan = Plan(wanted.seed, wanted.requests, wanted.kills, wanted.others, wanted.postgres, wanted.slack)
    run = Run(folder, plan)
    playing = asyncio.create_task(run.play(wanted.minutes * 60, wanted.patience))
    while not (await asyncio.wait([playing], timeout=30))[0]:
        print(f"{len(run.ledger.calls):,} requests, {run.ledger.counts['kill']} kills", file=sys.stderr)
    ledger = playing.result()
    for name, count in sorted(ledger.counts.items()):
        print(f"{count:>9,}  {name}")
    print(f"Seed {wanted.seed}, {time.monotonic() - begun:.0f} s.")
    if ledger.broken:
        sys.exit("\n".join([*ledger.broken[:20], f"{len(ledger.broken)} broken. The state is in {folder}."]))
    shutil.rmtree(folder)
    if ledger.counts["requests"] < wanted.requests or ledger.counts["kill"] < wanted.kills:
        sys.exit("No promise was broken, but the time ran out before the end.")
    print("No promise was broken.")


# Everything is on loopback, whatever proxy or service the shell names.
for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("NODGATE_")]:
    del os.environ[name]
logging.getLogger("nodgate.client").setLevel(logging.ERROR)
asyncio.run(main(parser.parse_args()))
