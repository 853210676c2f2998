"""The audit log as JSON Lines, and as CSV that no spreadsheet takes for a formula."""

import codecs
import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from nodgate.cards import escape
from nodgate.cli import display
from nodgate.cli.common import json_line
from nodgate.core import times
from nodgate.protocol.audit import Exported, RequestRow
from nodgate.text import jsonvalue

_COLUMNS = (
    *("seq", "time", "type", "actor", "request_id", "code", "agent", "tool", "status"),
    *("arguments", "cwd", "session_id", "reason", "data", "hash"),
)
REQUEST_COLUMNS = RequestRow.__struct_fields__
_CELL_ROOM = 32_000
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each, quoted or not.
_FORMULA = re.compile(r"""(^|;)(?=[ "]*[=+@＝＋＠－-])""")
# What a spreadsheet would turn into a number, a date or a truth value, such as the code 2345e6.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_VALUE = re.compile(rf" *(?:true|false)|(?=\D*\d)(?:[\d .,:/%e()$€£¥+-]|{_MONTH}|[ap]m)++", re.IGNORECASE)


def _record(event: Exported) -> dict[str, Any]:
    return display.event_json(event) | {"time": times.iso(event.at)}


def json_lines(events: Iterable[Exported]) -> bytes:
    return b"".join(json_line(_record(event)) for event in events)


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else jsonvalue.dumps(value)
    return escape.shorten(_FORMULA.sub(r"\1'", escape.line(text, _CELL_ROOM)), _CELL_ROOM)


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def csv_heading(columns: Iterable[str] = _COLUMNS) -> bytes:
    """Without the byte order mark, Excel reads UTF-8 as the local code page."""
    return codecs.BOM_UTF8 + _csv([columns])


def request_csv(row: RequestRow) -> bytes:
    cells = (getattr(row, column) for column in REQUEST_COLUMNS)
    return _csv(
        [[f"'{cell}" if isinstance(cell, str) and _VALUE.fullmatch(cell) else cell for cell in cells]]
    )


def csv_rows(events: Iterable[Exported]) -> bytes:
    def row(record: dict[str, Any]) -> Iterable[object]:
        data = record["data"] if isinstance(record["data"], dict) else {}
        call = record["call"] or {}
        call |= {"arguments": "pruned"} if "pruned" in call else {}
        return map((data | call | record).get, _COLUMNS)

    return _csv(row(_record(event)) for event in events)
