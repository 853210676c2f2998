import pytest

from support.chats.slack import FakeSlack


@pytest.fixture
async def slack(no_waits):
    async with FakeSlack() as fake:
        yield fake
