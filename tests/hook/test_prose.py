"""The task and the last words, as a chat may see them."""

import pytest

from nodgate.api.hooks import prose

SECRET = "ghp_" + "aB3dE5fG7h" * 4


@pytest.mark.parametrize(
    "prompt",
    [
        "  Fix the\nlogin",
        "<ide_opened_file>a.py</ide_opened_file>\n<ide_selection>x = 1\n</ide_selection> Fix the login",
        "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nFix the login",
    ],
)
def test_the_task_is_the_users_own_words(prompt):
    assert prose.task(prompt) == "Fix the login"


@pytest.mark.parametrize(
    "sentence",
    [
        "The db password is {} now",
        "Log in with password {}",
        "I set the passphrase to `{}`",
        "**Password:** `{}`",
        "My API key is: {}",
        "数据库密码是{}，请连接",
        "把口令改成 {} 吧",
    ],
)
def test_a_secret_in_a_sentence_is_masked(sentence):
    said, shown = sentence.format("Hunter2!xyz"), sentence.format("[secret]")
    assert prose.task(said) == prose.last_words(said) == shown


@pytest.mark.parametrize(
    "sentence",
    [
        "Fix the password validation",
        "The token is expired after 3600 s",
        "Move the token to oauth2.py:14, and test tokenizer2000",
        "修复密码重置页面",
    ],
)
def test_talk_about_secrets_is_not(sentence):
    assert prose.task(sentence) == sentence


def test_no_cut_shows_part_of_a_secret():
    for gap in range(60):
        assert "aB3" not in prose.task(f"{'x ' * gap}{SECRET} and more")
        assert "G7h" not in prose.last_words(f"Used {SECRET} {'x' * (1150 + gap)}")
