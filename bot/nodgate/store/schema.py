"""Versioned migrations. A database from a newer version is refused untouched."""

import re
from pathlib import Path

from nodgate.errors import NodgateError
from nodgate.store.transaction import Connection

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
VERSION = "SELECT COALESCE(MAX(version), 0) FROM migrations"


def tables() -> list[str]:
    return [
        name for path in MIGRATIONS for name in re.findall(r"CREATE TABLE (\w+)", path.read_text("utf-8"))
    ]


def require_known(version: int) -> None:
    if version > len(MIGRATIONS):
        raise NodgateError(
            "unavailable",
            f"The database has format {version}, and this nodgate knows {len(MIGRATIONS)}. Upgrade nodgate.",
        )


def migrate(connection: Connection, row_number_key: str, text: str = "TEXT") -> None:
    """Run what is missing, inside the caller's transaction."""
    connection.run("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)", {})
    version = connection.run(VERSION, {})[0][0]
    require_known(version)
    for number, path in enumerate(MIGRATIONS[version:], version + 1):
        script = re.sub(r"\bTEXT\b", text, path.read_text("utf-8").replace("ROW_NUMBER_KEY", row_number_key))
        for statement in script.split(";\n"):
            if statement.strip():
                connection.run(statement, {})
        connection.run("INSERT INTO migrations VALUES (:number)", {"number": number})
