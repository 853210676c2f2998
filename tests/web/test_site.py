"""The panel over plain HTTP."""

import asyncio
import json
import re
import shlex
import sys
import threading
import tracemalloc
from html import unescape
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from nodgate import Approver, NodgateError
from nodgate.core.actor import Actor
from nodgate.core.request import Request
from nodgate.service.requests import listing
from nodgate.web import markup, site
from nodgate.web.drawing import words
from support.hooks import event, fire
from support.processes import nodgate
from support.world import TEAM, until, write_config
from web.scenery import CHANNELS, POLICY, code_for, furnish

SECRET = "ghp_" + "a1B2" * 9
RAW = r"Expected|Invalid enum|`\$|missing required"


async def test_signed_out_there_is_nothing_to_see_or_do(world, visitor):
    request = await world.gate.submit("refund", {"order": "A-7"})
    stranger = await visitor(world)
    stranger.cookie = f"{site.COOKIE}={world.token('operator')}"
    for path in [*site.PAGES, "/news", "/live"]:
        text = await stranger.page(f"{path}?id={request.code}&arrivals=waiting", 401)
        assert "nodgate web" in text
        assert "A-7" not in text
    for action in site.ACTIONS:
        await stranger.do(action, 401, id=request.code)


async def test_a_link_works_once_and_briefly(world, visitor):
    one, code = await visitor(world), await code_for(world.operator)
    tries = await asyncio.gather(*(one.redeem(code) for _ in range(4)))
    assert sorted(response.status for response in tries) == [200, 401, 401, 401]
    cookie = next(response for response in tries if response.ok).headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=Strict" in cookie, "Secure" in cookie) == (True, True, False)
    behind_tls = await one.redeem(await code_for(world.operator), Origin="https://gate.example")
    assert "Secure" in behind_tls.headers["Set-Cookie"]
    code = await code_for(world.operator)
    await world.advance(301)
    assert (await one.redeem(code)).status == 401
    with pytest.raises(NodgateError, match="not of an agent"):
        await code_for(Approver(world.transports["default"]))


@pytest.mark.parametrize("ending", ["signed out", "revoked", "a week old"])
async def test_a_session_ends(start, visitor, ending):
    world = await start(remote=True)
    admin = await visitor(world, await world.approver("admin"))
    assert "admin" in await admin.page("/")
    if ending == "signed out":
        assert (await admin.send("POST", "/sign-out")).ok
    elif ending == "revoked":
        await world.approver_token("admin")
    else:
        await world.advance(7 * 86400)
    await admin.page("/", 401)


async def test_an_approval_can_be_withdrawn_until_it_is_consumed(world, admin):
    request = await world.operator.approve(await world.gate.submit("refund", {"order": "A-7"}))
    assert "Withdraw the approval" in await admin.page(f"/request?id={request.id}")
    await admin.do("reject", id=request.code, note="Not today")
    page = await admin.page(f"/request?id={request.id}")
    assert "admin withdrew the approval" in page and "Withdraw the approval" not in page
    assert (await world.gate.wait(request)).message.endswith("Not today")


async def test_a_session_ends_with_its_approver(world, admin):
    request = await world.gate.submit("refund", {"order": "A-7"})
    write_config(world.config.parent, CHANNELS, approvers={"lead": TEAM["lead"]})
    await world.operator.call("reload", list[str])
    for path in [*site.PAGES, "/news", "/live"]:
        assert "A-7" not in await admin.page(path, 403)
    await admin.do("approve", 403, id=request.code)


