import ast
import pickle
from fnmatch import fnmatch
from pathlib import Path

import pytest

import nodgate
from nodgate.cards.catalogue import placeholders, shipped, translated
from nodgate.cards.text import plain
from nodgate.errors import HTTP_STATUS, NodgateError, refused

SOURCE = Path(nodgate.__file__).parent
CHINESE = shipped("zh", "refusals").words
BEHIND_CHAT_AND_PANEL = ("service/*", "core/*", "protocol/*", "text/*", "cards/*", "chat/*", "web/*")
# Only agents, the command line or the log meet these errors, and they are English there.
ENGLISH_ONLY = {
    "chat/setup.py": ("Setup",),  # Worded by its dialog.
    "core/lifecycle.py": ("consume", "report"),
    "text/jsonvalue.py": ("plain", "_key", "_from_foreign"),
    "service/accounts/agents.py": ("_check_name", "require_free", "remove"),
    "service/accounts/instances.py": ("_load", "_earlier", "provision"),
    "service/accounts/pairing.py": ("read",),
    "service/admin/backup.py": ("write",),
    "service/audit/retention.py": ("prune",),
    "service/cluster/nodes.py": ("health",),
    "service/identity/documents.py": ("_whose", "propose"),
    "service/requests/execution.py": ("_own",),
    "service/requests/keys.py": ("joined",),
    "service/requests/submission.py": ("judge", "notify"),
}


def calls(name):
    for path in SOURCE.rglob("*.py"):
        if f"{name}(" in (text := path.read_text("utf-8")):
            for owner in ast.parse(text).body:
                for node in ast.walk(owner):
                    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == name:
                        yield path.relative_to(SOURCE).as_posix(), getattr(owner, "name", None), node


def test_each_key_has_one_english_text_and_a_chinese_one_with_the_same_placeholders():
    keys = []
    for _, _, call in calls("refused"):
        key, english = map(ast.literal_eval, call.args)
        keys.append(key)
        assert key.partition(".")[0] in HTTP_STATUS
        assert placeholders(CHINESE[key]) == placeholders(english), key
        assert {name for name, _, _ in placeholders(english)} == {field.arg for field in call.keywords}, key
    assert sorted(keys) == sorted(key for key in CHINESE if not key.startswith(("word.", "other.")))


def test_each_error_that_a_person_can_meet_has_a_key():
    assert not [
        (file, function)
        for file, function, _ in calls("NodgateError")
        if any(fnmatch(file, pattern) for pattern in BEHIND_CHAT_AND_PANEL)
        and function not in ENGLISH_ONLY.get(file, ())
        and file != "service/admin/stores.py"
    ]


@pytest.mark.parametrize(
    ("key", "fields", "expected"),
    [
        ("forbidden.role", {"roles": ("approver", "operator"), "role": "agent"}, "审批人 或 管理员的令牌"),
        ("already_terminal.cause", {"status": "expired", "cause": "timeout"}, "该请求已过期"),
        ("not_eligible.unlisted", {"people": "{x}, agent"}, "该请求：{x}, agent。"),
    ],
)
def test_our_words_in_a_field_are_translated_and_other_text_is_kept(key, fields, expected):
    error = pickle.loads(pickle.dumps(refused(key, "English", **fields)))
    assert expected in plain(translated(error, "zh"))
    assert translated(error, "en") is None


def test_an_outage_keeps_its_cause():
    assert plain(translated(NodgateError("unavailable", "Disk full."), "zh")).endswith("再试。Disk full.")
