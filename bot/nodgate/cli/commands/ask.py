"""`nodgate ask`."""

import asyncio
import sys
from typing import Annotated

import typer

from nodgate.cli import agent_calls
from nodgate.cli.common import Config, Json, complain, harmless, print_json
from nodgate.client.decision import Answer

app = typer.Typer()


@app.command()
def ask(
    question: str,
    choice: Annotated[list[str] | None, typer.Option(help="An answer to offer. Repeat it for each.")] = None,
    timeout: agent_calls.Timeout = None,
    session: agent_calls.Session = None,
    key: agent_calls.Key = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Ask the approvers a question, and print the answer. Exits with 1 if there is none."""

    async def put() -> Answer:
        async with agent_calls.connect(config) as gate:
            waiting = asyncio.ensure_future(
                gate.question(question, choice or (), timeout=timeout, session_id=session, key=key)
            )
            with agent_calls.on_signals(lambda _: waiting.cancel()):
                return await waiting

    try:
        answer = asyncio.run(put())
    except asyncio.CancelledError:
        complain("No answer: interrupted.")
        raise typer.Exit(1) from None
    if as_json:
        print_json({"answer": answer.text, "approver": answer.approver, "status": answer.status})
    elif answer.text is None:
        why = "" if answer.request.cause == "person" else f" ({answer.request.cause})"
        complain(f"No answer: the question was {answer.status}{why}. {answer.request.note or ''}".rstrip())
    else:
        # The answer is what the caller came for, so a pipe gets it exactly.
        print(harmless(answer.text) if sys.stdout.isatty() else answer.text)
    raise typer.Exit(0 if answer else 1)
