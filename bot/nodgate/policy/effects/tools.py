"""What a tool other than a shell does, by its name and arguments."""

from collections.abc import Iterator, Mapping

from nodgate.core.effects import ALARMING
from nodgate.core.tool_names import dotted
from nodgate.policy.effects import signs, sql, web
from nodgate.policy.effects.described import UNKNOWN, Described, strongest
from nodgate.policy.effects.schema import labelled

_SQL_KEYS = {"sql", "query", "statement"}


def describe(tool: str, arguments: Mapping[str, object]) -> Described | None:
    if tool in signs.listed("search_tools"):
        return labelled("searches")._replace(reach=(tool,))
    if tool in signs.listed("fetch_tools"):
        url, method = arguments.get("url"), arguments.get("method", "GET")
        urls = [str(url)] if url else []
        if tool == "web_fetch":  # Gemini CLI's tool takes its URLs inside a prompt.
            urls += [word for word in str(arguments.get("prompt", "")).split() if "://" in word]
        return web.describe(str(method), urls)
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


def _signs(tool: str, arguments: Mapping[str, object]) -> Iterator[Described | None]:
    yield signs.of_name(dotted(tool).rpartition(".")[2])
    is_database = not signs.listed("database_tools").isdisjoint(signs.words_of(tool))
    for name, value in arguments.items():
        key = name.lower()
        for text in value if isinstance(value, list) else [value]:
            if not isinstance(text, str):
                continue
            if key in ("sql", "statement", "statements") or (key in ("query", "queries") and is_database):
                yield _raised(sql.describe(text))
            elif key in ("query", "queries") and "search" not in tool.lower():
                yield sql.sign(text)
            elif key in ("method", "http_method") and isinstance(url := arguments.get("url"), str):
                yield _raised(web.describe(text, [url]))
            elif key in ("method", "http_method", "action", "operation") and signs.SUBCOMMAND.fullmatch(text):
                yield signs.of_name(text)


def _raised(found: Described) -> Described:
    """Nobody has described the tool, so its arguments cannot show that it is harmless."""
    return found if found.effect in ALARMING else UNKNOWN._replace(label=found.label)
