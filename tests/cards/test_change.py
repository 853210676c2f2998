import pytest

from nodgate.cards import change
from nodgate.core.request import Detail


def read(typed, **arguments):
    usual = {"id": "1", "agent_id": "1", "agent": "a", "tool": "Bash", "digest": "0", "risk_level": "high"}
    return change.read(
        Detail(**usual, created_at=0, deadline_at=1, status="pending", arguments=arguments), typed
    )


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
