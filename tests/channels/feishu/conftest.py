import pytest

from support.chats.feishu import FakeFeishu


@pytest.fixture
async def feishu(no_waits):
    async with FakeFeishu() as fake:
        yield fake
