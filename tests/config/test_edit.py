import os
import stat
import tomllib

import pytest

from nodgate.config.edit import CHANNELS, Draft
from nodgate.errors import ConfigError

LAYOUTS = {
    "tables": "[approvers.ann]\ntelegram_id = 1 # phone\n\n# next\n[approvers.bob]\ntelegram_id = 2\n"
    '[security.approval.notification]\nchannels = ["cli"] # here\n',
    "no last line break": "# next\n[approvers.ann]\ntelegram_id = 1\n"
    "[approvers.bob]\ntelegram_id = 2\n[telegram]",
    "scattered": "[approvers.ann]\ntelegram_id = 1\n# next\n[security.approval.tools.a]\nnotify = true\n"
    "[approvers.bob]\ntelegram_id = 2\n[server]\n[security.approval.tools.b]\nnotify = true\n",
    "inline": "# next\napprovers = { ann = { telegram_id = 1 }, bob = { telegram_id = 2 } }\n"
    "telegram = { chat_id = -5 }\nsecurity = { approval = { timeout = 5 } }\n",
    "inline people": "[approvers]\nann = { telegram_id = 1 }\n# next\nbob = { telegram_id = 2 }\n",
    "dotted": "approvers.ann.telegram_id = 1\n# next\napprovers.bob.telegram_id = 2\ntelegram.chat_id = -5\n"
    "security.approval.timeout = 5\n",
    "dotted inside": "[approvers]\nann.telegram_id = 1\nbob.telegram_id = 2\n# next\n[security.approval]\n"
    'notification.language = "zh"\n',
    "quoted and spaced": '  [ approvers . "ann" ]  # next\n  telegram_id = 1\n'
    "[approvers.bob]\ntelegram_id = 2\n",
    "rules last": "[approvers.ann]\ntelegram_id = 1\n[approvers.bob]\ntelegram_id = 2\n# next\n"
    '[[security.approval.rules]]\nname = "x"\npolicy = "always_deny"\n',
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gets_the_changes_and_keeps_the_rest(tmp_path, layout, windows):
    path, text = tmp_path / "config.toml", LAYOUTS[layout]
    path.write_bytes(("\ufeff" + text.replace("\n", "\r\n") if windows else text).encode())
    draft = Draft(path)
    draft.changes = {
        ("approvers", "ann"): None,
        ("approvers", "bob", "telegram_id"): 3,
        ("approvers", "c.d", "telegram_id"): 4,
        ("telegram", "token_file"): 'a "b"\\c',
        ("security", "approval", "presets"): ["common"],
        CHANNELS: ["telegram"],
    }
    draft.save()
    expected = tomllib.loads(text)
    expected["approvers"] = {"bob": {"telegram_id": 3}, "c.d": {"telegram_id": 4}}
    expected.setdefault("telegram", {})["token_file"] = 'a "b"\\c'
    approval = expected.setdefault("security", {}).setdefault("approval", {})
    approval["presets"] = ["common"]
    approval.setdefault("notification", {})["channels"] = ["telegram"]
    saved = path.read_bytes()
    assert tomllib.loads(saved.decode("utf-8-sig")) == expected
    assert b"# next" in saved
    assert saved.count(b"\r\n") == saved.count(b"\n") * windows


def test_a_new_key_is_not_captured_by_an_example_put_to_use_later(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("[security.approval]\n# [security.approval.tools.a]\n# notify = true\n")
    draft = Draft(path)
    draft.changes["security", "approval", "presets"] = ["common"]
    draft.save()
    assert tomllib.loads(path.read_text().replace("# ", ""))["security"]["approval"]["presets"] == ["common"]


def test_the_link_mode_and_owner_stay_and_so_does_an_edit_made_meanwhile(tmp_path):
    real, link = tmp_path / "real.toml", tmp_path / "config.toml"
    real.write_text("")
    real.chmod(0o640)
    owner = os.geteuid() or 4321
    os.chown(real, owner, -1)
    link.symlink_to(real)
    draft = Draft(link)
    draft.changes["approvers", "ann", "telegram_id"] = 1
    draft.settings()
    real.write_text("[server]\nmax_pending = 7\n")
    assert draft.save().server.max_pending == 7
    assert link.is_symlink() and "ann" in real.read_text()
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_uid) == (0o640, owner)

    draft.changes["telegram", "proxy"] = "http://me:password@127.0.0.1:1"
    draft.save()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "text",
    [
        "[approvers.bob]\ntelegram_id = 1\n",
        "approvers = 5\n",
        "[approvers\n",
        '[security.approval.tools.a]\nwhy = """\n[approvers.ann]\n"""\n',
    ],
)
def test_what_cannot_be_done_right_leaves_the_file_alone(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_text(text)
    draft = Draft(path)
    draft.changes["approvers", "ann", "telegram_id"] = 1
    with pytest.raises(ConfigError):
        draft.save({tmp_path / "token": "secret"})
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == text
