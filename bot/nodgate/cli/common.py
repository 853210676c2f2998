"""What the commands share."""

import asyncio
import json
import sys
import unicodedata
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

import click

from nodgate.cli import wording
from nodgate.cli.options import given_config
from nodgate.client.approver import Approver
from nodgate.client.remote import Remote
from nodgate.config.locate import OPERATOR_TOKEN_FILE
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue

T = TypeVar("T")

YES = ("y", "yes", "是", "好", "对")


def with_approver(work: Callable[[Approver], Awaitable[T]]) -> T:
    """Commands on the service's state go through the client, like any other program."""

    async def run() -> T:
        remote = Remote(None, None, given_config(), OPERATOR_TOKEN_FILE, patience=0, pooled=False)
        async with Approver(remote) as approver:
            return await work(approver)

    return asyncio.run(run())


def call(operation: str, gives: type[T], /, **fields: Any) -> T:
    return with_approver(lambda approver: approver.call(operation, gives, **fields))


def _printable(text: str, escape: Callable[[str], str]) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else escape(c) for c in text)


def json_line(value: object) -> bytes:
    """In UTF-8 whatever the locale. JSON may hold C1 controls raw, which a terminal would obey."""
    return (_printable(jsonvalue.dumps(value), lambda character: json.dumps(character)[1:-1]) + "\n").encode()


def print_json(value: object) -> None:
    """The caller has masked any secrets."""
    click.echo(json_line(value), nl=False)


def print_result(value: object, text: object, as_json: bool) -> None:
    """The value with --json, and otherwise the text."""
    if as_json:
        print_json(value)
    else:
        print(text)


def harmless(text: str) -> str:
    """The text with its control codes escaped, all but the line break."""
    return "\n".join(_printable(line, lambda character: ascii(character)[1:-1]) for line in text.split("\n"))


def complain(message: str) -> None:
    """Takes an error's message, which is translated if it is English."""
    tell(wording.translate(message))


def tell(text: str) -> None:
    """On standard error, so that it stays out of the command's output."""
    print("nodgate: " + harmless(text), file=sys.stderr)


def confirmed(question: str, *, err: bool) -> bool:
    """No by default. A Chinese keyboard types full-width letters."""
    answer = click.prompt(f"{question} [y/N]", default="", show_default=False, err=err)
    return unicodedata.normalize("NFKC", answer).strip().lower() in YES


def failure(code: str, key: str, /, **fields: object) -> NodgateError:
    return NodgateError(code, wording.words(key, **fields))


def padded(text: str, width: int) -> str:
    """`width` is in terminal cells, of which a Chinese character takes two."""
    from rich.cells import cell_len

    return text + " " * (width - cell_len(text))


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> None:
    """The caller escapes. No cell is ever cut to fit the screen, and none is read as markup."""
    from rich.cells import cell_len

    table = [heading, *rows]
    if len(table) == 1:
        print(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("  ".join(map(padded, row, widths)).rstrip(" "))


def local_time(at: int) -> str:
    return datetime.fromtimestamp(at / 1000).isoformat(" ", "seconds")
