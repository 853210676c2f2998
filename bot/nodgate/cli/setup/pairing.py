"""Shows a one-time link, and has the operator confirm who used it."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from nodgate.cards.text import Text
from nodgate.chat.setup import Invitation, Setup
from nodgate.cli.setup import access
from nodgate.cli.setup.dialog import Dialog
from nodgate.client.approver import Approver
from nodgate.config import state
from nodgate.config.settings import Settings
from nodgate.core import times
from nodgate.errors import NodgateError
from nodgate.protocol import wire
from nodgate.protocol.accounts import Candidate, Pairing

POLL_SECONDS = 0.2


def _service_settings(saved: Settings, platform: str, bot: Setup, language: str, scratch: Path) -> Settings:
    """The saved settings if answers to its requests may wait at the bot, or else a scratch service's."""
    stored, table = saved.platforms[platform].stored_tokens(), bot.settings
    for key, token in bot.tokens.items():
        if stored.get(key) != token:
            state.write_private(scratch / key, token)
            table = table.model_copy(update={key: scratch / key})
    same_bot = stored.keys() != bot.tokens.keys() or bot.is_same_bot(stored)
    if not (same_bot and saved.accounts(platform) and platform in saved.platforms_in_use):
        notification = {"channels": [platform], "language": language}
        saved = saved.model_validate(
            {"server": {"state_dir": scratch}, "security": {"approval": {"notification": notification}}}
        )
    return saved.model_copy(update={platform: table})


async def pair(
    saved: Settings, platform: str, bot: Setup, dialog: Dialog, name: str | None, *, group: bool
) -> Candidate:
    with tempfile.TemporaryDirectory() as scratch:
        async with access.service(
            _service_settings(saved, platform, bot, dialog.language, Path(scratch))
        ) as transport:
            operator = Approver(transport)
            pairing = await operator.call("begin_pairing", Pairing)
            try:
                _invite(dialog, await bot.invitation(pairing.code, group=group), pairing, name, group)
                return await _confirmed(dialog, operator, platform, pairing.code, name, group)
            finally:
                with contextlib.suppress(NodgateError):
                    await operator.call("end_pairing", wire.Nothing, id=pairing.code)


def _invite(dialog: Dialog, invitation: Invitation, pairing: Pairing, name: str | None, group: bool) -> None:
    dialog.show_qr(invitation.link)
    dialog.say(
        "pairing.invite_group" if group else "pairing.invite",
        name=name,
        link=Text(invitation.link),
        command=Text(invitation.command),
        minutes=round((pairing.expires_at - times.now()) / 60_000),
    )


async def _confirmed(
    dialog: Dialog, operator: Approver, platform: str, code: str, name: str | None, group: bool
) -> Candidate:
    offered, trouble = 0, None
    while True:
        try:
            senders = (await operator.call("pairing", Pairing, id=code)).candidates
        except NodgateError as refusal:
            raise dialog.error("pairing.expired") if refusal.code == "not_found" else refusal from None
        for sender in senders[offered:]:
            if sender.platform != platform:
                continue
            if group and sender.chat_title is None:
                dialog.say("pairing.not_in_group")
                continue
            username = f" (@{sender.username})" if sender.username else ""
            # The ID comes first, since the name is the sender's to choose.
            who = sender.name + username
            dialog.say("pairing.sender" if who else "pairing.sender_unnamed", id=sender.user_id, who=who)
            if group:
                key = "pairing.group" if sender.chat_title else "pairing.group_unnamed"
                dialog.say(key, id=sender.chat_id, title=sender.chat_title)
            if await dialog.confirms("pairing.confirm" if name else "pairing.confirm_group", name=name):
                return sender
            dialog.say("pairing.refused")
        offered = len(senders)
        channel = (await operator.status()).channels.get(platform)
        if channel is None:
            raise dialog.error("pairing.no_channel")
        if channel.detail and channel.detail != trouble:
            dialog.say("pairing.trouble", cause=(trouble := channel.detail))
        await asyncio.sleep(POLL_SECONDS)
