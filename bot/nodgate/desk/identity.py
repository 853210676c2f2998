from typing import Any

from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.desk.context import Context
from nodgate.store.transaction import Tx

ROWS: dict[str, tuple[Any, ...]] = {}


def answer_proposal(tx: Tx, ctx: Context, actor: Actor, proposal: Request) -> Request:
    raise NotImplementedError
