"""What the shell offers for a code or a name. It asks the service, and stays silent if that fails."""

import re
from collections.abc import Awaitable, Callable, Iterable

import click

from nodgate.cli.common import with_approver
from nodgate.client.approver import Approver
from nodgate.core.request import Request
from nodgate.errors import NodgateError


def _completer(find: Callable[[Approver], Awaitable[Iterable[str]]]) -> Callable[..., list[str]]:
    def complete(context: click.Context, _: click.Parameter, incomplete: str) -> list[str]:
        try:
            with context.scope(cleanup=False):
                words = with_approver(find)
        except NodgateError:
            return []
        # A shell may expand what it is offered.
        return [word for word in words if word.startswith(incomplete) and re.fullmatch(r"[\w.-]+", word)]

    return complete


@_completer
async def codes(approver: Approver) -> list[str]:
    return [request.name for request in await approver.call("waiting", list[Request], limit=1000)]


@_completer
async def agents(approver: Approver) -> list[str]:
    return [agent.name for agent in (await approver.levels()).agents]


@_completer
async def grants(approver: Approver) -> list[str]:
    return [grant.id for grant in await approver.grants()]
