"""Makes text safe to show: secrets masked, and every character visible. Masks aside, it can be undone."""

import re

from nodgate.text import secrets
from nodgate.text.secrets import Place

_SIGNS = {**{code: chr(0x2400 + code) for code in range(0x20)}, 0x09: "⇥", 0x0A: "\n", 0x7F: "␡"}
_NEWLINE, _SPACE = "␊", "␣"
# Printable to Python, yet blank on a screen, deleted by a chat, or one of our own signs.
_ALSO_ESCAPED = re.compile(
    "[\u030a\u0333\u033f\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef\u2400-\u2426⇥⟦‵]"
)
_PICTURE = "[©®‼⁉™ℹ↔-↪⌚-⏺Ⓜ▪-◾☀-➿⤴⤵⬅-⭕〰〽㊗㊙\U0001f000-\U0001faff]"
_JOINING_LETTER = "[\u0620-\u065f\u066e-\u06d3\u0900-\u0dff]"
_WIDE_TEXT = "[\u2018-\u201d\u3001-\u9fff\uff01-\uff5e]"
# Invisible characters that belong where they stand. None can pass for a space between words of a command.
_ORDINARY = re.compile(
    f"((?:(?<={_PICTURE})(?:\ufe0f?\u200d(?={_PICTURE})|\ufe0f))"
    "|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    f"|(?<={_JOINING_LETTER})[\u200c\u200d](?={_JOINING_LETTER})"
    f"|(?<!\u3000)\u3000++(?={_WIDE_TEXT})|(?:^|(?<={_WIDE_TEXT}))\u3000++(?=\\w))",
    re.MULTILINE,
)
_MAY_BE_ORDINARY = re.compile("[\u200c\u200d\u3000\ufe0f]")  # Far quicker to look for.
# Greek, Cyrillic and Armenian letters that pass for Latin ones.
_LOOKALIKES = (
    "\u0391\u0392\u0395-\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u03bd\u03bf\u03f2\u03f3"
    "\u0405\u0406\u0408\u0410\u0412\u0415\u041a\u041c-\u041e\u0420-\u0422\u0425\u0430\u0435\u043e\u0440\u0441"
    "\u0443\u0445\u0455\u0456\u0458\u04bb\u04c0\u04cf\u0501\u051b\u051d\u0570\u0578\u057d\u0581\u0585"
)
_LOOKALIKE = re.compile(f"[{_LOOKALIKES}]")
_READS_AS_LATIN = re.compile(rf"(?<![^\W\d_])[A-Za-z]*+[{_LOOKALIKES}][A-Za-z{_LOOKALIKES}]*+(?![^\W\d_])")
_LATIN = re.compile(r"(?<!\\)[A-Za-z]")  # Not the `n` of a line break in code.
_DOMAIN = re.compile(r"\.[a-z]{2}")
NUMBERED_MASK = re.compile(r"⟦secret (\d{1,6})⟧")


class _Escapes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        shown = (
            character if character.isprintable() and not _ALSO_ESCAPED.match(character) else f"⟦U+{code:04X}⟧"
        )
        if len(self) < 30_000:
            self[code] = shown
        return shown


_ESCAPES = _Escapes(_SIGNS)


def _unless_foreign(word: re.Match[str]) -> str:
    """A word of Russian or Greek stays as it is. One that mixes scripts, or names a host, may deceive."""
    deceives = _LATIN.search(word.string, *word.span()) or _DOMAIN.match(word.string, word.end())
    return _LOOKALIKE.sub(lambda letter: f"⟦U+{ord(letter[0]):04X}⟧", word[0]) if deceives else word[0]


def _escaped(text: str, after_mask: bool) -> str:
    if text.isascii():
        return text.translate(_ESCAPES)
    shown = _with_invisibles_escaped(text, after_mask)
    return _READS_AS_LATIN.sub(_unless_foreign, shown) if _LOOKALIKE.search(shown) else shown


def _with_invisibles_escaped(text: str, after_mask: bool) -> str:
    if not _MAY_BE_ORDINARY.search(text):
        return text.translate(_ESCAPES)
    if after_mask:  # It begins no line, so a wide space there is no indent.
        return _with_invisibles_escaped(f"x{text}", False)[1:]
    pieces = _ORDINARY.split(text)
    pieces[::2] = [piece.translate(_ESCAPES) for piece in pieces[::2]]
    return "".join(pieces)


def _show_edges(text: str) -> str:
    """Spaces at the end of a line, and line breaks at either end, cannot be seen or are trimmed."""
    if " \n" in text or text.endswith(" "):
        text = "\n".join(line.rstrip(" ").ljust(len(line), _SPACE) for line in text.split("\n"))
    return text.lstrip("\n").rjust(len(text), _NEWLINE).rstrip("\n").ljust(len(text), _NEWLINE)


def _escaped_around_masks(text: str, after_mask: bool = False) -> str:
    pieces = enumerate(text.split(secrets.MASK))
    return secrets.MASK.join(_escaped(piece, after_mask or number > 0) for number, piece in pieces)


def visible(text: str) -> str:
    """For words about a call, which may have been masked before."""
    return _show_edges(_escaped_around_masks(secrets.mask(text)))


def one_line(shown: str) -> str:
    return shown.replace("\n", _NEWLINE)


def shorten(shown: str, length: int) -> str:
    return shown if len(shown) <= length else shown[: length - 1] + "…"


def masked_start(text: str, length: int) -> str:
    """To be stored, so not escaped. Masked before it is cut, since half a secret is not recognised."""
    return shorten(secrets.mask(text[: length + 20_000].encode(errors="replace").decode()), length)


def line(text: str, length: int = 200) -> str:
    """The start of a text on one line. A mask needs to see well past the cut."""
    start = text[: length + 2000]
    return shorten(one_line(visible(start)) + "…" * (start != text), length)


class Masker:
    """Shows the arguments of one call. Secrets are numbered, so that a change from one to another shows."""

    def __init__(self, *, masked_before: bool = False) -> None:
        """In a call that is stored masked, a mask is ours. In any other, it is forged and gets escaped."""
        self._numbers: dict[str, int] = {}
        self._masked_before = masked_before

    def show(self, text: str, place: Place | str = "") -> str:
        pieces = secrets.split(text, place)
        escaped = _escaped_around_masks if self._masked_before else _escaped
        pieces[::2] = [escaped(piece, number > 0) for number, piece in enumerate(pieces[::2])]
        pieces[1::2] = [
            f"⟦secret {self._numbers.setdefault(s, len(self._numbers) + 1)}⟧" for s in pieces[1::2]
        ]
        return _show_edges("".join(pieces))

    def show_on_one_line(self, text: str, place: Place | str = "") -> str:
        return one_line(self.show(text, place))

    def restore(self, text: str) -> str:
        """Put the secrets back into text that a person copied from a card."""
        originals = {str(number): secret for secret, number in self._numbers.items()}
        return NUMBERED_MASK.sub(lambda mask: originals.get(mask[1], mask[0]), text)