@pytest.mark.postgres
async def test_a_session_and_its_stream_work_on_another_node(start, new_database, visitor):
    database = new_database()
    first, second = [await start(CHANNELS, database=database) for _ in range(2)]
    one = await visitor(second)
    assert (await one.redeem(await code_for(await first.approver("admin")))).ok
    one.world = first
    headers = {"Cookie": one.cookie, "Host": urlsplit(second.url).netloc}  # As behind one proxy.
    async with one.http.get(f"{first.url}{one.folder}/live", headers=headers) as stream:
        await stream.content.readuntil(b"\n\n")
        request = await second.gate.submit("refund")
        await asyncio.wait_for(stream.content.readuntil(b"\n\n"), site.POLL_SECONDS / 2)
    assert (await one.send("POST", "/do/approve", {"id": request.code}, **headers)).ok
    assert await second.gate.wait(request)


async def test_the_cookie_alone_changes_nothing(world, admin, visitor):
    request = await world.gate.submit("refund")
    assert admin.key not in await admin.page("/")
    for admin.key in ("", (await visitor(world, world.operator)).key):
        for action in site.ACTIONS:
            await admin.do(action, 403, id=request.code)
        assert (await admin.send("POST", "/sign-out")).status == 403
    assert len(await world.operator.pending()) == 1


async def test_host_and_headers(start, visitor):
    world = await start(server={"public_url": "https://Gate.example/panel"})
    one = await visitor(world, world.operator)
    hosts = {
        "gate.example": 200,
        "localhost:1": 200,
        "[::1]": 200,
        "other.example": 421,
        "localhost.example": 421,
    }
    for host, status in hosts.items():
        response = await one.send("GET", "/sign-in", Host=host)
        assert response.status == status
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
    assert (await one.redeem(await code_for(world.operator), Host="other.example")).status == 421


async def test_unlisted_it_rejects_and_says_why_it_does_not_approve(start, visitor):
    world = await start()
    one, request = await visitor(world, world.operator), await world.gate.submit("refund")
    page = await one.page("/")
    assert "security.approval.notification.channels" in page
    assert 'action="do/approve" method' not in page and "data-approvable" not in page
    assert '"web"' in (await one.do("approve", 403, id=request.code))["message"]
    await one.do("grant", 403, id=request.code, scope="call", duration="60")
    await one.do("reject", id=request.code, note="Too much")
    assert (await world.gate.wait(request)).note == "Too much"


@pytest.mark.parametrize("language", site.LANGUAGES)
async def test_every_page_escapes_and_masks(world, admin, language):
    admin.cookie += f"; nodgate_language={language}"
    for path in (await furnish(world, f"<script>\"'> {SECRET}")).values():
        page = await admin.page(path)
        assert words(language)("nav.history") in page
        assert "&lt;script&gt;" in page
        assert page.count("<script") == 1
        assert SECRET not in page, path


async def test_the_note_of_an_edit_shows_no_secret(world, admin):
    request = await world.gate.submit("pay", {"pin": "73915", "n": 1}, session_id="s")
    await world.operator.edit(request, {"pin": "73915", "n": 2})
    for path in (f"/request?id={request.code}", f"/session?of={request.code}"):
        assert not re.search(r"\b73915\b", await admin.page(path))
    assert not [logged for logged in await world.events(request) if '"pin' in logged.data]


async def test_a_document_is_edited_around_its_secrets(world, admin):
    editor, text = world.operator.identity("default"), f"⟦secret 1⟧ is no mask.\nUse {SECRET} here.\n"
    await editor.edit("soul", text)
    typed = unescape(re.search(r"(?s)<textarea[^>]*>\n(.*?)</textarea>", await admin.page("/identity"))[1])
    assert SECRET not in typed
    await admin.do("edit_identity", agent="default", document="soul", base="1", text=typed + "More.")
    assert (await editor.read()).soul == text + "More."


async def test_a_small_change_to_a_long_document_is_shown_whole(world, admin):
    text = "".join(f"Rule {n}\n" for n in range(15_000))
    await world.operator.identity("default").edit("soul", text)
    await world.gate.identity.propose("soul", text + "Be brief.\n", "why")
    page = await admin.page("/")
    assert "+Be brief." in page
    assert "do/approve" in page


