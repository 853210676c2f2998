"""The service's log: one line for each audit event, so that a request's code finds its whole story."""

import logging

from nodgate.store.transaction import Tx
from nodgate.text import jsonvalue

log = logging.getLogger("nodgate.events")


def write_log(tx: Tx) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    for event in tx.events:
        request = tx.changed.get(event.request_id or "")
        # Calls that run unasked are most of the traffic, and are in the audit log anyway.
        level = (
            logging.DEBUG if request and not request.code and request.status == "approved" else logging.INFO
        )
        if log.isEnabledFor(level):
            data = jsonvalue.decode(event.data)
            name = f"#{data.pop('code')}" if "code" in data else event.request_id or "-"
            # An edit's note spells out arguments.
            edited = request and request.cause == "edited"
            for left_out in ("digest", "context_digest", *(["note"] if edited else [])):
                data.pop(left_out, None)
            # repr escapes whatever is not printable, so that nobody's text can forge a line.
            facts = " ".join(f"{key}={value!r:.200}" for key, value in data.items())
            log.log(level, "%s %s by %s %s", name, event.type, event.actor, facts)
