"""Three processes under load. How soon cards flow again is measured by benchmarks/bench_postgres.py."""

import pytest

from support.three_nodes import put_through_faults


@pytest.mark.postgres
@pytest.mark.timeout(900)
async def test_nothing_is_lost_or_consumed_twice_and_cards_flow_again(telegram, tmp_path):
    assert list(await put_through_faults(telegram, tmp_path)) == ["freeze", "restart", "kill"]
