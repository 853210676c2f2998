import pytest

from nodgate import NodgateError


async def test_a_restore_from_an_outdated_base_is_refused(start):
    editor = (await start()).operator.identity("default")
    first = await editor.edit("soul", "Be brief.\n")
    second = await editor.edit("soul", "Ask first.\n")
    with pytest.raises(NodgateError) as refusal:
        await editor.restore(first.number, base=first.number)
    assert refusal.value.code == "stale"
    await editor.restore(first.number, base=second.number)
    assert (await editor.read()).soul == "Be brief.\n"
