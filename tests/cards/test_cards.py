import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodgate import ConfigError
from nodgate.cards import escape, plain
from nodgate.cards.catalogue import Catalogue, placeholders
from nodgate.cards.renderer import Renderer
from nodgate.chat import layout
from nodgate.config import load
from nodgate.core.request import Detail
from nodgate.core.request_fields import Quorum, Vote
from support import read_back, telegram_cards

LINKS = "/approve_k7m2qx @someone https://evil.com <b>bold</b>"


def request(**fields):
    usual = {"id": "1", "agent_id": "1", "agent": "builder", "tool": "shell.execute", "digest": "0" * 64}
    usual |= {
        "risk_level": "high",
        "created_at": 0,
        "deadline_at": 300_000,
        "status": "pending",
        "code": "k7m2qx",
    }
    return Detail(**usual | {"arguments": {"command": "rm -rf /tmp/build-cache/*"}} | fields)


def renderer(folder=None, **notification):
    parsed = load.parse(
        {"security": {"approval": {"notification": notification}}}, folder and folder / "c.toml"
    )
    return Renderer(parsed.notification)


def drawn(detail, using=None, view=""):
    using = using or renderer()
    return telegram_cards.drawn(using.t, using.card(detail, 0), view)


def test_a_card():
    card = drawn(request(reason="Freeing disk space", session_id="s1", cwd="~/shop", entry="cleanup"))
    assert card.text == (
        "🔴 shop · shell.execute rm -rf /tmp/build-cache/*\n"
        "HIGH · #k7m2qx\n"
        "rm -rf /tmp/build-cache/*\n"
        "in folder: ~/shop\n"
        "Agent says: Freeing disk space\n"
        "builder · s1 · 5 min left\n"
        "/approve k7m2qx   /reject k7m2qx reason"
    )
    assert [(entity.type, entity.language) for entity in card.entities[:3]] == [
        ("code", None),
        ("code", None),
        ("pre", "bash"),
    ]


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ('tools."shell.execute"', "rule shell.execute"),
        ('rules."look around"', "rule look around"),
        ('chains."deploy"', "chain deploy"),
        ("coding.force-push", "rule coding.force-push"),
        ("built-in", "built-in rule"),
    ],
)
def test_the_entry_that_decided_is_told_in_words(entry, told):
    assert f"\n{told}\n" in drawn(request(entry=entry), view="more").text


def test_in_plain_text_no_argument_passes_for_the_working_directory():
    card = renderer().card(request(arguments={"path": "a", "in folder": "b\nc"}, cwd="/d"), 0)
    assert list(plain.block_lines(card.blocks)) == [
        *("┌ path", "│ a"),
        *("┌ text in folder", "│ b", "│ c"),
        *("┌ in folder", "│ /d"),
    ]


def test_a_long_mask_does_not_make_a_cut_line_pass_for_whole():
    command = f"TOKEN={'a1' * 2500}; rm -rf /srv"
    line = renderer().line(request(arguments={"command": command}))
    assert (plain.words(line.text), line.whole) == ("🔴 k7m2qx shell.execute $ TOKEN=⟦secret 1⟧…", False)
    assert escape.line(command) == "TOKEN=⟦secret⟧…"


def test_a_value_is_masked_by_the_name_beside_it():
    card = drawn(request(arguments={"name": "DB_PASSWORD", "value": "hunter2"}))
    assert card.spans("pre") == ['name: "DB_PASSWORD"\nvalue: "⟦secret 1⟧"']


def test_an_edit_shows_as_our_own_diff():
    edit = {"file_path": "app.py", "old_string": "a\n\tb\nc", "new_string": "a\n\tB \nc", "diff": "+harmless"}
    assert drawn(request(arguments=edit)).spans("pre") == [" a\n-⇥b\n+⇥B␣\n c", 'diff: "+harmless"']
    edits = {"path": "a", "edits": [{"oldText": "x", "newText": "y"}, {"oldText": "", "newText": "z"}]}
    assert drawn(request(arguments=edits)).spans("pre") == ["-x\n+y", "+z"]


def test_a_change_of_secret_shows_in_a_diff_and_a_mask_cannot_be_forged():
    edit = {
        "old_string": "TOKEN=first1\nTOKEN=same22",
        "new_string": "TOKEN=⟦secret 1⟧\nTOKEN=same22\nTOKEN=other3",
    }
    [diff] = drawn(request(arguments=edit)).spans("pre")
    assert diff == "-TOKEN=⟦secret 1⟧\n+TOKEN=⟦U+27E6⟧secret 1⟧\n TOKEN=⟦secret 2⟧\n+TOKEN=⟦secret 3⟧"


def test_every_character_is_visible_or_escaped_and_can_be_undone():
    everything = "a".join(map(chr, (*range(0xD800), *range(0xE000, 0x11000), *range(0xE0000, 0xE0200))))
    shown = escape.Masker().show(everything)
    assert shown.replace("\n", "").isprintable() and not set(shown) & set(
        "\u3164\u2800\ufe0f\u034f\U000e0100"
    )
    assert read_back.unescape(shown) == everything
    assert escape.Masker().show("删除 café 🙂") == "删除 café 🙂"


SIZES = st.sampled_from([1, 3, 40, 1000]).map(lambda times: (LINKS + "\u200b\n") * times)


