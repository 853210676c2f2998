"""An operation by its name, for doors that hold its fields as plain values."""

from collections.abc import Mapping
from typing import Any

from nodgate.core.actor import Actor
from nodgate.desk.context import Context
from nodgate.desk.operations import OPERATIONS, perform
from nodgate.errors import NodgateError
from nodgate.protocol import wire


async def call(ctx: Context, actor: Actor, operation: str, fields: Mapping[str, object]) -> Any:
    try:
        return await perform(ctx, actor, operation, wire.parse(OPERATIONS[operation].takes, fields))
    except NodgateError as refusal:
        refusal.operation = operation
        raise
