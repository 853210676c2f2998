"""What SQL does. The dialect is not known, so only what is plain counts as reading."""

import logging
import re
from typing import TYPE_CHECKING

from nodgate.core.effects import ALARMING
from nodgate.policy.effects.described import UNKNOWN, Described, strongest
from nodgate.policy.effects.schema import labelled

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.tokenizer_core import Token

# The parser backtracks, so these bound its time. Nodes that it discards count too.
_MAX_CHARACTERS = 8000
_MAX_NODES = 4000
_MAX_NESTING = 8
_BRACKETS = {"L_PAREN": 1, "L_BRACKET": 1, "L_BRACE": 1, "R_PAREN": -1, "R_BRACKET": -1, "R_BRACE": -1}

_OBJECTS = (
    "table|database|schema|keyspace|index|view|materialized|user|role|owned|function|procedure|trigger|"
    "sequence|type|extension|column|partition|tablespace|collection"
)
_DROPS = re.compile(
    rf"(?:^|;|\*/|\$\$|\bbegin\b)[ \t]*(?:drop\s+(?:{_OBJECTS})\b|truncate\s+[\w\"`\[])"
    r"|\.(?:drop|dropDatabase|deleteMany)\(",
    re.IGNORECASE | re.MULTILINE,
)
_MAY_DESTROY = re.compile(
    rf"(?:^|;)[ \t]*(?:drop\s+(?:{_OBJECTS})\s|truncate\s+(?:table\s|\S+\s*(?:;|$))|delete\s+from\s"
    r"|update\s+[^\s;]+\s+set\s|alter\s+table\s)",
    re.IGNORECASE | re.MULTILINE,
)
# The commands of psql and SQLite for it.
_LISTS_THE_SCHEMA = re.compile(
    r"(?:\\(?:d[finstvx]?|l)\+?|\.(?:tables|schema|indexes))(?: [\w.*]+)?|(?i:pragma table_info)\(\w+\);?"
)
# Dialects disagree on where these end, so a second statement could hide in one.
_AMBIGUOUS = re.compile(r"\\|/\*|--\S|#|\$\w*\$")


def sign(text: str) -> Described | None:
    """For text that may not be SQL at all."""
    found = describe(text) if _MAY_DESTROY.search(text) else None
    return found if found and found.effect in ALARMING else None


def describe(text: str) -> Described:
    if _LISTS_THE_SCHEMA.fullmatch(text):
        return labelled("queries")
    found = _parsed(text)
    if found in (None, UNKNOWN) and _DROPS.search(text):
        return labelled("drops")
    return found or UNKNOWN


def _nesting(tokens: "list[Token]") -> int:
    depth = deepest = 0
    for token in tokens:
        depth = max(depth + _BRACKETS.get(token.token_type.name, 0), 0)
        deepest = max(deepest, depth)
    return deepest


def _parsed(text: str) -> Described | None:
    if len(text) > _MAX_CHARACTERS:
        return None
    import sqlglot

    # Its warnings quote the SQL, which may hold secrets.
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    for dialect in ("postgres", "mysql"):
        try:
            if _nesting(sqlglot.tokenize(text, read=dialect)) > _MAX_NESTING:
                return None
            statements = sqlglot.parse(text, read=dialect, max_nodes=_MAX_NODES)
        except Exception:  # Bad input also raises plain errors, such as RecursionError.
            continue
        doubt = UNKNOWN if _AMBIGUOUS.search(text) else None
        return strongest([*(_statement(statement) for statement in statements if statement), doubt])
    return None


def _statement(statement: "exp.Expr") -> Described:
    from sqlglot import exp

    drops = statement.find_all(exp.Drop, exp.TruncateTable, exp.DropPartition)
    if any(drop.args.get("kind") != "CONSTRAINT" for drop in drops):
        return labelled("drops")
    for write in statement.find_all(exp.Delete, exp.Update):
        where = write.args.get("where")
        if not (where and where.find(exp.Column)) and not write.find_ancestor(exp.Merge):
            return labelled("rewrites_rows")
    if isinstance(statement, exp.Grant | exp.Revoke):
        return labelled("changes_access")
    if statement.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Create, exp.Alter, exp.Into):
        return labelled("writes_rows")
    # A function that the parser does not know may do anything, as pg_terminate_backend does.
    if isinstance(statement, exp.Query | exp.Show | exp.Describe) and not statement.find(exp.Anonymous):
        return labelled("queries")
    return UNKNOWN
