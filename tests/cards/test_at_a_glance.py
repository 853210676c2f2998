"""What a lock screen and a first look tell."""

import pytest

from nodgate.cards import escape
from nodgate.cards.renderer import Renderer
from nodgate.config.settings import Notification
from nodgate.core.request import Detail
from support import read_back, telegram_cards

RENDERER = Renderer(Notification())
ORIGIN = {"host": "Claude Code", "project": "shop", "branch": "checkout-fix", "task": "Fix the rounding"}
USUAL = {"id": "1", "agent_id": "1", "agent": "default", "digest": "0" * 64, "risk_level": "medium"}
USUAL |= {"created_at": 0, "deadline_at": 3480_000, "status": "pending", "code": "k7m2qx"}


def drawn(tool, arguments, view="", **fields):
    detail = Detail(**USUAL, tool=tool, arguments=arguments, **fields)
    return telegram_cards.drawn(RENDERER.t, RENDERER.card(detail, 0), view)


def test_a_coding_agents_card_says_each_thing_once_and_no_default():
    card = drawn(
        "Bash",
        {"command": "git push origin checkout-fix"},
        origin=ORIGIN | {"subagent": "reviewer"},
        session_id="0b6f3c1e-7a52-4d0c-9d7e-2f1a8b9c0d3e",
        entry="default_policy",
        does="Pushes to a remote",
        reason="Publishing the fix",
        cwd="/code/shop",
    )
    assert card.text.split("\n") == [
        "🟡 shop · git push origin checkout-fix",
        "Pushes to a remote · MEDIUM · #k7m2qx",
        "in folder: /code/shop",
        "Task: Fix the rounding",
        "Agent says: Publishing the fix",
        "Claude Code · subagent reviewer · branch checkout-fix · 58 min left",
        "/approve k7m2qx   /reject k7m2qx reason",
    ]


@pytest.mark.parametrize("command", ["ls " + "x" * 80, "ls\nrm -rf ~"])
def test_a_command_that_the_headline_cannot_show_as_it_is_stands_below(command):
    assert drawn("Bash", {"command": command}).spans("pre") == [command]


@pytest.mark.parametrize(
    ("tool", "arguments", "fields", "first_line"),
    [
        (
            "Edit",
            {"file_path": "/code/api/a.py", "old_string": "a", "new_string": "b"},
            {"cwd": "/code/api"},
            "🟡 api · Edit a.py",
        ),
        ("PowerShell", {"command": "dir"}, {"cwd": "C:\\code\\shop\\"}, "🟡 shop · PowerShell dir"),
        (
            "mail",
            {"body": "Hi\nthere", "subject": "Hi", "to": "a@b.example"},
            {},
            '🟡 mail to: "a@b.example" subject: "Hi"',
        ),
        (
            "question",
            {"text": "Start on this plan?\n1. Ship"},
            {"kind": "question", "origin": ORIGIN},
            "❓ shop · Start on this plan?",
        ),
        (
            "next_instruction",
            {"text": "Done.\n\nPostgres or SQLite?\nLet me know."},
            {"kind": "question", "origin": ORIGIN},
            "❓ shop · Postgres or SQLite?",
        ),
    ],
)
def test_the_first_line_tells_the_project_and_the_call(tool, arguments, fields, first_line):
    assert drawn(tool, arguments, **fields).text.partition("\n")[0] == first_line


def test_long_choices_that_the_question_describes_are_not_listed_again():
    long = "Core files only, without the logs and the backups"
    asked = {"text": f"Commit what?\n1. All: everything\n2. {long}: less", "choices": ["All", long]}
    assert drawn("question", asked, kind="question").text.count(long) == 1


def test_the_hosts_bookkeeping_comes_last():
    card = drawn("post", {"timeout": 5, "message": "Hello", "amount": 3, "channel": "#ops"})
    assert card.spans("pre") == ['channel: "#ops"\namount: 3\nmessage: "Hello"\ntimeout: 5']


@pytest.mark.parametrize(
    "text",
    [
        "I ❤️ it",
        "👩‍💻 👨‍👩‍👧 🏳️‍🌈 🧑🏽‍🚀",
        "1️⃣",
        "\u3000\u3000第一段。\n\u3000\u3000Second",
        "你好\u3000世界",
        "می\u200cخواهم",
        "क्\u200dष",
    ],
)
def test_ordinary_invisible_characters_appear_as_they_are(text):
    assert escape.Masker().show(text) == escape.visible(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "rm\ufe0f",
        "❤\ufe0f\ufe0f",
        "a\u200db",
        "❤\u200dx",
        "echo 中\u3000#; rm -rf ~",
        "rm a\u3000b",
        "中\u3000",
        "😀\U000e0041",
    ],
)
def test_any_other_keeps_its_escape(text):
    shown = escape.Masker().show(text)
    assert "⟦U+" in shown and read_back.unescape(shown) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("curl https://g\u0456thub.com/x", "curl https://g⟦U+0456⟧thub.com/x"),
        ("pip install re\u051buests", "pip install re⟦U+051B⟧uests"),
        ("to: b\u03bfss@example.com", "to: b⟦U+03BF⟧ss@example.com"),
        ("https://\u0441\u043e.uk", "https://⟦U+0441⟧⟦U+043E⟧.uk"),
        *((text, text) for text in ("сор у порога", "отчёт_v2.txt", 'print("\\nа потом")', "5 μs", "APIшка")),
    ],
)
def test_a_letter_that_passes_for_latin_is_escaped_where_it_could_deceive(text, shown):
    assert escape.Masker().show(text) == escape.visible(text) == shown
