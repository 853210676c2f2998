"""Patterns that restrict, and the tool names that they are tried on, in a form that every host shares.

That form is in lower case, with one dot after an MCP server's name and `_` for any other separator.
"""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache

from nodgate.core.tool_names import MCP_PREFIX, ORIGIN

_SEPARATORS = re.compile(r"(\[[^\]]++\])|(?:[^\w*?.]|_)++")


def _with_one_dot(text: str, among: str) -> set[str]:
    flat = text.replace(".", "_")
    return {f"{flat[:at]}.{flat[at + 1 :]}" for at, sign in enumerate(text) if sign in among} or {flat}


@lru_cache(1024)
def forms(name: str) -> Set[str]:
    """Of a name or a pattern. There are several where the end of the server's name is in doubt."""
    text = unicodedata.normalize("NFKC", name).casefold()
    prefix = MCP_PREFIX.match(text)
    text = text[prefix.end() if prefix else 0 :].replace("__", ".")
    text = _SEPARATORS.sub(lambda found: found[1] or "_", text)
    if not prefix or "." in text:
        return _with_one_dot(text, ".")
    if prefix[0] == "mcp__":  # As in Claude Code's own settings, this is the whole server.
        return {f"{text}.*"}
    return {f"{text}.*"} if text == "*" else _with_one_dot(text, "_") | {text}


def misread(form: str) -> set[str]:
    """What a name may really be. Gemini CLI's `mcp_prod_db_query` can arrive as `prod.db_query`."""
    server, dot, _ = form.partition(".")
    return _with_one_dot(form, "_") if dot and "_" not in server else {ORIGIN.sub("", form)} - {form}
