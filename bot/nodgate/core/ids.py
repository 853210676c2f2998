"""Request IDs and the short codes that people type."""

import itertools
import os
import secrets
import unicodedata

CODE_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
CODE_LENGTH = 6

_counter = itertools.count()


def new_id(now: int) -> str:
    """A version 7 UUID. These sort by time, so history is read in key order and indexes only append."""
    count = next(_counter)
    return (
        f"{first_id_at(now)}-7{count >> 14 & 0xFFF:03x}-{0x8000 | count & 0x3FFF:04x}-{os.urandom(6).hex()}"
    )


def first_id_at(moment: int) -> str:
    """Sorts before every ID made at that moment or later."""
    return f"{moment >> 16:08x}-{moment & 0xFFFF:04x}"


def new_code() -> str:
    """Has a digit, so that no word of a comment is ever taken for a code."""
    while True:
        number = secrets.randbits(64)
        code = ""
        for _ in range(CODE_LENGTH):
            number, index = divmod(number, len(CODE_ALPHABET))
            code += CODE_ALPHABET[index]
        if is_code(code):
            return code


def is_code(text: str) -> bool:
    return (
        len(text) == CODE_LENGTH and not text.strip(CODE_ALPHABET) and not (text.isalpha() or text.isdigit())
    )


def normalise(reference: str) -> str:
    """A code or an ID as it is stored, from the way a phone types it."""
    return unicodedata.normalize("NFKC", reference).strip().lstrip("#").strip().lower()
