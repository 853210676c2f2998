"""`nodgate serve` and `reload`."""

import asyncio
import gc
import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from nodgate.cli.common import call, failure, harmless, print_result
from nodgate.cli.options import Command, config_option, json_option
from nodgate.cli.wording import speak, words
from nodgate.core.actor import SERVICE
from nodgate.errors import NodgateError

log = logging.getLogger("nodgate")


@click.command()
@config_option
@click.option("--prompt/--no-prompt", default=True, help="Also ask at this terminal, if cli is a channel.")
@click.option("--verbose", "-v", is_flag=True, help="Also log calls that run unasked.")
def serve(config: Path | None, prompt: bool, verbose: bool) -> None:
    """Run the service until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    _allow_many_files()
    asyncio.run(_serve(config, prompt))


def _allow_many_files() -> None:
    """Each waiting agent holds a connection, and the usual soft limit is 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS has no hard limit by default, yet may refuse a soft one over 10,240.
        wanted = max(soft, 10_240) if hard == resource.RLIM_INFINITY != soft else hard
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


async def _serve(config: Path | None, prompt: bool) -> None:
    from nodgate.app import running
    from nodgate.config.load import load

    signals: asyncio.Queue[int] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, signals.put_nowait, number)
    settings = load(config)
    async with running(settings, terminal=prompt) as service:
        # Calls in flight would otherwise set off collections that walk every imported module.
        gc.freeze()
        gc.set_threshold(10_000)
        speak("en")  # The log is English.
        log.info(
            "nodgate is ready at %s, with its state in %s.",
            service.url or "no address",
            settings.server.state_dir,
        )
        while await signals.get() not in (signal.SIGTERM, signal.SIGINT):
            try:
                log.info("%s", _reloaded(await service.reload(SERVICE)))
            except NodgateError as error:
                log.error("The old settings stay. %s", error)
        log.info("Stopping. Requests that wait are kept.")


def _reloaded(changed: list[str]) -> str:
    """A new token or proxy is taken up too, but is not among the logged settings."""
    return harmless(words("reload.done", names=", ".join(changed) or words("reload.nothing")))


@click.command(cls=Command)
@json_option
def reload(as_json: bool) -> None:
    """Have the service read its config again. If the file is bad, the old settings stay."""
    try:
        changed = call("reload", list[str])
    except NodgateError as refusal:
        if refusal.code != "invalid_config":
            raise
        raise failure(refusal.code, "reload.refused", cause=refusal) from None
    print_result(changed, _reloaded(changed), as_json)
