"""What a tool other than a shell does, by its name and arguments."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from nodgate.core.effects import ALARMING
from nodgate.core.tool_names import dotted
from nodgate.policy.effects import signs, sql, web
from nodgate.policy.effects.described import UNKNOWN, Described, strongest
from nodgate.policy.effects.schema import labelled

_SQL_KEYS = {"sql", "query", "statement"}
# The tools of Playwright's server that only look at the page. A click or a script could do anything.
_LOOKS = re.compile(
    r"browser_(?:snapshot|take_screenshot|console_messages|network_requests|wait_for|resize|close)"
)
_PICKS_ACTION = re.compile(r"(?:(?:http_)?method|action|operation|op|verb|mode)(?:_?(?:type|name))?")
# In SQL, Cypher or GraphQL.
_WRITES = re.compile(
    r"\b(?:insert|update|delete|drop|create|alter|merge|set|remove|truncate|grant|call|exec|do|mutation|into)\b",
    re.IGNORECASE,
)
_QUERY = re.compile(r"q|.*(?:query|queries|cypher)")
_IMAGE = re.compile(r"[\w-]+\.(?:png|jpe?g)")


def describe(tool: str, arguments: Mapping[str, object]) -> Described | None:
    if tool in signs.listed("search_tools"):
        return labelled("searches")._replace(reach=(tool,))
    if tool in signs.listed("fetch_tools"):
        url, method = arguments.get("url"), arguments.get("method", "GET")
        urls = [str(url)] if url else []
        if tool == "web_fetch":  # Gemini CLI's tool takes its URLs inside a prompt.
            urls += [word for word in str(arguments.get("prompt", "")).split() if "://" in word]
        return web.describe(str(method), urls)
    if "browser_" in tool:
        server, _, name = dotted(tool).rpartition(".")
        if name == "browser_navigate":
            return web.describe("GET", [str(arguments.get("url"))])
        if server and _LOOKS.fullmatch(name) and _IMAGE.fullmatch(str(arguments.get("filename", "a.png"))):
            return Described("fetch", (server, "page"), None)
    found = strongest(_signs(tool, arguments))
    if found and found.label == "queries" and _takes_only_sql(tool, arguments):
        others = (f"{name}={value}" for name, value in sorted(arguments.items()) if name not in _SQL_KEYS)
        return labelled("queries")._replace(reach=(tool, *others))
    return found


def _takes_only_sql(tool: str, arguments: Mapping[str, object]) -> bool:
    """Whether its name says that it runs SQL, and all else that it is given picks the database."""
    name = "_".join(signs.words_of(dotted(tool).rpartition(".")[2]))
    is_plain = all(isinstance(value, str) for value in arguments.values())
    rest = arguments.keys() - signs.listed("database_arguments")
    return name in signs.listed("sql_tools") and is_plain and len(rest) == 1 and rest <= _SQL_KEYS


@lru_cache(4096)
def _by_name(tool: str) -> tuple[Described | None, bool]:
    """Its sign, and whether it is for a database."""
    is_database = not signs.listed("database_tools").isdisjoint(signs.words_of(tool))
    return signs.of_name(dotted(tool).rpartition(".")[2]), is_database


def _signs(tool: str, arguments: Mapping[str, object]) -> Iterator[Described | None]:
    sign, is_database = _by_name(tool)
    yield sign
    for name, value in arguments.items():
        key = name.lower()
        for text in value if isinstance(value, list) else [value]:
            if not isinstance(text, str):
                continue
            if key in ("sql", "statement", "statements") or (key in ("query", "queries") and is_database):
                yield _raised(sql.describe(text))
            elif _QUERY.fullmatch(key) and "search" not in tool.lower():
                may_write = "." in dotted(tool) and "docs" not in tool and _WRITES.search(text)
                yield sql.sign(text) or (UNKNOWN if may_write else None)
            elif key == "element":  # A page's button, such as "Delete account".
                yield UNKNOWN if signs.of_name(text) else None
            elif key in ("resource", "resource_type", "resourcetype", "kind"):
                yield UNKNOWN if "secret" in text.lower() else None
            elif key in ("method", "http_method") and isinstance(url := arguments.get("url"), str):
                yield _raised(web.describe(text, [url]))
            elif _PICKS_ACTION.fullmatch(key) and signs.SUBCOMMAND.fullmatch(text):
                yield signs.of_name(text)


def _raised(found: Described) -> Described:
    """Nobody has described the tool, so its arguments cannot show that it is harmless."""
    return found if found.effect in ALARMING else UNKNOWN._replace(label=found.label)
