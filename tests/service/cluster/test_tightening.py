"""A tightening holds at once on the node that has it, though another node still has the old file."""

import pytest

from nodgate.core.actor import SERVICE
from nodgate.errors import NodgateError
from support.world import ADMIN, LEAD, STRANGER, write_config

pytestmark = pytest.mark.postgres

BOTH = {"admin": ADMIN, "lead": LEAD}
BY_LEVEL = '[tools.refund]\nrisk_level = "low"'


async def reload(world, policy="", **settings):
    write_config(world.config.parent, policy, **settings)
    await world.service.reload(SERVICE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('default_policy = "auto_approve"', 'default_policy = "always_deny"'),
        ("enabled = false", ""),
        (BY_LEVEL, f'level = "supervised"\n{BY_LEVEL}'),
    ],
)
async def test_what_ran_unasked_elsewhere_is_not_consumed_here(node, old, new):
    a, b = await node(old), await node(old)
    await reload(b, new)
    request = await a.gate.submit("refund")
    assert request.status == "approved"
    assert (await b.gate.wait(request)).cause == "policy_changed"


async def test_a_yes_that_a_removed_approver_gives_elsewhere_is_not_consumed_here(node):
    a, b = await node(approvers=BOTH), await node(approvers=BOTH)
    await reload(b)
    request = await b.gate.submit("refund")
    await (await a.approver("lead")).approve(request)
    assert (await b.gate.wait(request)).cause == "policy_changed"


@pytest.mark.parametrize("approvers", [{"admin": ADMIN}, BOTH | {"lead": STRANGER}], ids=["gone", "replaced"])
async def test_an_approvers_token_grants_and_votes_end_with_the_first_reload(node, approvers):
    a, b = await node(approvers=BOTH, remote=True), await node(approvers=BOTH)
    lead, request = await a.approver("lead"), await b.gate.submit("refund")
    await lead.grant(request, "tool", "1h")
    await reload(b, approvers=approvers)
    assert (await b.gate.wait(request)).cause == "policy_changed"
    assert (await b.gate.submit("refund")).status == "pending"
    with pytest.raises(NodgateError, match="revoked"):
        await lead.pending()
