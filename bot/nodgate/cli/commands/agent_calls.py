"""`nodgate run`, `ask` and `notify`, which call the service as an agent."""

import asyncio
import os
import shlex
import shutil
import signal
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from nodgate.cli.common import complain, failure, harmless, print_json, tell
from nodgate.cli.options import config_option, json_option
from nodgate.cli.wording import term, translate, words
from nodgate.client import outcomes
from nodgate.client.decision import Answer, Decision
from nodgate.client.gate import Gate, Options
from nodgate.client.remote import Remote
from nodgate.client.transport import Transport
from nodgate.config import locate
from nodgate.core import ids, times
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.wire import Nothing, given
from nodgate.text import jsonvalue

timeout_option = click.option("--timeout", help="How long to wait for a person, such as 90s or 10m.")
session_option = click.option("--session", help="The session that this belongs to.")
key_option = click.option("--key", help="A rerun with the same key joins the same request.")

NOT_RUN = 125
STILL_WAITING = 75  # EX_TEMPFAIL


def _transport(config: Path | None) -> Transport:
    """Rides out a restart, but fails soon if the service was never there."""
    return Remote(None, None, config, locate.AGENT_TOKEN_FILE, patience=30, first_patience=2, pooled=False)


def _connect(config: Path | None) -> Gate:
    return Gate(_transport(config))


