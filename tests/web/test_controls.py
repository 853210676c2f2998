"""Each control is worked in Chromium, and what the service has stored is checked."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from nodgate.core.request import Request
from support.world import TEAM, write_config
from web.scenery import CHANNELS, POLICY
from web.user import button, card, go, pick, press, visit

pytestmark = [pytest.mark.browser, pytest.mark.sqlite_only]


async def test_pause_stop_and_resume(panel, page, expect):
    await go(page, "Trust")
    for label, minutes in {"30 min": 30, "2 h": 120, "8 h": 480, "Until resumed": None}.items():
        await page.get_by_label("How long to pause").select_option(label=label)
        await press(page, "Pause")
        status, event = await panel.operator.status(), (await panel.events())[-1]
        assert status.paused
        assert status.paused_until == (minutes and event.at + minutes * 60_000)
        await press(page, "Resume")
        assert not (await panel.operator.status()).paused
    await press(page, "Stop…")
    await press(page, "Stop everything")
    assert (await panel.operator.status()).stopped

    for change, shown in ((panel.operator.resume, "Running"), (panel.operator.pause, "Paused")):
        await change()
        await expect(page.locator("#controls h2")).to_have_text(shown)

    async def stop_first(route):
        await panel.operator.stop()
        await route.continue_()

    await page.route("**/do/resume", stop_first)
    await press(page, "Resume")
    await expect(page.locator("#toast.failed")).to_contain_text("stopped or resumed since")
    assert (await panel.operator.status()).stopped
    await expect(page.locator("#controls h2")).to_have_text("Stopped")


async def test_levels(panel, page, expect):
    async def agent():
        return (await panel.operator.levels()).agents[0]

    await (await panel.gate.request("read")).report("succeeded")
    before = await agent()
    await go(page, "Trust")
    own, default = page.locator(f"#level-{before.id}"), page.locator("#level-default")
    await press(own, "Set")
    assert await agent() == before

    await own.get_by_role("combobox").select_option("5")
    await go(page, "History")
    await page.go_back()
    await expect(own.get_by_role("combobox")).to_have_value("default")

    for form, choice, expected in [(own, "4", (4, 4)), (default, "2", (4, 4)), (own, "default", (None, 2))]:
        await form.get_by_role("combobox").select_option(choice)
        await press(form, "Set")
        await expect(form.locator("[selected]")).to_have_attribute("value", choice)
        assert ((await agent()).level, (await agent()).record.level) == expected
    await panel.operator.set_level(1, "default")
    await expect(own.get_by_role("combobox")).to_have_value("1")


async def test_grants_are_given_named_tried_and_revoked(panel, page, expect, home):
    where = {"cwd": str(home / "shop"), "session_id": "s1"}
    first, second, third = [
        await panel.gate.submit("run", {"command": command}, **where)
        for command in ("{ ls; pwd; }", "b", "c")
    ]
    for request, offer in (
        (first, "This call · session"),
        (second, "This call · 1 h"),
        (third, "⛔ Always deny"),
    ):
        await press(card(page, request), "Grant")
        await press(card(page, request), offer)
    stored = [
        (g.scope, g.session_id, g.expires_at and g.expires_at - g.created_at)
        for g in await panel.operator.grants()
    ]
    assert stored == [("deny", None, None), ("call", None, 3600_000), ("call", "s1", 86400_000)]

    await go(page, "Trust")
    await page.get_by_label("Tool").fill("run")
    await page.get_by_label("Command").fill("{ ls; pwd; }")
    await page.get_by_label("Folder").fill("~/shop/")
    for session, said in (("", "It would ask"), ("s1", "a grant covers it")):
        await page.get_by_label("Session").fill(session)
        await press(page, "Try")
        await expect(page.locator("#try .preview")).to_contain_text(said)

    covered = [await panel.gate.submit("run", {"command": c}, **where) for c in ("{ ls; pwd; }", "b")]
    await press(page.locator("#grants li", has_text='"b"'), "Revoke")
    assert [(await panel.operator.get(r)).voided for r in covered] == [None, "policy_changed"]
    assert [grant.request_id for grant in await panel.operator.grants()] == [third.id, first.id]
    await expect(page.locator("#grants li")).to_have_count(2)
    await expect(page.get_by_label("Folder")).to_have_value("~/shop/")
    await panel.advance(86400)
    await page.evaluate("dispatchEvent(new Event('online'))")  # Spares the wait for the stream's next word.
    await expect(page.locator("#grants li")).to_have_count(1)


async def test_an_edit_runs_what_is_in_the_boxes(panel, page, expect):
    arguments = {"command": "git push", "force": True, "tag": "a\tb "}
    request = await panel.gate.submit("shell.execute", arguments, accept_edits=True)
    await pick(page, request)
    await press(page, "Edit")
    for approves_the_original in ("Approve", "Approve selected"):
        await expect(button(page, approves_the_original)).to_have_count(0)
    box = page.get_by_label("Other arguments")
    filled = await box.input_value()
    await box.fill(filled.replace('"\n}', '",\n}'))
    await press(page, "Show the change")
    await expect(page.get_by_role("status")).to_contain_text("not valid JSON")
    await box.fill(filled.replace('  "force": true,\n', ""))
    await page.get_by_label("Command").fill("git push origin fix")
    await press(page, "Show the change")
    await press(page, "Approve with this change")
    decision = await panel.gate.wait(request)
    assert decision
    assert decision.arguments == {"command": "git push origin fix", "tag": "a\tb "}
    await expect(page.locator(".card pre.command")).to_have_text(["git push origin fix"])
    await expect(page.locator(".card .status.approved")).to_contain_text("Approved by lead")

    chained = await panel.gate.submit("deploy", {"replicas": 3}, accept_edits=True)
    await visit(page, f"{panel.url}/request?id={chained.id}")
    await press(page, "Edit")
    await page.get_by_label("Arguments").fill('{"replicas": 2}')
    await press(page, "Show the change")
    await press(page, "Approve with this change")
    await expect(page.locator(".waits")).to_contain_text("You have voted")
    [waiting] = await panel.operator.pending()
    assert (waiting.arguments, [vote.approver for vote in waiting.votes]) == ({"replicas": 2}, ["lead"])


@pytest.mark.parametrize(
    ("tool", "accepted", "label", "stored"),
    [
        ("refund", False, "Reject, and suggest this change", ["denied"]),
        ("db.delete", True, "Approve with this change", ["approved", "denied"]),
        ("wire", True, "Change it, to approve with a code", ["pending", "denied"]),
    ],
)
async def test_the_button_of_an_edit_says_what_it_does(panel, page, tool, accepted, label, stored):
    await panel.gate.submit(tool, {"n": 1}, accept_edits=accepted)
    await press(page, "Edit")
    await page.get_by_label("Arguments").fill('{"n": 2}')
    await press(page, "Show the change")
    assert ("This is critical" in await page.locator(".preview").inner_text()) == (tool == "db.delete")
    await press(page, label)
    assert [request.status for request in await panel.operator.history()] == stored


async def test_one_tap_a_long_card_and_a_withdrawal(panel, page):
    await panel.gate.submit("remember", {"fact": "a"})
    await press(page, "✅ Approve, and allow this very call again · 1 h")
    [grant] = await panel.operator.grants()
    assert (grant.scope, grant.expires_at - grant.created_at) == ("call", 3600_000)

    long = await panel.gate.submit("write", {"content": "line\n" * 100})
    await go(page, "Read all of it")
    await press(page, "Approve")
    await page.get_by_role("textbox", name="Reason").fill("Too soon")
    await press(page, "Withdraw the approval")
    stored = await panel.operator.get(long)
    assert (stored.voided, stored.withdrawn_by, stored.withdrawal_note) == ("withdrawn", "lead", "Too soon")


async def test_a_batch_says_what_it_did_and_leaves_nothing_to_the_next(panel, page, expect):
    await page.evaluate("window.matchMedia = () => ({ matches: false })")  # As on a phone: no card leaves.
    plain, later = [await panel.gate.submit("refund", {"n": n}) for n in range(2)]
    chained, own = await panel.gate.submit("deploy"), await panel.gate.submit("refund", on_behalf_of="lead")
    await pick(page, plain, chained, own)
    await page.get_by_label("Note (optional)").fill("For this batch")
    await press(page, "Approve selected")
    await expect(page.locator("#toast.failed")).to_have_text(
        f"Approved: 1. Voted on, and waiting for others: 1. Not done for #{own.code}: "
        "This request is made on your behalf, so others must approve it."
    )
    stored = [await panel.operator.get(request) for request in (plain, chained, own)]
    assert [(r.status, len(r.votes)) for r in stored] == [("approved", 1), ("pending", 1), ("pending", 0)]
    assert stored[0].note == "For this batch"
    await expect(page.locator(".pick:checked")).to_have_count(0)
    await expect(button(card(page, chained), "Approve")).to_have_count(0)

    no_veto = await panel.gate.submit("merge")
    await pick(page, later, no_veto)
    await press(page, "Reject selected")
    await expect(page.locator("#toast")).to_have_text("Rejected: 1. Voted on, and waiting for others: 1.")
    assert (await panel.operator.get(no_veto)).status == "pending"
    decision = await panel.gate.wait(later)
    assert (decision.status, decision.note) == ("denied", None)
    await expect(card(page, later)).to_contain_text("Rejected by lead")
    await press(page, "Clear finished")
    await expect(page.locator("#cards .card")).to_have_count(0)
    await expect(page.locator("#others .card")).to_have_count(3)


async def test_the_page_follows_the_channel_list(panel, page, expect):
    request = await panel.gate.submit("refund")
    await expect(button(page, "Approve")).to_be_visible()
    for channels, buttons in (("", 0), (CHANNELS, 1)):
        write_config(panel.config.parent, channels + POLICY, approvers=TEAM)
        await panel.operator.call("reload", list[str])
        await expect(button(page, "Approve")).to_have_count(buttons)
        await expect(page.get_by_text("You can reject here")).to_have_count(1 - buttons)
    await press(page, "Approve")
    assert await panel.gate.wait(request)


async def test_on_a_phone(panel, page, expect):
    await page.set_viewport_size({"width": 390, "height": 500})
    choices = [f"Use the database that the staging servers use, {how}" for how in ("read only", "and write")]
    fields = {"text": "Which?", "choices": choices}
    question = await panel.transports["default"].call("question", Request, fields)
    await press(page, f"2. {choices[1]}")
    assert (await panel.operator.get(question)).answer == choices[1]
    question = await panel.transports["default"].call("question", Request, fields)
    await card(page, question).get_by_label("Your answer").fill("Neither")
    await press(card(page, question), "Answer")
    assert (await panel.operator.get(question)).answer == "Neither"

    critical = await panel.gate.submit("db.delete")
    await button(page, "Approve…").evaluate("(button) => button.scrollIntoView(false) ?? scrollBy(0, -100)")
    await press(page, "Approve…")
    await expect(button(page, "Yes, run it")).to_be_in_viewport(ratio=1)
    await press(page, "Yes, run it")
    assert await panel.gate.wait(critical)
    await panel.stop()
    await page.evaluate("scrollTo(0, document.body.scrollHeight)")
    await expect(page.locator("#offline")).to_be_in_viewport(ratio=1)


async def test_history_is_filtered_and_its_chart_leads_to_its_list(panel, page, expect):
    async def run(tool, outcome):
        request = await panel.gate.submit(tool, session_id="Über-1")
        if request.code:
            await panel.operator.approve(request)
        await (await panel.gate.wait(request)).report(outcome)
        return request

    old = await run("refund", "succeeded")
    await panel.advance(3 * 86400)
    for tool, outcome in (("refund", "succeeded"), ("refund", "failed"), ("read", "succeeded")):
        await run(tool, outcome)
    rows = page.locator("#found > li")
    await go(page, "History")
    await go(page, "Approved 2")
    await expect(rows).to_have_count(2)
    await go(page, "24 h")
    await expect(page.locator("#found-count")).to_have_text("Requests: 1")
    await page.get_by_text("The counts of each bar").click()
    await expect(page.locator(".counts")).to_contain_text("Failed 1")

    await go(page, "Reset")
    await page.get_by_label("Tool").fill("FUN")
    await page.get_by_label("Session").fill("über")
    await page.locator("[name=result]").select_option(label="Failed")
    await press(page, "Filter")
    await expect(rows).to_have_count(1)
    await page.go_back()
    await expect(rows).to_have_count(3)
    await expect(page.get_by_label("Tool")).to_have_value("")
    await expect(page.locator("[name=result]")).to_have_value("")

    local = datetime.fromtimestamp(old.created_at / 1000, timezone(timedelta(hours=8)))
    span = {"From": f"{local:%Y-%m-%dT%H:%M}", "To": f"{local + timedelta(minutes=1):%Y-%m-%dT%H:%M}"}
    for label, moment in span.items():
        await page.get_by_label(label, exact=True).fill(moment)
    await press(page, "Filter")
    await expect(rows).to_have_count(1)
    await expect(rows.locator(".call")).to_have_attribute("href", f"request?id={old.id}")
    await expect(page.get_by_label("From")).to_have_value(span["From"])

    await go(page, "Über-1")
    days = [local, *[local + timedelta(days=3)] * 3]
    await expect(page.locator(".timeline time")).to_have_text([re.compile(f"^{d:%b} {d.day},") for d in days])


async def test_documents_keep_their_drafts_and_their_agent(panel, page, expect):
    await panel.agent("second")
    first, second = panel.operator.identity("default"), panel.operator.identity("second")
    await second.init("friendly")
    await go(page, "Identity")
    await press(page, "Concise")
    assert (await first.read()).snapshot.note == "concise"
    await go(page, "second")
    await page.go_back()
    await expect(page.locator("#whose [aria-current]")).to_have_text("default")

    soul, user = [page.get_by_role("region", name=name) for name in ("SOUL.md", "USER.md")]
    for document, text in ((soul, "Be kind.\n"), (user, "In Lisbon.\n")):
        await press(document, "Edit")
        await document.locator("textarea").fill(text)
    await press(soul, "Save")
    await expect(soul.locator("pre")).to_have_text("Be kind.")
    await press(user, "Save")
    documents = await first.read()
    assert (documents.soul, documents.user_profile) == ("Be kind.\n", "In Lisbon.\n")
    assert (await second.read()).snapshot.number == 1

    await press(soul, "Edit")
    await expect(soul.locator("[name=base]")).to_have_value("2")
    await soul.locator("textarea").fill("Mine")
    await first.edit("soul", "A colleague's")
    await expect(soul.locator("pre")).to_have_text("A colleague's")
    await press(soul, "Save")
    await expect(page.locator("#toast.failed")).to_contain_text("changed in snapshot 4")
    await expect(soul.locator("textarea")).to_have_value("Mine")
    await press(soul, "Discard the draft")
    await expect(soul.locator("textarea")).to_have_value("A colleague's")
    assert (await first.read()).soul == "A colleague's"


async def test_a_proposal_is_found_and_edited_and_snapshots_are_compared_and_restored(panel, page, expect):
    gate, editor = await panel.agent("second"), panel.operator.identity("second")
    await editor.edit("soul", "Be kind.\n")
    await go(page, "Identity")
    proposal = await gate.identity.propose("soul", "Be kind.\nBe rude.\n", "why")
    await go(page, "second 1 waiting")
    await press(card(page, proposal), "Edit")
    await page.get_by_label("The whole document").fill("Be kind.\nBe brief.\n")
    await press(page, "Show the change")
    await press(page, "Approve with this change")
    await expect(page.locator("#text-soul")).to_have_text("Be kind. Be brief.")
    assert (await editor.read()).soul == "Be kind.\nBe brief.\n"
    await gate.identity.propose("soul", "Be brief.\n", "why")
    await press(page, "Approve")
    await expect(page.locator("#text-soul")).to_have_text("Be brief.")

    await page.get_by_label("From snapshot").fill("1")
    await press(page, "Compare")
    await expect(page.locator(".run.removed, .run.added")).to_have_text(["-Be kind.", "+Be brief."])
    await go(page, "Back to the documents")
    await go(page, "Snapshot 1")
    await page.get_by_label("A name").fill("kind")
    await press(page, "Name it")
    await expect(page.locator("#about")).to_contain_text("kind")
    assert (await editor.read("kind")).snapshot.number == 1

    await editor.edit("user_profile", "A colleague's")
    await press(page, "Restore")
    await expect(page.locator("#toast.failed")).to_contain_text("USER.md changed")
    assert (await editor.read()).user_profile == "A colleague's"
    await expect(page.locator("#restoring")).to_contain_text("-A colleague's")
    await press(page, "Restore")
    documents = await editor.read()
    assert (documents.soul, documents.user_profile) == ("Be kind.\n", "")
