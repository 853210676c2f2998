"""What a search looks for, so that a secret counts only where the search would print it."""

import re
from collections.abc import Collection, Iterable

from nodgate.disk.secrets import AROUND

# Options of grep, ripgrep, git grep and the hosts' tools. With any other, all of a file may be printed.
_OF_LINES = re.compile(
    r"-[rRnNHhIiwxlcoqseFPSgtTmu.]|--(?:recursive|line-number|(?:no-)?heading|ignore-case|smart-case|count|hidden|"
    r"word-regexp|fixed-strings|extended-regexp|files-with-matches|only-matching|regexp|include|exclude(?:-dir)?|"
    r"i?glob|type(?:-not)?|colou?r|max-count|no-ignore|)|"
    r"pattern|path|dir_path|glob|type|include(?:_pattern)?|output_mode|head_limit|limit|offset"
)
_OF_CONTEXT = re.compile(r"-[ABC]|(?:--)?(?:after-|before-)?context")
# An optional group, a flag, or an escape or a class that dialects read differently.
_UNSURE = re.compile(r"\)\\?[?*{]|\(\\?[?*]|\\[^\WbBwWsSdD]|\[\^?\]|\[[^\]]*[\[\\\n]|[+}]\\?[?*{]")
_NOT_LITERAL = re.compile(r"\\[^|{?]|\[[^\]]*+\]|\w?\\?(?:[?*]|\{[\d, \t]*+)", re.ASCII)


def words(patterns: Collection[object], options: Iterable[str]) -> tuple[str, ...]:
    """Each line that matches holds one of them, whatever the dialect and the case. Empty if unsure."""
    others = [option for option in options if not _OF_LINES.fullmatch(option)]
    text = "\n".join(pattern if isinstance(pattern, str) else "" for pattern in patterns)
    if len(text) > 1000 or _UNSURE.search(text) or not all(map(_OF_CONTEXT.fullmatch, others)):
        return ()
    choices = re.split(r"[|\n]", _NOT_LITERAL.sub(" ", text))
    found = [max(re.findall(r"\w*", choice, re.ASCII), key=len).lower() for choice in choices]
    return (*found, *[AROUND] * bool(others)) if all(found) else ()
