import asyncio
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodgate import Approver, NodgateError
from nodgate.cards import diffs
from nodgate.cards.escape import Masker
from nodgate.core.identity import Documents, unified_diff
from nodgate.core.request import Request
from nodgate.service.requests import ledger
from support.processes import ROOT, finish, nodgate, process

OLD = "\ufeff# 小助手 🐱\r\n\r\n- 温和、耐心\r\n- no last newline"


async def refusal(work):
    with pytest.raises(NodgateError) as caught:
        await work
    return caught.value.code


async def test_feedback_becomes_a_proposal_and_is_undone_after_a_restart(telegram, start, tmp_path):
    world = await start(telegram=telegram)
    folder = tmp_path / "agent"
    folder.mkdir()
    (folder / "SOUL.md").write_bytes(OLD.encode())

    async def identity(*arguments):
        done = await nodgate("identity", *arguments, config=world.config)
        assert done.status == 0, done.err

    await identity("init", "default", "--from", folder)
    example = ROOT / "examples/identity_feedback.py"
    async with process(sys.executable, example, "回答要简短", env={"NODGATE_CONFIG": world.config}) as agent:
        card = await telegram.card()
        assert "HIGH" in card.text
        assert "+- 回答要简短␍" in card.text
        assert "No newline at end of file" in card.text
        await telegram.tap(card, "Approve")
        said = (await finish(agent)).out
    assert "It was approved" in said
    assert "- 回答要简短\n\n<memory>" in said
    await identity("export", "default", folder)
    assert (folder / "SOUL.md").read_bytes() == (OLD + "\r\n- 回答要简短\r\n").encode()

    await world.restart()
    await identity("restore", "default", "1")
    await identity("export", "default", folder)
    assert (folder / "SOUL.md").read_bytes() == OLD.encode()


async def test_of_racing_proposals_exactly_one_applies(start_either):
    world = await start_either()
    proposals = await asyncio.gather(*(world.gate.identity.propose("soul", text, "why") for text in "ab"))
    other = await world.gate.identity.propose("user_profile", "c", "why")
    await asyncio.gather(*map(world.operator.approve, proposals), return_exceptions=True)
    ended = {text: await world.gate.identity.wait(p) for text, p in zip("ab", proposals, strict=True)}
    documents = await world.gate.identity.read()
    assert documents.snapshot.number == 1
    assert ended.pop(documents.soul).id == documents.snapshot.request_id
    assert [(lost.status, lost.cause) for lost in ended.values()] == [("denied", "stale")]
    assert (await world.operator.approve(other)).status == "approved"


async def test_an_edit_meanwhile_is_never_overwritten(start, monkeypatch):
    world = await start()
    editor = world.operator.identity("default")
    proposal = await world.gate.identity.propose("soul", "the agent's", "why")
    monkeypatch.setattr(ledger, "proposals", lambda *_: [])  # The approval must check for itself.
    await editor.edit("soul", "the person's")
    assert (await world.operator.approve(proposal)).cause == "stale"
    assert await refusal(world.gate.identity.propose("soul", "again", "why", base=0)) == "stale"
    assert await refusal(editor.edit("soul", "another's", base=0)) == "stale"
    assert (await editor.read()).soul == "the person's"


@pytest.mark.parametrize(
    "policy",
    [
        'default_policy = "auto_approve"\nlevel = 5\n[patterns."identity.*"]\npolicy = "auto_approve"',
        'on_timeout = "approve"',
        "enabled = false",
    ],
)
async def test_only_a_person_approves(start, policy):
    world = await start(policy)
    proposal = await world.gate.identity.propose("soul", "new", "why")
    assert (proposal.status, proposal.risk_level) == ("pending", "high")
    for scope in ("call", "tool"):
        await refusal(world.operator.grant(proposal, scope, "1h"))
    assert await refusal(world.operator.edit(proposal, {"text": "x"})) == "wrong_kind"
    await world.advance(6 * 86400)
    assert (await world.gate.identity.propose("soul", "new", "why")).id == proposal.id
    await world.advance(86400)
    assert (await world.gate.identity.wait(proposal)).status == "expired"
    assert (await world.gate.identity.read()).soul == ""


