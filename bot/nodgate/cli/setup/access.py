"""The service of a config: the one that is running, or else one in this process for as long as needed."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from nodgate.cli.common import failure
from nodgate.client import address
from nodgate.client.approver import Approver
from nodgate.client.remote import Remote
from nodgate.client.transport import Transport
from nodgate.config import locate, state
from nodgate.config.settings import Settings
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import ApproverInfo


def is_running(settings: Settings) -> bool:
    try:
        if settings.server.state_dir.exists():
            state.claim(settings.server.state_dir).release()
    except PermissionError:
        raise failure("forbidden", "access.other_user", folder=settings.server.state_dir) from None
    except NodgateError as refusal:
        if refusal.code == "already_running":
            return True
        raise
    return False


def own_url(settings: Settings) -> str:
    file = settings.server.state_dir / locate.URL_FILE
    if not (settings.server.listen and file.exists()):
        raise failure("unavailable", "access.deaf")
    return file.read_text("utf-8").strip()


def remote(settings: Settings) -> Remote:
    """Not by NODGATE_URL and NODGATE_TOKEN, which may be an agent's, or another service's."""
    token = address.stored_token(settings.server.state_dir / locate.OPERATOR_TOKEN_FILE)
    return Remote(own_url(settings), token, settings.path, locate.OPERATOR_TOKEN_FILE, patience=2)


@contextmanager
def _no_warnings_of(log: logging.Logger) -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


@asynccontextmanager
async def service(settings: Settings) -> AsyncIterator[Transport]:
    """Only the service itself reads the bot's updates, so no answer to a waiting request is lost."""
    if is_running(settings):
        async with Approver(transport := remote(settings)):
            yield transport
    else:
        from nodgate import app  # Slow to import.
        from nodgate.client.local import Local

        server = settings.server.model_copy(update={"listen": None})
        with _no_warnings_of(app.log):  # About the config. `init` and `doctor` give them, translated.
            async with app.running(settings.model_copy(update={"server": server}), terminal=False) as started:
                yield Local(started.ctx)


async def apply(settings: Settings) -> bool:
    """Have the service take up the saved file. False if none is running."""
    if not is_running(settings):
        return False
    try:
        async with Approver(remote(settings)) as operator:
            await operator.call("reload", list[str])
            people = await operator.call("approvers", list[ApproverInfo])
        if {person.name: person.accounts for person in people} != {
            name: settings.accounts_of(name) for name in settings.approvers
        }:
            raise failure("stale", "access.other_config")
    except NodgateError as refusal:
        raise failure(refusal.code, "access.not_applied", path=settings.path, cause=refusal) from None
    return True
