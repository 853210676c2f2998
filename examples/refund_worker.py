"""A worker that pays a refund. A large one takes two people, and the worker may restart meanwhile.

    nodgate serve --config examples/refund.toml
    NODGATE_CONFIG=examples/refund.toml python examples/refund_worker.py A-1001 900

The amount is read as JSON, so '"900"' sends it as a string. That needs both people too, because a
condition that cannot be evaluated never allows.
"""

import json
import sys

from nodgate import Denied, SyncGate

gate = SyncGate.connect()


@gate.guard("refund", key=lambda order, amount: f"refund {order}", reason="The customer returned it")
def refund(order: str, amount: int | str) -> None:
    print(f"Paid {amount} for {order}.")


if __name__ == "__main__":
    try:
        refund(sys.argv[1], json.loads(sys.argv[2]))
    except Denied as denied:
        sys.exit(str(denied))
