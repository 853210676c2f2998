import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodgate.cards import change
from nodgate.cards.change import Boxes
from nodgate.core.request import Detail
from nodgate.errors import NodgateError


def call(**arguments):
    usual = {"id": "1", "agent_id": "1", "agent": "a", "tool": "Bash", "digest": "0", "risk_level": "high"}
    return Detail(**usual, created_at=0, deadline_at=1, status="pending", arguments=arguments)


def read(typed, **arguments):
    return change.read(call(**arguments), typed)


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("git commit —amend -m “fix”", 'git commit --amend -m "fix"'),
        ("git checkout — a.py; ls –l –color", "git checkout -- a.py; ls -l --color"),
        ("grep ‘a b’ —include=‘*.py’", "grep 'a b' --include='*.py'"),
        ("git commit -m “don’t — ever —stop”", 'git commit -m "don’t — ever —stop"'),
        ("git commit -m ‘don’t stop’ —quiet", "git commit -m 'don’t stop' --quiet"),
        ("git commit -m “say “hi” twice”", 'git commit -m "say “hi” twice"'),
        ('git commit -m "say “hi” —now" —quiet', 'git commit -m "say “hi” —now" --quiet'),
        ('git commit -m "fix it”', 'git commit -m "fix it"'),
        ("git diff main…dev; ls –la; echo “so…”", 'git diff main...dev; ls -la; echo "so…"'),
        ("git commit -m „fix“", 'git commit -m "fix"'),
        ("psql -c “select ‘a’, ‘b’”", "psql -c \"select 'a', 'b'\""),
        ("ssh box “ls —all”", 'ssh box "ls --all"'),
        ("cat 2020–2021.txt Sam’s.txt", "cat 2020–2021.txt Sam’s.txt"),
        ("rm —force —draft “notes”.txt", "rm --force —draft “notes”.txt"),
        ("cat <<E\n“quoted” —so\nE\nls —all", "cat <<E\n“quoted” —so\nE\nls --all"),
        ("{“command”: “git commit —amend”}", "git commit --amend"),
    ],
)
def test_a_phones_dashes_and_quotes_are_mended_where_they_are_syntax(typed, command):
    changed = read(typed, command="rm —draft “notes”.txt")
    assert changed.arguments == {"command": command}
    assert f"+│ {command.splitlines()[-1]}" in changed.diff.text


@pytest.mark.parametrize(
    ("typed", "note"),
    [
        ("｛“note”：“你好，世界：再见”｝", "你好，世界：再见"),
        ("{“note”: “say “hi” now”}", "say “hi” now"),
        ('{"note": "say “hi”, —now"}', "say “hi”, —now"),
        ('{"note": “a”}', "a"),
    ],
)
def test_json_is_mended_around_its_strings(typed, note):
    assert read(typed, note="x").arguments == {"note": note}


@pytest.mark.parametrize("secret", ["'k9;X&q2!'", "'it'\\''s;9|Xq'", '"a\\"b\\$c“9—X"', "k9\\;Xq2"])
def test_a_secret_goes_back_as_it_was_written(secret):
    quote = secret[0] if secret[0] in "'\"" else ""
    curly = {"'": "‘’", '"': "“”", "": ("", "")}[quote]
    typed = f"PASSWORD={curly[0]}⟦secret 1⟧{curly[1]} deploy —one"
    changed = read(typed, command=f"PASSWORD={secret} deploy")
    assert changed.arguments == {"command": f"PASSWORD={secret} deploy --one"}
    assert "Xq" not in changed.diff.text


@pytest.mark.parametrize("typed", ["PASSWORD=⟦secret 1⟧ deploy", 'PASSWORD="⟦secret 1⟧" deploy'])
def test_a_secret_keeps_its_value_in_other_quotes(typed):
    changed = read(typed + " --one", command="PASSWORD='k9;$X&q2' deploy")
    assert changed.arguments["command"].replace('""', "") == "PASSWORD='k9;$X&q2' deploy --one"
    assert "q2" not in changed.diff.text


