"""What `init` offers last: a hook for each coding agent that it finds, and the service."""

import asyncio
import contextlib
import shutil
import sys
import time

from nodgate.cards.text import Text
from nodgate.cli.common import complain
from nodgate.cli.hooks import entries, installation, places
from nodgate.cli.setup import access
from nodgate.cli.setup.dialog import Dialog
from nodgate.client.approver import Approver
from nodgate.config.settings import Settings
from nodgate.errors import NodgateError
from nodgate.protocol.hosts import HOSTS

START_SECONDS = 30


def hooks(settings: Settings, dialog: Dialog, wanted: bool | None) -> None:
    """One that is installed keeps its options."""
    for host, described in HOSTS.items():
        place, title = places.find(host, project=False), Text(described.title)
        found = shutil.which(host) or place.path.parent.is_dir()
        if not found or any(other.mentions(entries.EXECUTABLE) for other in places.everywhere([host])):
            continue
        if dialog.agrees("init.hook", host=title, path=place.path) if wanted is None else wanted:
            try:
                installation.install_usual(place, settings.server.state_dir)
            except NodgateError as failure:
                complain(str(failure))


def service(settings: Settings, dialog: Dialog, wanted: bool | None) -> bool:
    """Whether it runs now."""
    if sys.platform == "win32" or wanted is False or not (wanted or dialog.prompts):
        return False
    from nodgate.cli.setup import install

    if not (wanted or (install.can_start(settings) and dialog.agrees("init.service"))):
        return False
    try:
        install.start(settings)
        if settings.server.listen and not asyncio.run(_comes_up(settings)):
            raise dialog.error("init.service_silent")
    except NodgateError as failure:
        complain(str(failure))
        return False
    return True


async def _comes_up(settings: Settings) -> bool:
    """It is asked, since testing its lock could keep it from starting."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(NodgateError):
            async with Approver(access.remote(settings)) as operator:
                return bool(await operator.status())
        await asyncio.sleep(0.1)
    return False
