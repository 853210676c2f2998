import pytest

from nodgate.service.admin import backup
from support.world import ADMIN

SECRET = "correct-horse-battery"


@pytest.mark.sqlite_only
async def test_a_backup_holds_no_secret_from_a_change_that_was_never_confirmed(telegram, start, tmp_path):
    world = await start(telegram=telegram)
    request = await world.gate.submit("login", {"password": SECRET, "n": 1}, accept_edits=True)
    await telegram.card(request.code)
    telegram.say(ADMIN, f'/edit {request.code} {{"n": 2}}')
    await telegram.message("like this?")
    await world.operator.reject(request)

    await backup.write(world.ctx.settings.server, copy := tmp_path / "copy.db")

    assert SECRET.encode() not in copy.read_bytes()
