import re
import tomllib

import pytest
from pydantic import BaseModel

from nodgate import ConfigError
from nodgate.config import load
from nodgate.config.settings import Settings
from support.processes import ROOT
from support.telegram import TOKEN

CLEAN = """[server]
listen = "127.0.0.1:9000"
state_dir = "state"
[approvers.admin]
telegram_id = 111
[security.approval]
timeout = 300
level = 4
[security.approval.tools."shell.execute"]
policy = "require_approval"
risk_level = "high"
[security.approval.notification]
channels = ["cli"]
language = "zh"
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load.load(tmp_path / "config.toml")

    return read


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("[server]", "\ufeff[server]"),
        ("\n", "\r\n"),
        ('"high"', '"High"'),
        ('"high"', '"Ｈｉｇｈ\u3000"'),
        ("111", '"１１１"'),
        ('"127.0.0.1:9000"', '"127.0.0.1：9000"'),
        ('"high"', '" DANGEROUS "'),
        ('"require_approval"', '"Require-Approval"'),
        ("300", '"5m"'),
        ("300", '"5 Minutes"'),
        ("300", '"4m 60s"'),
        ("300", '"5分钟"'),
        ("300", '"300"'),
        ("300", "300.0"),
        ("111", '"111"'),
        ("111", '" 111 "'),
        ("= 4", '= "Delegated"'),
        ('["cli"]', '"CLI"'),
        ('"zh"', '"zh-CN"'),
        ('"127.0.0.1:9000"', "9000"),
    ],
)
def test_a_file_as_people_type_it_means_what_the_clean_one_means(read, clean, typed):
    assert read(CLEAN.replace(clean, typed)) == read(CLEAN)


def test_the_clean_file_means_what_it_says(read, tmp_path):
    settings = read(CLEAN)
    assert (settings.server.listen, settings.server.state_dir) == (("127.0.0.1", 9000), tmp_path / "state")
    assert (settings.approval.timeout, settings.approver_of("telegram", "111"), settings.approval.level) == (
        300,
        "admin",
        4,
    )


APPROVAL = "[security.approval]\n"
TOOL = "[security.approval.tools.x]\n"
TELEGRAM = '[security.approval.notification]\nchannels = ["telegram"]\n'


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (APPROVAL + "timout = 5", 'security.approval.timout: unknown key; did you mean "timeout"?'),
        ("timeout = 5", "timeout: unknown key; it belongs under [security.approval]"),
        (APPROVAL + 'timeout = "soon"', "timeout: must be a time"),
        (APPROVAL + 'timeout = "5m30"', "timeout: must be a time"),
        (APPROVAL + 'timeout = "1,5h"', "timeout: must be a time"),
        (APPROVAL + "timeout = true", "timeout: must be a time"),
        (APPROVAL + "timeout = nan", "timeout: must be a time"),
        (APPROVAL + "timeout = 0", "timeout: must be a time"),
        (APPROVAL + 'timeout = "8d"', "timeout: must be at most 7 days"),
        (APPROVAL + "timeout = 5m", "times need quotes"),
        (APPROVAL + "level = “assisted”", "curly quote"),
        (APPROVAL + 'enabled = "perhaps"', "enabled: must be true or false"),
        (TOOL + 'risk_level = "hihg"', 'did you mean "high"?'),
        (
            TOOL + 'policy = "auto_approve"\nrisk_level = "high"',
            'tools.x: "auto_approve" contradicts risk_level',
        ),
        (TOOL + 'risk_level = "critical"\non_timeout = "approve"', "never holds"),
        (TOOL + 'chain = "nope"', "there is no such chain"),
        ("[security.approval.tools.file.read]\npolicy = 'auto_approve'", 'needs quotes: tools."file.read"'),
        (
            '[security.approval.tools."*.delete"]\npolicy = "always_deny"',
            "move it to security.approval.patterns",
        ),
        ('[security.approval.chains.c]\nrequired_approvals = 2\napprovers = ["a", "a"]', "approvers names 1"),
        ("[security.approval.chains.c]\nrequired_approvals = 2", "chains.c.approvers: is missing"),
        (
            "[approvers.a]\ntelegram_id = 1\n[approvers.b]\ntelegram_id = '1'",
            "b.telegram_id: a has the same ID",
        ),
        ('[approvers.a]\ntelegram_id = "@someone"', "must be the numeric ID"),
        ("[approvers.a]\ntelegram_id = true", "must be a whole number"),
        ("[approvers.operator]", "rename it"),
        ("approvers = [111]", "approvers: must be a table"),
        (TELEGRAM, '"telegram" has no approvers'),
        (TELEGRAM + "[approvers.a]\ntelegram_id = 1", "set NODGATE_TELEGRAM_TOKEN"),
        (f'[telegram]\ntoken = "{TOKEN}"', "does not belong in this file"),
        (f"[telegram]\ntoken = {TOKEN}", "not valid TOML"),
        ('[telegram]\nproxy = "ftp://127.0.0.1:1080"', "proxy: must be a URL"),
        ('[server]\nstate_dir = "C:\\Users\\me"', "single quotes"),
        ('[server]\nlisten = "everywhere"', 'must be "host:port"'),
        ('[security.approval.notification.template]\nbody = "{tool}"', 'did you mean "tool_name"?'),
        ('[security.approval.notification.template]\nbody = "{reason.__class__}"', "not a plain placeholder"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_names_its_key_and_cause(read, text, told):
    with pytest.raises(ConfigError) as refusal:
        read(text)
    assert told in str(refusal.value) and TOKEN not in str(refusal.value)


def test_all_faults_are_told_at_once_and_none_is_invented(read):
    faulty = (
        CLEAN.replace("300", '"x"')
        .replace("state_dir", "statedir")
        .replace('"require_approval"', '"auto_approve"\nnotfy = true')
    )
    with pytest.raises(ConfigError) as refusal:
        read(faulty + "[approvers.twin]\ntelegram_id = 111")
    assert sorted(fault.partition(":")[0] for fault in refusal.value.faults) == [
        "approvers.twin.telegram_id",
        "security.approval.timeout",
        'security.approval.tools."shell.execute"',
        'security.approval.tools."shell.execute".notfy',
        "server.statedir",
    ]


@pytest.mark.parametrize("saved", [TOKEN, f"\ufeff{TOKEN}\r\n", f'  "{TOKEN}"\n\n'])
def test_the_token_file_as_people_save_it(read, tmp_path, saved):
    (tmp_path / "token").write_bytes(saved.encode())
    assert read('[telegram]\ntoken_file = "token"').telegram.tokens()["token_file"] == TOKEN


def test_an_unpaired_chain_member_is_only_a_warning(read):
    [warning, *_] = load.warnings(read('[security.approval.chains.c]\napprovers = ["lead"]'))
    assert "nodgate approver add lead" in warning


def test_the_reference_config_allows_nothing():
    settings = load.load(ROOT / "config.toml")
    assert settings.model_dump() == Settings().model_dump()
    for tool in ("file.read", "shell.execute", "Read", "memory_save"):
        assert settings.policy().judge(tool, {"command": "ls"}, agent="a", cwd=None).action == "ask"


def test_every_commented_line_of_the_reference_works_and_no_setting_is_left_out(tmp_path):
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", (ROOT / "config.toml").read_text("utf-8"))
    settings = load.parse(tomllib.loads(text), tmp_path / "config.toml")
    assert settings.policy().judge("refund", {"amount": 5}, agent="a", cwd=None).action == "allow"

    def unset(table):
        yield from type(table).model_fields.keys() - table.model_fields_set
        yield from (name for _, value in table if isinstance(value, BaseModel) for name in unset(value))

    assert not list(unset(settings))


def test_a_faulty_proxy_is_not_quoted(read):
    with pytest.raises(ConfigError, match=r"telegram\.proxy: .*%2F") as refusal:
        read('[telegram]\nproxy = "http://me:hunter2/x@127.0.0.1:8080"')
    assert "hunter2" not in str(refusal.value)
