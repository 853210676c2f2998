"""What the user and the agent say to each other, made fit for a chat and for the store."""

import re

from nodgate.cards.escape import shorten
from nodgate.text import secrets

_TASK_LENGTH = 100
_LAST_WORDS_LENGTH = 1200
# A secret is masked before its text is cut, since half of one is not recognised.
_READ_AT_MOST = 50_000
# In an agent's text, a card takes our usual mask for a forgery.
_MASK = "[secret]"
# What the editor extensions of Claude Code and of Codex put before the user's words.
_EDITOR_CONTEXT = re.compile(
    r"(?:\s*<(ide_\w+)>.*?</\1>)+|\s*# .*?\n## My request(?: for Codex)?:", re.DOTALL
)
# As in "the password is hunter22". None of this text runs, so it may hide more than a call's mask does.
_SPOKEN_SECRET = re.compile(
    r"""(?P<lead>
        (?:(?:pass(?:word|phrase|code|wd)|token|secret|(?:api|access|license)[ _-]?key)\b|密码|口令|密钥|令牌)
        (?:[*:：=`"'“ ]|\b(?:is|was|to)\b|[是为改成设置]){0,8}+
    )
    (?P<value>[!#-&(-_a-~]{6,}+)""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_WORD_OR_FILE = re.compile(r"\D*|.*\[secret].*|[\w./-]+\.[a-z]{1,4}(?::\d+)?\W?")


def _hidden(found: re.Match[str]) -> str:
    return found[0] if _WORD_OR_FILE.fullmatch(found["value"]) else found["lead"] + _MASK


def _masked(text: str) -> str:
    text = secrets.mask(text.encode(errors="replace").decode()).replace(secrets.MASK, _MASK)
    return _SPOKEN_SECRET.sub(_hidden, text).strip()


def task(prompt: str) -> str:
    """The start of the user's own words, on one line."""
    start = found.end() if (found := _EDITOR_CONTEXT.match(prompt)) else 0
    words = " ".join(_masked(prompt[start : start + _READ_AT_MOST]).split())
    return shorten(words, _TASK_LENGTH)


def last_words(answer: str) -> str:
    """The end, where an agent puts its question."""
    words = _masked(answer[-_READ_AT_MOST:])
    return words if len(words) <= _LAST_WORDS_LENGTH else "…" + words[-_LAST_WORDS_LENGTH:]