@pytest.mark.parametrize("typed", ['{"command": "ls",}', "{'command': 'ls'}", "{ command: ls }"])
def test_broken_json_is_never_taken_for_a_command(typed):
    assert read(typed, command="rm") is None


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (Boxes("git push", '{"remote": "a"}'), {"command": "git push", "remote": "a"}),
        (Boxes("git push", " "), {"command": "git push"}),
        (Boxes("git push", '{"force": null}'), {"command": "git push", "force": None}),
        (
            Boxes("git push", '{"force": 1, "remote": "a"}'),
            {"command": "git push", "force": 1, "remote": "a"},
        ),
        (Boxes(" { ls; }\t—x “y”\n", "{}"), {"command": " { ls; }\t—x “y”\n"}),
    ],
)
def test_what_is_in_the_boxes_is_all_that_runs(typed, expected):
    changed = change.read_boxes(call(command="git push", force=True, remote="a"), typed)
    assert json.dumps(changed.arguments) == json.dumps(expected)
    assert "-│ force: true" in changed.diff.text


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        (Boxes("ls", '{"force": true,}'), "invalid_json.box"),
        (Boxes("ls", "rm -r a"), "invalid_json.box"),
        (Boxes("ls", "[]"), "invalid_json.object"),
        (Boxes("ls", '{"a": 1, "a": 2}'), "invalid_json.object"),
        (Boxes(" ", "{}"), "invalid_request.no_command"),
        (Boxes("ls", '{"command": "rm"}'), "invalid_request.two_commands"),
        (Boxes("ls ⟦secret 3⟧", "{}"), "invalid_request.unknown_mask"),
        (Boxes("ls ⟦U+D800⟧", "{}"), "invalid_request.surrogate"),
        (Boxes("ls", '{"force":true}'), "invalid_request.no_change"),
    ],
)
def test_or_there_is_an_error(typed, key):
    with pytest.raises(NodgateError) as refusal:
        change.read_boxes(call(command="ls", force=True), typed)
    assert refusal.value.key == key


def test_one_box_holds_a_lone_command_or_else_json():
    alone, with_more = call(command="{ ls; }"), call(command="ls", force=True)
    assert change.editable(alone) == "{ ls; }"
    assert change.read_box(alone, "{ pwd; }").arguments == {"command": "{ pwd; }"}
    assert change.read_box(with_more, '{"command": "ls"}').arguments == {"command": "ls"}
    with pytest.raises(NodgateError, match="not valid JSON"):
        change.read_box(with_more, change.editable(with_more).replace('  "force": true\n', ""))


def test_a_password_that_is_a_number_comes_back_as_one():
    request = call(db={"password": 20310412, "host": "old"})
    assert "20310412" not in (box := change.editable(request))
    for reader in (change.read, change.read_box):
        assert reader(request, box.replace("old", "new")).arguments == {
            "db": {"password": 20310412, "host": "new"}
        }


PIECES = [
    "\t",
    " ",
    "\n",
    "\r",
    "\0",
    "\x7f",
    "a",
    "'",
    '"',
    "\\",
    "“",
    "\u200b",
    "\u202e",
    "👩‍💻",
    "␣",
    "⇥",
    "␊",
]
PIECES += ["⟦secret 1⟧", "⟦U+0041⟧", " ghp_" + "a1B2" * 9 + " ", " PASSWORD='k9;X q2' "]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=6).map("".join)
VALUES = st.recursive(
    TEXTS | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(["command", "password"]) | TEXTS, TEXTS | VALUES, max_size=3))
def test_what_is_left_alone_in_the_boxes_comes_back_exactly(arguments):
    request = call(**arguments, to_be_changed="before")
    command, rest = change.boxes(request)
    assert "a1B2a1B2" not in f"{command}{rest}"
    changed = change.read_boxes(request, Boxes(command, rest.replace("before", "after")))
    assert changed.arguments == arguments | {"to_be_changed": "after"}
