"""The stand-ins as fixtures. Name them before `start`, so that they outlast the service."""

import pkgutil
from typing import Annotated

import pytest

from nodgate import app
from nodgate.channels import adapters
from nodgate.config import load, platforms, settings
from nodgate.config.fields import LocalPath
from nodgate.config.platforms.table import PlatformSettings
from nodgate.delivery import chat_queue
from nodgate.policy.values import OneOrMany, one_of
from support.chats.memory import FakeMemory
from support.pacing import unpaced
from support.telegram import FakeTelegram

EXTRAS = platforms.NAMES[1:]
STAND_INS = {"telegram": FakeTelegram, "memory": FakeMemory} | {
    name: pkgutil.resolve_name(f"support.chats.{name}:Fake{name.title()}") for name in EXTRAS
}


class MemoryTable(PlatformSettings):
    TITLE = "Memory"
    TOKEN_VARIABLES = {"token_file": "NODGATE_MEMORY_TOKEN"}
    GROUP_KEYS = ("room", "strand")

    token_file: LocalPath | None = None
    api_url: str = "memory://"
    room: str | None = None
    strand: str | None = None


class Person(platforms.Person):
    memory_id: str | None = None


class Notification(settings.Notification):
    channels: Annotated[tuple[Annotated[str, one_of(*STAND_INS, "cli", "web")], ...], OneOrMany] = ("cli",)


class Approval(settings.Approval):
    notification: Notification = Notification()


class Security(settings.Security):
    approval: Approval = Approval()


class Settings(settings.Settings):
    memory: MemoryTable = MemoryTable()
    approvers: dict[str, Person] = {}
    security: Security = Security()


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr(chat_queue, "FOLD_SECONDS", 0)
    monkeypatch.setattr(app, "FLUSH_SECONDS", 0.2)
    with unpaced():
        yield


@pytest.fixture
def memory_is_a_platform(monkeypatch):
    monkeypatch.setattr(load, "Settings", Settings)
    adapter = adapters.Adapter("support.chats.memory:Memory", "support.chats.memory:MemorySetup")
    monkeypatch.setitem(adapters.ADAPTERS, "memory", adapter)


@pytest.fixture
async def telegram(no_waits):
    """With rate limits off on both sides. Time is real in `paced_telegram`."""
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
async def paced_telegram():
    async with FakeTelegram() as fake:
        fake.rate_limits = True
        yield fake


@pytest.fixture
async def memory(no_waits, memory_is_a_platform):
    async with FakeMemory() as fake:
        yield fake


@pytest.fixture
async def chat(request, no_waits, memory_is_a_platform):
    """Each platform in turn."""
    async with STAND_INS[request.param]() as fake:
        yield fake


@pytest.fixture
def start_chat(chat, start):
    """As `start`, on that platform. With `only`, no other channel is left to answer on."""

    def start_chat(policy="", *, only=False, **settings):
        return start(
            policy + f'\n[notification]\nchannels = ["{chat.name}"]' * only, chats=[chat], **settings
        )

    return start_chat