async def test_lists_hold_one_long_request_at_a_time(world, admin):
    size, count = 300_000, 20
    for n in range(count):
        await world.gate.submit("write", {"content": "x " * (size // 2), "path": f"file{n}"}, session_id="s")
    for path in ("/", "/history", f"/session?of={(await world.operator.history(1))[0].id}"):
        await admin.page(path)  # Compiles its templates.
        tracemalloc.start()
        try:
            page, (_, peak) = await admin.page(path), tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert len(set(re.findall(r"file\d+", page))) == count
        assert peak < size * count / 2, path


def test_both_languages_have_the_same_words():
    def shape(language):
        return {key: sorted(re.findall(r"{\w+}", text)) for key, text in words(language).words.items()}

    assert shape("en") == shape("zh")


async def test_bad_input_is_explained(world, admin):
    for path, status in {
        "/request": 400,
        "/request?id=%00": 400,
        "/session?of=abc234": 404,
        "/history?result=x": 400,
        "/history?since=x": 400,
        "/compare?agent=default&old=1&new=x": 404,
        "/history?period=x": 400,
        "/snapshot?agent=default&number=9": 404,
        "/identity?agent=nobody": 404,
    }.items():
        page = await admin.page(path, status)
        assert "That did not work" in page
        assert not re.search(RAW, page), path
    for action in set(site.ACTIONS) - {"pause", "stop", "resume"}:
        response = await admin.send("POST", f"/do/{action}", {})
        assert response.status in ((403,) if action == "begin_enrolment" else (400, 404)), action
        assert not re.search(RAW, await response.text()), action
    assert (await admin.do("reject", 400))["message"].startswith("Check the request's code:")
    for body in ([], {"id": 1}, {"id": "\ud800"}):
        assert (await admin.send("POST", "/do/approve", body)).status == 400


async def test_a_document_past_its_limit_is_refused_with_the_limit(admin):
    form = {"agent": "default", "document": "soul"}
    said = await admin.do("edit_identity", 400, **form, text="汉" * 200_001)
    assert said["message"] == "Shorten the text to at most 200,000 characters."
    await admin.do("edit_identity", **form, text="汉" * 200_000)


async def test_a_page_that_is_slow_to_draw_holds_up_no_call(world, admin, monkeypatch):
    begun, go_on, real = threading.Event(), threading.Event(), markup.groupby

    def slow(*given):
        begun.set()
        assert go_on.wait(20)
        return real(*given)

    await admin.do("edit_identity", agent="default", document="soul", text="Be brief.")
    monkeypatch.setattr(markup, "groupby", slow)
    page = asyncio.create_task(admin.page("/compare?agent=default"))
    await until(begun.is_set)
    await world.gate.submit("refund")
    go_on.set()
    assert "Be brief." in await page


async def test_several_at_once_and_critical_only_when_confirmed(world, admin):
    one, two, left, late = [await world.gate.submit("refund", {"n": n}) for n in range(4)]
    critical = await world.gate.submit("db.delete")
    await world.gate.cancel(late)
    said = await admin.do("approve", id=" ".join(r.code for r in (one, late, critical, two)))
    assert said["incomplete"]
    assert sorted(said["message"].splitlines()) == sorted(
        [
            "Approved: 2.",
            f"Not done for #{late.code}: The request is already cancelled (agent).",
            f"Not done for #{critical.code}: This is critical. Read its card, and confirm that it may run.",
        ]
    )
    await admin.do("approve", 409, id=critical.code)
    await admin.do("approve", id=critical.code, confirmed=critical.code)
    assert [request.id for request in await world.operator.pending()] == [left.id]
    assert json.loads((await world.events(one))[-1].data)["channel"] == "web"


@pytest.mark.parametrize("lines", [100, 30_000])
async def test_approve_is_offered_only_beside_all_of_the_call(world, admin, lines):
    request = await world.gate.submit("write", {"path": "a", "content": "line\n" * lines + "THE END"})
    listed = (await admin.page("/")).partition("<article")[2].partition("</article>")[0]
    assert not any(part in listed for part in ("do/approve", "do/grant", "do/edit", "checkbox", "THE END"))
    own = await admin.page(f"/request?id={request.code}")
    assert "THE END" in own
    assert "do/approve" in own


async def test_the_card_itself_grants_and_the_grant_is_spelled_out(world, admin):
    call = "WebFetch", {"url": "https://docs.example/a"}
    await world.gate.submit(*call, cwd="/code/shop", session_id="s")
    form = re.search(r'(?s)<form class="one-tap".*?</form>', await admin.page("/"))[0]
    assert "Approve, and allow reading from docs.example · session" in form
    await admin.do("grant", **dict(re.findall(r'name="(\w+)" value="([^"]*)"', form)))
    assert (await world.gate.submit(*call, cwd="/code/shop", session_id="s")).cause == "grant"
    assert re.search(r"reading from <code>docs\.example</code>", await admin.page("/trust"))


async def test_an_edit_is_shown_first_and_keeps_what_is_masked(world, admin):
    arguments = {"to": "a", "token": SECRET, "body": "tab\there", "lines": "x\ny\n"}
    request = await world.gate.submit("send", arguments, accept_edits=True)
    typed = unescape(re.search(r"(?s)<textarea[^>]*>(.*?)</textarea>", await admin.page("/"))[1])
    typed = typed.replace('"a"', '"b"')
    preview = (await admin.do("edit", id=request.code, arguments=typed))["preview"]
    assert (await world.operator.get(request)).status == "pending"
    seen = re.search(r'name="seen" value="(\w+)"', preview)[1]
    assert (await admin.do("edit", id=request.code, arguments='{"to": "c"}', seen=seen))["preview"]
    await admin.do("edit", id=request.code, arguments=typed, seen=seen)
    decision = await world.gate.wait(request)
    assert decision
    assert decision.arguments == arguments | {"to": "b"}


@pytest.mark.parametrize(("form", "answer"), [({"choice": "1"}, "long " * 30), ({"text": "1"}, "1")])
async def test_a_question_is_answered(world, admin, form, answer):
    asking = asyncio.ensure_future(world.gate.question("Which?", ["short", "long " * 30]))
    await admin.do("answer", id=(await world.pending())[0].code, **form)
    assert (await asking).text == answer


async def test_trust(world, admin):
    async def tried(tool, arguments="", **more):
        return (await admin.do("try", agent="default", tool=tool, arguments=arguments, **more))["preview"]

    assert "would ask" in await tried("refund", '{"n": 1}')
    await admin.do("grant", id=(await world.gate.submit("refund")).code, scope="tool", duration="3600")
    assert "a grant covers it" in await tried("refund", '{"n": 1}')
    page = await admin.page("/trust")
    assert re.search(r"(?s)shell\.execute(?:(?!</li>).)*HIGH(?:(?!</li>).)*Asks", page)
    assert re.search(r"(?s)read(?:(?!</li>).)*LOW(?:(?!</li>).)*Runs", page)
    await admin.do("revoke", id=re.search(r'do/revoke.*?value="(\w+)"', page)[1])
    assert await world.operator.grants() == []
    assert "would run unasked" in await tried("read", command="{ ls; pwd; }")
    await admin.do("set_level", agent="default", level="1")
    assert "supervised" in await tried("read")
    for action, shown in [("pause", "Paused"), ("stop", "Stopped"), ("resume", "Running")]:
        await admin.do(action)
        assert f"<h2>{shown}</h2>" in await admin.page("/trust")
    assert len(await world.operator.history()) == 1


async def test_history_pages_through_a_filter(world, admin):
    await asyncio.gather(*(world.gate.submit("read" if n % 3 else "refund", {"n": n}) for n in range(90)))
    first = await admin.page("/history?tool=read&agent=")
    second = await admin.page("/" + unescape(re.search(r'href="([^"]+)">Older', first)[1]))
    assert sorted(map(int, re.findall(r"n: (\d+)", first + second))) == [n for n in range(90) if n % 3]
    assert ">Older" not in second


async def test_a_timeline_tells_its_steps_apart(world, admin):
    page = await admin.page((await furnish(world))["session"])
    looks = "unasked approved failed denied denied expired never_ran approved waiting"
    assert re.findall(r'class="row (\w+)"', page)[:9] == looks.split()


async def test_a_document_keeps_its_line_endings_and_is_restored(world, admin):
    editor = world.operator.identity("default")
    await editor.edit("soul", "一\r\ntwo\r\n")
    form = {"agent": "default", "document": "soul", "base": "1"}
    await admin.do("edit_identity", **form, text="一\nthree\n")
    assert (await editor.read()).soul == "一\r\nthree\r\n"
    await admin.do("edit_identity", 409, **form, text="from an old page")
    assert "-three␍" in re.sub("<.*?>", "", await admin.page("/snapshot?agent=default&number=1"))
    await admin.do("restore_snapshot", agent="default", snapshot="1")
    assert (await editor.read()).soul == "一\r\ntwo\r\n"


async def test_the_stream_tells_of_news_and_ends_with_its_session(world, admin):
    async with admin.http.get(f"{world.url}{admin.folder}/live", headers={"Cookie": admin.cookie}) as stream:
        await stream.content.readuntil(b"\n\n")
        request = await world.gate.submit("refund")
        await asyncio.wait_for(stream.content.readuntil(b"\n\n"), site.POLL_SECONDS / 2)
        [card] = json.loads(await admin.page("/news?arrivals=waiting"))["cards"]
        have = f"{request.code}." + re.search(r'data-stamp="(\w+)"', card)[1]
        assert json.loads(await admin.page(f"/news?arrivals=waiting&have={have}"))["cards"] == []
        assert (await admin.send("POST", "/sign-out")).ok
        await world.gate.cancel(request)
        assert await stream.content.read() == b""


async def test_the_command_prints_a_link_and_opens_it_by_a_private_file(world, visitor, tmp_path):
    opened = tmp_path / "opened"
    browser = shlex.join([sys.executable, "-c", f"import sys; open({str(opened)!r}, 'w').write(sys.argv[1])"])
    link = (await nodgate("web", config=world.config, env={"BROWSER": browser + " %s"})).out.strip()
    base, _, code = link.partition("#")
    assert base == f"{world.url}/sign-in"
    page = Path(url2pathname(urlsplit(opened.read_text()).path))
    assert link in page.read_text()
    assert page.stat().st_mode & 0o077 == 0
    assert (await (await visitor(world)).redeem(code)).ok


async def test_refusals_are_in_chinese_to_the_end(world, admin):
    admin.cookie += "; nodgate_language=zh"
    request = await world.gate.submit("pay", {"n": 1})
    assert (
        "第 1 行第 8 列" in (await admin.do("edit", 400, id=request.code, arguments='{"n": 1;}'))["message"]
    )
    assert (await admin.do("reject", 400))["message"] == "请检查请求编号：未填写、过长或无效。"
    await world.operator.reject(request)
    assert (await admin.do("approve", 409, id=request.code))["message"] == "该请求已拒绝，由 operator 决定。"
    assert (await admin.do("set_level", 400, level="9"))["message"].startswith("级别应为 1 到 5")
    page = await admin.page("/request?id=abc234", 404)
    assert "没有这个 ID 或编号的请求。" in page and "No request" not in page


async def test_what_you_can_answer_comes_before_any_number_of_others(world, admin, visitor, monkeypatch):
    monkeypatch.setattr(listing, "_SIFTED_AT_ONCE", 7)
    lead, third = await world.approver("lead"), await world.approver("third")
    chained = await asyncio.gather(*(world.gate.submit("deploy", {"n": n}) for n in range(55)))
    await asyncio.gather(*(lead.approve(request) for request in chained))
    plain = await world.gate.submit("refund")
    for voter, said in ((lead, "You have voted"), (world.operator, "for others to approve")):
        yours, _, others = (await (await visitor(world, voter)).page("/")).partition('id="others"')
        assert re.findall(r'data-name="(\w+)"', yours) == [plain.code]
        assert others.count(said) == 50
        assert 'action="do/approve" method' not in others
        assert ("do/reject" in others.partition('id="more"')[0]) == (voter is lead)
    await third.delegate("lead")
    assert await lead.call("waiting", list[Request], yours=True, limit=2) == [plain]
    assert (await listing.waiting_for(world.ctx, Actor("approver", "lead")))[0] == plain
    everything = await listing.waiting_for(world.ctx, Actor("approver", "admin"))
    assert [request.id for request in everything] == sorted(r.id for r in (*chained, plain))
    said = await admin.do("reject", id=f"{chained[0].code} {plain.code}")
    assert (said["message"], said["incomplete"]) == ("Rejected: 2.", False)


async def test_news_drops_a_card_that_the_store_does_not_know(admin):
    news = json.loads(await admin.page("/news?arrivals=waiting&have=abc234.0"))
    assert news["successors"] == {"abc234": None}


async def test_built_in_words_follow_the_browsers_language(start, visitor):
    world = await start(CHANNELS + 'presets = ["coding"]')
    one = await visitor(world, world.operator)
    request = await world.gate.submit("Bash", {"command": "cat .env"}, cwd="/shop", lifts="network:a.example")
    assert "may hold secrets" in await one.page("/")
    one.cookie += "; nodgate_language=zh"
    tried = await one.do("try", agent="default", tool="Bash", command="cat .env")
    for page in (await one.page("/"), await one.page(f"/request?id={request.id}"), tried["preview"]):
        assert "可能含有密钥的文件" in page and "读取机密" in page
        assert not re.search("Reaches|Reveals|A yes lets", page)
    assert "沙箱访问主机 a.example" in await one.page("/")
    assert "读取机密" in await one.page("/history")


async def test_rows_rules_and_refusals_are_in_the_panels_words(start, visitor):
    world = await start(POLICY, approvers=TEAM)
    one = await visitor(world, world.operator)
    await world.transports["default"].call("question", Request, {"text": "Ship <it>?", "choices": ["Yes"]})
    await world.operator.pause()
    await one.do("resume", 403)
    page = await one.page("/history")
    assert "<b>Question</b> Ship &lt;it&gt;?</a>" in page
    assert "<b>Loosen the gate</b> End the pause" in page
    tried = await one.do("try", agent="default", tool="deploy", command=" ")
    for page in (tried["preview"], await one.page(f"/request?id={(await world.gate.submit('deploy')).id}")):
        assert "chain <code>deploy</code>" in page and "chains." not in page
    assert "This is for approvers" in await one.page("/authenticator", 403)


async def test_a_timeline_says_whose_note_it_is(world, admin):
    request = await world.gate.submit("refund", session_id="s")
    await world.operator.approve(request, "Go ahead")
    await (await world.gate.wait(request)).report("failed", "It broke")
    text = " ".join(re.sub("<.*?>", " ", await admin.page(f"/session?of={request.id}")).split())
    assert "Approved by operator Go ahead Agent says: It broke" in text


async def test_the_project_the_task_and_live_sessions_are_shown(world, admin):
    await fire(world, "claude", event("claude", "UserPromptSubmit", prompt="Fix <b>rounding"))
    asking = fire(world, "claude", event("claude", "enforce"))
    [request] = await world.pending()
    cards, _, sessions = (await admin.page("/")).partition('id="live-sessions"')
    news = json.loads(await admin.page("/news?arrivals=waiting"))["parts"]
    for part in (cards, sessions, news, await admin.page("/history")):
        assert ">shop<" in part and "Fix &lt;b&gt;rounding" in part
    assert f"waits for #{request.code}" in sessions
    await world.operator.reject(request)
    await asking