@settings(max_examples=40)
@given(
    SIZES,
    SIZES,
    st.integers(1, 30),
    st.sampled_from(["", "more", "confirm:1"]),
    st.sampled_from(["en", "zh"]),
    st.sampled_from(["pending", "denied"]),
)
def test_any_card_fits_and_makes_no_link(words, argument, count, view, language, status):
    people = tuple(f"approver{n}" for n in range(count))
    detail = request(
        **dict.fromkeys(("reason", "context_summary", "why", "entry", "note", "outcome_note"), words),
        **dict.fromkeys(("tool", "agent", "session_id", "on_behalf_of"), words[:256]),
        arguments={f"{LINKS}{n}": argument for n in range(count)},
        context={words: words},
        status=status,
        cause="person",
        subject="s",
        grant_scopes=("call", "prefix", "tool"),
        grant_prefix=(words,),
        quorums=(Quorum(words, people, chain=True),) * 3,
        votes=(Vote("approver0", True, 0, ("approver0",) * 3),),
        rejected_before=1,
        confidence=0.9,
    )
    card = drawn(detail, renderer(language=language), view)
    assert set(card.spans("url", "mention", "bot_command")) <= {"/grants"}
    assert ("/approve k7m2qx" in card.spans("code")) == (status == "pending")


def test_the_short_way_to_reword():
    using = renderer(
        template={
            "title": "Approval <needed>",
            "body": "{tool_name} ({risk_level}) for {session_id}: {reason}. {expires_in}.",
        }
    )
    card = drawn(request(reason=LINKS), using)
    assert card.text.split("\n")[2:5] == [
        "Approval <needed>",
        "rm -rf /tmp/build-cache/*",
        f"shell.execute (HIGH) for —: {LINKS}. 5 min.",
    ]
    assert LINKS in card.spans("code")


def write(folder, name, text):
    (folder / "own" / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / "own" / name).write_bytes(text.encode())


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{{ reason[1:] | upper }}",
        "{{ reason | safe }}",
        "{{ reason | truncate(20) }} " * 200,
        "x" * 9000,
        "{{ 1 / (2 if reason | length < 20 else 0) }}",
    ],
)
def test_no_template_drops_what_matters_or_lets_an_agent_format(tmp_path, body):
    write(tmp_path, "cards/body.j2", body)
    card = drawn(request(reason=LINKS), renderer(tmp_path, template_dir="own"))
    assert card.text.startswith(
        "🔴 shell.execute rm -rf /tmp/build-cache/*\nHIGH · #k7m2qx\nrm -rf /tmp/build-cache/*\n"
    )
    assert "/approve k7m2qx" in card.spans("code")
    assert not card.spans("url", "mention", "bot_command", "bold")


def test_templates_and_words_as_people_save_them(tmp_path):
    write(tmp_path, "cards/title.j2", "\ufeff{% if pending %}\r\nFor {{ agent }}\r\n{% endif %}\r\n")
    write(tmp_path, "locales/en.toml", '\ufeff[risk]\r\nhigh = "DANGER"\r\n')
    assert drawn(request(), renderer(tmp_path, template_dir="own")).text.startswith(
        "🔴 shell.execute rm -rf /tmp/build-cache/*\nDANGER · #k7m2qx\nFor builder\nrm"
    )


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("cards/body.j2", "\n{% if %}", "line 2"),
        ("cards/body.j2", "{{ resaon }}", "'resaon' is undefined"),
        ("cards/bdoy.j2", "x", "title.j2, body.j2, details.j2"),
        ("body.j2", "x", "cards"),
        ("locales/en.toml", '[risk]\nhigh = ""', "risk.high: must be text"),
        ("locales/en.toml", '[card]\nsays = "{txt}"', "only the placeholders"),
        ("locales/en.toml", '[card]\nsayz = "x"', "card.sayz: unknown key"),
    ],
)
def test_a_faulty_template_stops_the_start(tmp_path, name, text, told):
    write(tmp_path, name, text)
    with pytest.raises(ConfigError, match=told):
        renderer(tmp_path, template_dir="own")


@pytest.mark.parametrize("folder", ["locales", "demo"])
def test_both_languages_have_the_same_lines(folder):
    english, chinese = (
        {key: placeholders(text) for key, text in Catalogue(language, folder=folder).words.items()}
        for language in ("en", "zh")
    )
    assert english == chinese


@pytest.mark.parametrize(
    ("seconds", "english", "chinese"),
    [
        (0, "0 s", "0 秒"),
        (90, "1 min 30 s", "1 分钟 30 秒"),
        (299.4, "5 min", "5 分钟"),
        (5400, "1 h 30 min", "1 小时 30 分钟"),
        (604799, "7 d", "7 天"),
    ],
)
def test_durations(seconds, english, chinese):
    assert [Catalogue(language).duration(seconds * 1000) for language in ("en", "zh")] == [english, chinese]


@pytest.mark.parametrize(("has_rollback", "front"), [(True, (1, 0)), (False, (0, 1)), (None, (0, 0))])
def test_a_caller_that_tells_of_its_rollback_is_quoted_on_the_front(has_rollback, front):
    def told(view):
        text = drawn(request(has_rollback=has_rollback), view=view).text
        return text.count("will roll it back"), text.count("nothing rolls it back")

    assert told("") == front
    assert told(layout.MORE) == ((1, 0) if has_rollback else (0, 1))
