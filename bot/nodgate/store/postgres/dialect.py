"""Makes PostgreSQL take SQLite's `:name` parameters, and give each value the type that SQLite would."""

import re
from functools import lru_cache

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.types.numeric import Int8BinaryDumper

_TOKEN = re.compile(r"'[^']*'|--.*|::|:(\w+)")


@lru_cache(1024)
def numbered(sql: str, nulls: tuple[str, ...]) -> tuple[bytes, list[str]]:
    """The SQL with `$1` parameters, and their names. A NULL is written out, since it has no type."""
    names = [name for name in dict.fromkeys(_TOKEN.findall(sql)) if name and name not in nulls]
    marks = dict.fromkeys(nulls, "NULL") | {name: f"${number}" for number, name in enumerate(names, 1)}
    return _TOKEN.sub(lambda token: marks.get(token[1], token[0]), sql).encode(), names


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold a NUL. The pairs that stand for 00 and 01 sort as those do."""

    oid = psycopg.adapters.types["text"].oid

    def dump(self, obj: str) -> bytes:
        return obj.replace("\x01", "\x01\x02").replace("\x00", "\x01\x01").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\x01\x01", "\x00").replace("\x01\x02", "\x01")


class _BoolLoader(Loader):
    def load(self, data: Buffer) -> int:
        return int(data == b"t")


class _NumericLoader(Loader):
    def load(self, data: Buffer) -> float:
        return float(data) if b"." in bytes(data) else int(data)


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_dumper(int, Int8BinaryDumper)
ADAPTERS.register_dumper(bool, Int8BinaryDumper)
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_loader("bool", _BoolLoader)
ADAPTERS.register_loader("numeric", _NumericLoader)
