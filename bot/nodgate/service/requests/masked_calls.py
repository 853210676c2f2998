"""Knows a call again when its earlier request, which was rejected or never reported, has been masked."""

from collections.abc import Mapping
from typing import Any

from nodgate.core.history import masking
from nodgate.core.request import Request
from nodgate.protocol.requests import Ask
from nodgate.service.requests import ledger, reruns
from nodgate.store.records import Record
from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

# Few calls have one of these, and the rest are spared the masking. A request's `size` tells as much.
_LENGTHS = Record("masked_lengths", set[int])


def _length(arguments: Mapping[str, Any]) -> int:
    return len(jsonvalue.encode(arguments.get("command") or arguments))


def _lengths(tx: Tx) -> set[int]:
    if _LENGTHS not in tx.loaded:
        tx.loaded[_LENGTHS] = _LENGTHS.get(tx) or set()
    lengths: set[int] = tx.loaded[_LENGTHS]
    return lengths


def store(tx: Tx, original: Request, masked: Request) -> None:
    """Call it before the arguments are replaced."""
    ledger.update(tx, masked)
    if masked.digest == original.digest:
        return
    if any([ledger.replace_subject(tx, masked), reruns.move(tx, original, masked.digest)]):
        _lengths(tx).add(_length(ledger.arguments_of(tx, original)))
        _LENGTHS.put(tx, value=_lengths(tx))
    if masked.will_report and not masked.keyed:  # The key of `run --no-wait` is a hash of its line.
        ledger.release_key(tx, masked)


def stand_ins(tx: Tx, agent_id: str, ask: Ask, secret_file: bool) -> masking.StandIns | None:
    """Those to look for, if there may be any."""
    if not (lengths := _lengths(tx)) or _length(ask.arguments) not in lengths:
        return None
    return masking.stand_ins(agent_id, ask.tool, jsonvalue.dumps(ask.arguments), ask.cwd, secret_file)
