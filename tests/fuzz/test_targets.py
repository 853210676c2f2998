"""Keeps the fuzz targets working, with no fuzzer."""

import json

import pytest

from fuzz.targets import TARGETS
from nodgate.config.platforms import NAMES
from support.chats.fixtures import EXTRAS


def marked(names):
    return [pytest.param(name, marks=[pytest.mark.platforms] * (name in EXTRAS)) for name in names]


@pytest.mark.parametrize("name", marked(TARGETS))
async def test_its_seeds_pass(name, tmp_path):
    target, seeds = TARGETS[name]
    async with target(tmp_path) as check:
        for seed in seeds:
            await check(seed)


@pytest.mark.parametrize("name", marked(NAMES))
async def test_an_undamaged_event_decides(name, tmp_path):
    async with TARGETS[name][0](tmp_path) as check:
        assert await check(json.dumps({"press": "approve:k7m2qx"})) == "approved"
        assert await check(json.dumps({"say": "/reject k7m2qx"})) == "denied"
