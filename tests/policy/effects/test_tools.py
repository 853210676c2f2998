import pytest

from nodgate.config.settings import Settings
from nodgate.policy.effects import EXACT, Effects

TABLE = Effects()


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("WebFetch", {"url": "https://a.example/x", "prompt": "delete"}, ("fetch", ("a.example",))),
        ("web_fetch", {"prompt": "Sum up https://a.example/x"}, ("fetch", ("a.example",))),
        ("web_fetch", {"url": "https://a.example", "prompt": "http://b.example"},
         ("fetch", ("a.example", "b.example"))),
        ("WebFetch", {"url": "https://a.example\\@b.example"}, ("unknown", EXACT)),
        ("WebFetch", {}, ("unknown", EXACT)),
        ("WebSearch", {"query": "drop table x"}, ("fetch", ("WebSearch",))),
        ("run_sql", {"sql": "DROP TABLE customers"}, ("destroy", EXACT)),
        ("mcp__postgres__query", {"query": "delete from t"}, ("destroy", EXACT)),
        ("run_sql", {"sql": "select 1"}, ("fetch", ("run_sql",))),
        ("supabase.execute_sql", {"query": "select 1", "project_id": "a"},
         ("fetch", ("supabase.execute_sql", "project_id=a"))),
        ("run_sql", {"sql": "select 1", "then": "wipe"}, ("unknown", EXACT)),
        ("export_sql", {"sql": "select 1"}, ("unknown", EXACT)),
        ("run_sql", {"sql": "alter table t drop constraint c"}, ("unknown", EXACT)),
        ("run_sql", {"sql": "alter table t drop constraint c, drop column d"}, ("destroy", EXACT)),
        ("run_sql", {"sql": "select " + "(" * 5000}, ("unknown", EXACT)),
        ("run_sql", {"sql": "select 1;" * 5000 + "drop table t"}, ("destroy", EXACT)),
        ("run_sql", {"sql": "select 1 from a" + " straight_join a" * 60}, ("unknown", EXACT)),
        ("run_sql", {"sql": "select " + "struct(/*)*/" * 60}, ("unknown", EXACT)),
        ("request", {"method": "delete", "url": "https://a.example"}, ("destroy", EXACT)),
        ("mcp__github__delete_file", {}, ("destroy", EXACT)),
        ("mcp__github__merge_pull_request", {}, ("publish", EXACT)),
        ("manage_bucket", {"action": "purge"}, ("destroy", EXACT)),
        ("list_delete_markers", {}, None),
        ("replace_in_file", {}, None),
        ("search_docs", {"query": "drop table x"}, None),
        ("send_message", {"text": "delete from t"}, None),
    ],
)  # fmt: skip
def test_tool(tool, arguments, expected):
    found = TABLE.of_tool(tool, arguments)
    assert (found and found[:2]) == expected


@pytest.mark.parametrize(
    "tool",
    [
        "Bash",
        "python3_repl",
        "mcp__ide__executeCode",
        "psql",
        "node",
        "run_sql",
        "zsh",
        "deno",
        "vim",
        "doas",
    ],
)
def test_a_tool_that_runs_code(tool):
    assert TABLE.runs_code(tool, [])


def test_other_tools_run_code_only_by_their_arguments():
    assert not TABLE.runs_code("create_task", ["title"])
    assert TABLE.runs_code("create_task", ["Script"])


def test_a_remembered_verdict_hides_no_sign_in_the_arguments():
    policy = Settings().policy()

    def judged(**arguments):
        verdict = policy.judge("records", arguments, agent="a", cwd=None)
        return verdict.effect, verdict.parts[0].reach is not None

    assert judged(n=1) == judged(n=2) == ("unknown", True)
    assert judged(action="delete") == ("destroy", False)
    assert judged(n=3) == ("unknown", True)
