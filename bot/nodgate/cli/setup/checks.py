"""What `nodgate doctor` checks. It changes no setting, sends no message and confirms no update."""

import asyncio
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import aiohttp

from nodgate.channels import adapters
from nodgate.chat.setup import BadToken, Finding
from nodgate.cli.config_check import examine
from nodgate.cli.hooks import doctor
from nodgate.cli.setup import access, exposure, people, workspaces
from nodgate.cli.setup.dialog import Dialog
from nodgate.cli.verification import verified, verified_in
from nodgate.cli.wording import language, translate, words
from nodgate.client.approver import Approver
from nodgate.config import load, locate
from nodgate.config.settings import Settings
from nodgate.errors import ConfigError, NodgateError
from nodgate.protocol.audit import Verified
from nodgate.protocol.hosts import HOSTS
from nodgate.protocol.status import ChannelState, ServiceStatus
from nodgate.store import backup, schema, sqlite


async def findings(config: Path | None, probe_seconds: int) -> AsyncIterator[Finding]:
    faults, warnings = examine(config)
    if faults:
        yield Finding("config", "fault", str(ConfigError(locate.config_file(config), faults)))
        return
    settings = load.load(config, need_token=False)
    if settings.path:
        yield Finding("config", "ok", words("doctor.valid", path=settings.path))
    else:
        yield Finding("config", "warning", words("doctor.no_config"))
    if workspaces.are_missing(settings):
        yield Finding("workspace", "fault", words("hook.no_workspace", name="HOST"))
    for warning in workspaces.other_warnings(settings, warnings):
        yield Finding("config", "warning", warning)

    status, stopped = None, False
    try:
        if stopped := not access.is_running(settings):
            yield Finding("service", "warning", words("doctor.not_running"))
        else:
            async with Approver(access.remote(settings)) as operator:
                status = await operator.status()
            for finding in _service(settings, status):
                yield finding
            if settings.server.database and await _nodes_differ(access.own_url(settings)):
                yield Finding("service", "fault", words("doctor.nodes_differ"))
    except NodgateError as failure:
        unknown = failure.code == "forbidden" or not settings.server.listen
        yield Finding("service", "warning" if unknown else "fault", failure.message)

    for platform in settings.platforms_in_use:
        # Another node of the same database may be the one that polls.
        may_poll = stopped and not settings.server.database
        async for finding in _platform(settings, platform, status, probe_seconds if may_poll else 0):
            yield finding
    for finding in [*exposure.file_modes(settings), exposure.shared_user(settings)]:
        yield finding
    if status or (stopped and not settings.server.database and _database(settings).exists()):
        yield await _audit(settings, running=not stopped)
    for hook in await asyncio.to_thread(doctor.examine, HOSTS, config):
        yield Finding("hooks", hook.result, hook.line)


def _service(settings: Settings, status: ServiceStatus) -> Iterator[Finding]:
    yield Finding(
        "service", "ok", words("doctor.running", url=access.own_url(settings), count=status.pending)
    )
    if status.stopped or status.paused:
        yield Finding("service", "warning", words("doctor.stopped" if status.stopped else "doctor.paused"))
    if status.policy_version != settings.policy().version:
        yield Finding("service", "fault", words("doctor.old_policy"))


async def _nodes_differ(url: str) -> bool:
    try:
        async with aiohttp.request("GET", f"{url}/healthz", raise_for_status=True) as reply:
            return bool((await reply.json()).get("nodes", {}).get("policies_differ"))
    except (aiohttp.ClientError, TimeoutError) as failure:
        raise NodgateError("unavailable", words("doctor.unhealthy", url=url, cause=failure)) from None


async def _platform(
    settings: Settings, platform: str, status: ServiceStatus | None, probe: int
) -> AsyncIterator[Finding]:
    table, setup = settings.platforms[platform], adapters.setup(platform)
    try:
        bot = setup(settings, table.tokens(), Dialog(table, language(), prompts=False))
    except ValueError as missing:
        yield Finding("token", "fault", words("doctor.no_token", cause=missing, channel=platform))
        return
    for _, key in setup.from_environment(settings):
        yield Finding(platform, "warning", words("doctor.from_shell", key=key, channel=platform))
    try:
        yield Finding("token", "ok", words("doctor.bot", platform=table.TITLE, name=await bot.bot_name()))
        faults = await people.unreachable(settings, platform, bot)
        for fault in faults.values():
            yield Finding("approvers", "fault", fault)
        if not faults:
            key = "doctor.reach_group" if table.group else "doctor.reach"
            yield Finding("approvers", "ok", words(key, names=", ".join(settings.accounts(platform))))
        channel = status.channels.get(platform) if status else None
        listening = await bot.check_listening(channel, 0 if status else probe)
        if status and listening.result != "fault" and (problem := _channel_fault(table.TITLE, channel)):
            listening = Finding(listening.check, "fault", problem)
        yield listening
    except NodgateError as failure:
        yield Finding("token" if isinstance(failure, BadToken) else platform, "fault", failure.message)


def _channel_fault(title: str, channel: ChannelState | None) -> str | None:
    if channel is None:
        return words("doctor.no_channel", platform=title)
    if channel.state == "failed":
        return words("doctor.old_token", cause=channel.detail or "").rstrip()
    fault = channel.conflict or channel.detail
    return fault and words("doctor.service_says", cause=fault)


def _database(settings: Settings) -> Path:
    return settings.server.state_dir / sqlite.FILE_NAME


async def _verified_in_file(settings: Settings) -> Verified:
    """Opening a store upgrades it for good, so one of an earlier format is opened as a copy."""
    file = _database(settings)
    with tempfile.TemporaryDirectory() as folder:
        if backup.format_of(file) < len(schema.MIGRATIONS):
            file = Path(folder, sqlite.FILE_NAME)
            backup.copy(_database(settings), file)
        async with sqlite.opened(file) as db:
            return await verified_in(db, settings)


async def _audit(settings: Settings, *, running: bool) -> Finding:
    try:
        if running:
            async with Approver(access.remote(settings)) as operator:
                result = await verified(operator)
        else:
            result = await _verified_in_file(settings)
        fault = result.fault
    except (NodgateError, sqlite3.Error) as failure:
        fault = str(failure)
    if fault:
        return Finding("audit", "fault", words("doctor.audit_fault", cause=translate(fault)))
    return Finding("audit", "ok", words("doctor.audit", count=result.seq, head=result.head[:16]))
