"""A document in a browser's text box, which knows only line feeds and must show no secret."""

from itertools import count

from nodgate.cards.escape import NUMBERED_MASK
from nodgate.text import secrets


def unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _hide(text: str) -> tuple[str, dict[str, str]]:
    """Also gives what each mask stands for."""
    pieces, taken = secrets.split(text), {mask[0] for mask in NUMBERED_MASK.finditer(text)}
    masks = (mask for n in count(1) if (mask := f"⟦secret {n}⟧") not in taken)
    hidden = {next(masks): secret for secret in pieces[1::2]}
    pieces[1::2] = hidden
    return "".join(pieces), hidden


def filled(document: str) -> str:
    return _hide(document)[0]


def read(document: str, typed: str) -> str:
    """With the secrets and the line endings that the document had."""
    _, hidden = _hide(document)
    text = unix(NUMBERED_MASK.sub(lambda mask: hidden.get(mask[0], mask[0]), typed))
    if text == unix(document):
        return document
    return text.replace("\n", "\r\n") if 2 * document.count("\r\n") > document.count("\n") else text