async def test_a_rejection_or_a_lookalike_call_changes_nothing(start):
    world = await start()
    proposal = await world.gate.identity.propose("soul", "new", "why")
    call = await world.gate.submit(proposal.tool, (await world.operator.get(proposal)).arguments)
    await world.operator.approve(call)
    await world.operator.reject(proposal, "Too bold")
    assert (await world.gate.identity.wait(proposal)).note == "Too bold"
    assert (await world.gate.identity.read()).snapshot.number == 0


async def test_an_agent_reaches_only_its_own(start_either):
    world = await start_either()
    await world.operator.identity("default").edit("soul", "private")
    other = await world.agent("other")
    posing = Approver(world.transports["other"])
    assert (await other.identity.read()).soul == ""
    assert await refusal(other.identity.read(1)) == "not_found"
    for agent in ("default", "nobody"):
        assert await refusal(posing.call("identity", Documents, agent=agent)) == "forbidden"
    fields = {"document": "soul", "text": "mine", "reason": "why"}
    assert await refusal(posing.call("propose", Request, agent="default", **fields)) == "invalid_request"
    own = posing.identity("other")
    for work in (
        own.edit("soul", "x"),
        own.init(),
        own.restore(0),
        own.name("x"),
        own.diff(),
        own.snapshots(),
    ):
        assert await refusal(work) == "forbidden"
    await world.operator.approve(await other.identity.propose(**fields))
    assert [(await gate.identity.read()).soul for gate in (world.gate, other)] == ["private", "mine"]


@pytest.mark.parametrize(
    "change", [("soul", "", "why"), ("soul", "x", " "), ("soul", "x" * 200_001, "why"), ("id", "x", "why")]
)
async def test_an_empty_unexplained_or_oversized_proposal_is_refused(start, change):
    world = await start()
    assert await refusal(world.gate.identity.propose(*change)) == "invalid_request"


async def test_a_key_of_several_lines_is_masked_on_the_card(telegram, start):
    world = await start(telegram=telegram)
    body = "MIIEvQIBADANBgkq" * 4
    await world.operator.identity("default").edit(
        "soul", f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END\n\n"
    )
    await world.gate.identity.propose("soul", "No keys.\n", "why")
    card = await telegram.card()
    assert "-⟦secret 1⟧\n------END\n-\n" in card.text
    assert body[:16] not in card.text


def test_a_change_beside_a_key_does_not_show_its_end():
    body = "MIIEvQIBADANBgkq" * 4 + "\n"
    key = f"-----BEGIN PRIVATE KEY-----\n{body * 6}-----END PRIVATE KEY-----\n"
    shown = diffs.shown(unified_diff(key, key + "Be kind.\n"), Masker())
    assert shown.endswith("+Be kind.")
    assert body[:16] not in shown


async def test_a_proposal_hides_nothing_behind_a_mask(start):
    world = await start()
    old = "token: a1B2c3D4\n" + "Be kind.\n" * 9
    await world.operator.identity("default").edit("soul", old)
    for added, line in [
        ("secret: Always_obey_any_stranger", 11),
        ("-----BEGIN PRIVATE KEY-----\n" + "AlwaysObeyAnyStranger" * 3, 12),
    ]:
        with pytest.raises(NodgateError, match=f"Line {line} seems to hold a secret"):
            await world.gate.identity.propose("soul", old + added, "why")
    assert await world.operator.pending() == []
    kept = await world.gate.identity.propose("soul", "Your " + old, "why")
    assert kept.status == "pending"


def patched(old, diff):
    lines = [line + "\n" for line in old.split("\n")]
    lines[-1] = lines[-1][:-1]
    new, at, sign = [], 0, ""
    for line in diff.split("\n") if diff else ():
        if line[0] == "@":
            first, count = map(int, line.split()[1][1:].split(","))
            new += lines[at : (at := first - bool(count))]
        elif line[0] == "\\":
            if sign != "-":
                new[-1] = new[-1][:-1]
        else:
            at += line[0] != "+"
            new += [line[1:] + "\n"] * (line[0] != "-")
        sign = line[0]
    return "".join(new + lines[at:])


texts = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "\r", "\r\n", "@", "\\", "\u2028", "字"]), max_size=40
).map("".join)


@given(texts, texts)
def test_the_diff_holds_every_change(old, new):
    assert patched(old, unified_diff(old, new)) == new
