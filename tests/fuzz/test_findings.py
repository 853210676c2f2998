"""What the fuzzers found, each with the others of its kind."""

import json

import aiohttp
import pytest

from fuzz import interfaces, texts
from nodgate.cards import escape

ODD = {
    "a lone surrogate in an argument": {"tool_input": {"command": "\ud800"}},
    "a lone surrogate in a name": {"tool_input": {"\ud800": 1}},
    "a NUL in the session": {"session_id": "s\0"},
    "a NUL in the tool": {"tool_name": "Bash\0"},
    "arguments nested too deep": {"tool_input": {"a": json.loads("[" * 200 + "]" * 200)}},
}


@pytest.mark.parametrize("name", ["PreToolUse", "PostToolUse"])
async def test_a_hook_event_that_could_be_no_request_is_refused_at_any_moment(start, name):
    world = await start('default_policy = "auto_approve"')
    usual = {"hook_event_name": name, "session_id": "s", "tool_name": "Bash", "tool_input": {"command": "ls"}}
    assert await world.gate.request("Bash", usual["tool_input"], session_id="s")
    url = f"{world.url}/hooks/claude?key={'k' * 16}&wait=1&left=0"

    async def status(event):
        headers = {"Authorization": f"Bearer {world.token('agent')}"}
        async with aiohttp.request("POST", url, json=event, headers=headers) as response:
            return response.status

    assert {what: await status(usual | odd) for what, odd in ODD.items()} == dict.fromkeys(ODD, 400)
    # A host that cuts its output short may leave half a character there, which must not lose the outcome.
    assert await status(usual | {"tool_response": {"stdout": "\ud83d"}}) == 200


async def test_a_typed_change_that_could_be_no_request_gets_an_answer(tmp_path):
    async with interfaces.bot_commands(tmp_path) as say:
        for value in ('"\\ud800"', '{"\\udc00": 1}', "[" * 900 + "]" * 900):
            [answer] = await say(f'/edit k7m2qx {{"a": {value}}}')
            assert "or the changed arguments as JSON" in answer
        [preview] = await say('/edit k7m2qx {"a": 1e999999}')
        assert "like this?" in preview and "a: 1E+999999" in preview


def test_a_wide_space_after_a_mask_does_not_pass_for_one_between_words():
    text, stored = "Bearer abcDEF123456\u3000ls", "Bearer ⟦secret⟧\u3000ls"
    assert escape.Masker().show(text) == "Bearer ⟦secret 1⟧⟦U+3000⟧ls"
    masked = [escape.visible(text), escape.visible(stored), escape.Masker(masked_before=True).show(stored)]
    assert masked == ["Bearer ⟦secret⟧⟦U+3000⟧ls"] * 3


def test_the_second_reading_skips_a_here_document_only_if_nothing_in_it_expands():
    assert texts.commands("cat <<END\n+(touch x)\nEND") == texts.commands("cat <<'E'\n$(id)\nE") == ["cat "]
    with pytest.raises(AssertionError, match="expands"):
        texts.commands("cat <<END\n$(id)\nEND")
