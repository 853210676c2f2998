"""Shows a one-time link, and has the operator confirm who used it."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

import segno

from nodgate.cards.text import Text
from nodgate.cli.setup import access
from nodgate.cli.setup.connection import Connection, stored_token
from nodgate.cli.setup.dialog import Dialog
from nodgate.client.approver import Approver
from nodgate.config import state
from nodgate.config.settings import Settings
from nodgate.core import times, wire
from nodgate.core.errors import NodgateError

LOOK_SECONDS = 0.2


def _listener(saved: Settings, connection: Connection, scratch: Path) -> Settings:
    """The saved service if the bot may hold answers for it, and otherwise one with no lasting state."""
    stored, telegram = stored_token(saved.telegram), connection.settings
    if stored != connection.token:
        state.write_private(scratch / "token", connection.token)
        telegram = telegram.model_copy(update={"token_file": scratch / "token"})
    same_bot = not stored or stored.partition(":")[0] == connection.token.partition(":")[0]
    if not (same_bot and saved.chats() and "telegram" in saved.notification.channels):
        notification = {"channels": ["telegram"], "language": connection.dialog.language}
        saved = Settings.model_validate(
            {"server": {"state_dir": scratch}, "security": {"approval": {"notification": notification}}}
        )
    return saved.model_copy(update={"telegram": telegram})


async def pair(saved: Settings, connection: Connection, name: str | None, *, group: bool) -> wire.Candidate:
    dialog, bot = connection.dialog, await connection.username()
    if fault := await connection.webhook_fault():
        raise NodgateError("unavailable", fault)
    with tempfile.TemporaryDirectory() as scratch:
        async with access.service(_listener(saved, connection, Path(scratch))) as transport:
            operator = Approver(transport)
            pairing = await operator.call("begin_pairing", wire.Pairing)
            try:
                _invite(dialog, bot, pairing, name, group)
                return await _confirmed(dialog, operator, pairing.code, name, group)
            finally:
                with contextlib.suppress(NodgateError):
                    await operator.call("end_pairing", wire.Nothing, id=pairing.code)


def _invite(dialog: Dialog, bot: str, pairing: wire.Pairing, name: str | None, group: bool) -> None:
    link = f"https://t.me/{bot}?{'startgroup' if group else 'start'}={pairing.code}"
    print()
    segno.make(link).terminal(compact=True, border=2)
    dialog.say(
        "pairing.invite_group" if group else "pairing.invite",
        name=name,
        link=Text(link),
        command=Text(f"/start@{bot} {pairing.code}"),
        minutes=round((pairing.expires_at - times.now()) / 60_000),
    )


async def _confirmed(
    dialog: Dialog, operator: Approver, code: str, name: str | None, group: bool
) -> wire.Candidate:
    seen, trouble = 0, None
    while True:
        try:
            senders = (await operator.call("pairing", wire.Pairing, id=code)).candidates
        except NodgateError as refusal:
            raise dialog.error("pairing.expired") if refusal.code == "not_found" else refusal from None
        for sender in senders[seen:]:
            if group and sender.chat_id > 0:
                dialog.say("pairing.not_in_group")
                continue
            username = f" (@{sender.username})" if sender.username else ""
            # The ID comes first, since the name is the sender's to choose.
            dialog.say("pairing.sender", id=sender.user_id, who=sender.name + username)
            if group:
                dialog.say("pairing.group", id=sender.chat_id, title=sender.chat_title)
            if await dialog.confirms("pairing.confirm" if name else "pairing.confirm_group", name=name):
                return sender
            dialog.say("pairing.refused")
        seen = len(senders)
        channel = (await operator.status()).channels.get("telegram")
        if channel is None:
            raise dialog.error("pairing.no_channel")
        if channel.detail and channel.detail != trouble:
            dialog.say("pairing.trouble", cause=(trouble := channel.detail))
        await asyncio.sleep(LOOK_SECONDS)
