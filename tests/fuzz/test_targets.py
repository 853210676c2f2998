"""Keeps the fuzz targets working, with no fuzzer."""

import pytest

from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
async def test_its_seeds_pass(name, tmp_path):
    target, seeds = TARGETS[name]
    async with target(tmp_path) as check:
        for seed in seeds:
            await check(seed)
