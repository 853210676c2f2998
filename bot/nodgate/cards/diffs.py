"""A unified diff, made safe to show."""

from nodgate.cards.escape import Masker


def shown(diff: str, masker: Masker) -> str:
    """Masked as one text without its signs, so that a secret of several lines is still known."""
    lines = diff.split("\n")
    # The dots keep blank lines at either end from being escaped as edges.
    texts = masker.show("\n".join([".", *(line[1:] for line in lines), "."])).split("\n")[1:-1]
    return "\n".join(line[:1] + text for line, text in zip(lines, texts, strict=True))