@contextmanager
def _on_signals(react: Callable[[int], object]) -> Iterator[None]:
    """Calls `react` on the loop. A signal that is ignored, as under nohup, stays ignored."""
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, lambda number, _: loop.call_soon_threadsafe(react, number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def command_line(argv: list[str]) -> str:
    """The line from which a POSIX shell would get exactly these words."""
    line = shlex.join(argv)
    # Left bare, a program named `x=/path` would read as a variable for the word after it.
    if "=" in argv[0] and not line.startswith("'"):
        return f"'{argv[0]}'{line[len(argv[0]) :]}"
    return line


def _has_hidden_input() -> bool:
    """The card of `psql < script.sql` shows only `psql`. A terminal and /dev/null hold nothing yet."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(0).st_mode)


def _refusal(decision: Decision) -> str:
    """A person's note, or a rule's reason, stays as it was written."""
    note = decision.request.withdrawal_note or decision.note or decision.request.why or ""
    ours = decision.message.removesuffix(note)
    return translate(ours) + decision.message[len(ours) :]


def _own_key(line: str, options: Options, wait: bool) -> str | None:
    """Without --key, a command that does not wait finds its request again by what it is."""
    if options["key"]:
        return None
    return (
        ids.new_id(times.now()) if wait else jsonvalue.digest([line, options["cwd"], options["session_id"]])
    )


async def _run(argv: list[str], config: Path | None, options: Options, wait: bool) -> int:
    task, child = asyncio.current_task(), None
    transport, line = _transport(config), command_line(argv)
    own_key = _own_key(line, options, wait)

    def react(number: int) -> None:
        if task and child is None:
            task.cancel()
        elif child and number != signal.SIGINT:  # The terminal has sent Ctrl-C to the command itself.
            child.send_signal(number)

    with _on_signals(react):
        async with Gate(transport) as gate:
            call = given(tool="shell.execute", arguments={"command": line}, retry_key=own_key, **options)
            request = await transport.call("submit", Request, call)
            if request.status == "pending":
                tell(words("run.waiting" if wait else "run.still_waiting", code=request.code))
                if not wait:
                    return STILL_WAITING
            decision = await gate.wait(request)
            if own_key and not wait:
                with suppress(NodgateError):  # The next run then says that this one is over, and frees it.
                    await transport.call("withdraw", Nothing, {"id": request.id, "release_key": True})
            if not decision:
                tell(_refusal(decision))
                if (
                    options["key"]
                    and request.status != "pending"
                    and request.code
                    and not request.consumed_at
                ):
                    tell(words("run.again"))
                return NOT_RUN
            try:
                # Open descriptors go on to the command, as in `diff <(a) <(b)`. Our own are not inherited.
                child = subprocess.Popen(argv, close_fds=False)
            except OSError as error:
                complain(words("run.not_started", program=argv[0], cause=error.strerror))
                await outcomes.report(decision, "failed", f"It could not be started: {error.strerror}.")
                return NOT_RUN
            status = await asyncio.to_thread(child.wait)
            ending = f"Exit status {status}." if status > 0 else f"Ended by signal {-status}."
            await outcomes.report(decision, "failed" if status else "succeeded", ending if status else None)
            return status


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A wrong option means "not run" too. The usual 2 would pass for the command's own."""
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            sys.exit(NOT_RUN)


@click.command(cls=_Command, context_settings={"allow_interspersed_args": False})
@click.argument(
    "command", nargs=-1, required=True, help="The program and its arguments. No shell reads them."
)
@click.option("--reason", help="Why it should run.")
@timeout_option
@session_option
@key_option
@click.option("--on-behalf-of", metavar="NAME", help="The approver who asked for it, and so cannot vote.")
@click.option("--again", is_flag=True, help="Ask anew if the request with this key ended without running.")
@click.option(
    "--no-wait", is_flag=True, help="Exit with 75 while it waits. Repeat the same command to run it."
)
@config_option
def run(
    command: tuple[str, ...],
    reason: str | None,
    timeout: str | None,
    session: str | None,
    key: str | None,
    on_behalf_of: str | None,
    again: bool,
    no_wait: bool,
    config: Path | None,
) -> None:
    """Ask, and run a command once if it is approved. Exits as it did, or with 125 if it was not run."""
    status = NOT_RUN
    try:
        if not shutil.which(command[0]):
            raise failure("not_found", "run.no_program", program=repr(command[0]))
        options = Options(reason=reason, timeout=timeout, session_id=session, key=key, cwd=os.getcwd())
        options |= Options(hides_arguments=_has_hidden_input(), will_report=True)
        options |= Options(again=again, on_behalf_of=on_behalf_of)
        status = asyncio.run(_run(list(command), config, options, not no_wait))
    except (NodgateError, OSError) as error:
        complain(words("run.not_run", cause=error))
    except asyncio.CancelledError:
        tell(words("run.interrupted"))
    if status == -signal.SIGINT:
        # A shell stops its script only if what it waited for died of the Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status if status >= 0 else 128 - status)


@click.command()
@click.argument("question")
@click.option("--choice", multiple=True, help="An answer to offer. Repeat it for each.")
@timeout_option
@session_option
@key_option
@config_option
@json_option
def ask(
    question: str,
    choice: tuple[str, ...],
    timeout: str | None,
    session: str | None,
    key: str | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Ask the approvers a question, and print the answer. Exits with 1 if there is none."""

    async def wait_for_answer() -> Answer:
        async with _connect(config) as gate:
            waiting = asyncio.ensure_future(
                gate.question(question, choice, timeout=timeout, session_id=session, key=key)
            )
            with _on_signals(lambda _: waiting.cancel()):
                return await waiting

    try:
        answer = asyncio.run(wait_for_answer())
    except asyncio.CancelledError:
        tell(words("run.ask_interrupted"))
        sys.exit(1)
    if as_json:
        print_json({"answer": answer.text, "approver": answer.approver, "status": answer.status})
    elif answer.text is None:
        cause, note = answer.request.cause or "", answer.request.note or ""
        key = "run.no_answer" if cause == "person" else "run.no_answer_because"
        tell(words(key, status=term(answer.status), cause=term(cause, "cause"), note=note).rstrip())
    else:
        # The answer is what the caller came for, so a pipe gets it exactly.
        print(harmless(answer.text) if sys.stdout.isatty() else answer.text)
    sys.exit(0 if answer else 1)


@click.command()
@click.argument("text", nargs=-1, required=True, help="What to say.")
@config_option
def notify(text: tuple[str, ...], config: Path | None) -> None:
    """Tell the approvers something. There is nothing to decide."""

    async def send() -> None:
        async with _connect(config) as gate:
            await gate.notify(" ".join(text))

    asyncio.run(send())
