"""Chooses how to read a text by its place: as a command, a patch, a file of secrets, or anything else."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from nodgate.disk.secrets import assignments, names, tokens, urls, values
from nodgate.disk.secrets.values import Span, moved
from nodgate.text.secrets import commands, files, programs, reuse
from nodgate.text.secrets.places import NOWHERE, Find, Place, is_secret_file

_MOST_NESTED = 5
_SHORTEST = 8
"""Any less is too short for both a secret and what gives it away."""
_PATCH = re.compile(r"\s*+\*\*\* Begin Patch|diff --git |--- \S[^\n]*+\n\+\+\+ ")
_PATCHED_FILE = re.compile(
    r"^(?:\*\*\* (?:(?:Add|Update) File|Move to): |\+\+\+ )([^\t\r\n]++)", re.MULTILINE
)
_TARGET = re.compile(r"[a-z]{2,15}+\d{0,4}+(?:[-_./](?:[a-z]{1,15}+\d{0,4}+|\d{1,4}+))++")
"""As a whole argument under `secret` or `token`: a resource's name."""
_SIGN = re.compile(r"^[+-]", re.MULTILINE)
_SHEBANG = re.compile(r"#![^\n]{0,40}sh\b")
_LOGICAL_LINE = re.compile(r"(?:[^\\\n]|\\.?)*+", re.DOTALL)


def spans(text: str, place: Place) -> Iterable[Span]:
    found = list(_find(text, place))
    if found:
        found = [(a, b) for a, b in reuse.safe(text, found) if a < b and text[a:b].isprintable()]
    return found if len(text) < _SHORTEST else [*found, *tokens.spans(text)]


def _find(text: str, place: Place, depth: int = 0) -> Iterator[Span]:
    is_script = place.is_command or place.is_shell_file or bool(_SHEBANG.match(text))
    in_settings = place.secret_file and (not is_script or bool(_PATCH.match(text)))
    return reuse.delimited(text, _read(text, place, depth), in_settings)


def _read(text: str, place: Place, depth: int) -> Iterator[Span]:
    find = partial(_find, depth=depth + 1)
    if place.argv:
        yield from commands.argument_spans(text, place, find)
    if (secrecy := names.secrecy(place.name, place.bare)) and (
        secrecy > names.Secrecy.UNLESS_NAMED or not _TARGET.fullmatch(text)
    ):
        yield from assignments.given(text, place.name, 0, place.bare)
    if place.in_secret:
        yield from files.spans(text) if "\n" in text.strip() else files.value_spans(text, place.name, 0)
    holds_secrets = place.secret_file and place.is_content and not place.is_source_file
    if depth > _MOST_NESTED or (len(text) < _SHORTEST and not holds_secrets):
        return
    # A shell would run a patch's lines, so one that is sent as a command counts only with its own tool.
    if _PATCH.match(text) and (not place.is_command or place.tool in ("", "apply_patch")):
        yield from _patch(text, place, find)
    elif place.is_command or place.is_shell_file or _SHEBANG.match(text):
        yield from commands.spans(text, place, find)
        yield from assignments.defaults(text, in_shell=True)
        if holds_secrets and values.INERT.fullmatch(text) and values.is_token(text):
            yield from values.spans(text, 0)  # An edit of the value alone.
    else:
        yield from files.spans(text) if holds_secrets else files.manifest_spans(text)
        yield from urls.spans(text)
        yield from assignments.spans(text, in_source=place.is_source_file)
        yield from assignments.defaults(text, in_shell=False)
        yield from _quoted_commands(text, find)


def _patch(text: str, place: Place, find: Find) -> Iterator[Span]:
    headings = list(_PATCHED_FILE.finditer(text))
    named = [heading[1] for heading in headings if is_secret_file(heading[1])][:1]
    starts = [0, *(heading.end() for heading in headings)]
    places = [NOWHERE, *(place.into(heading[1], named) for heading in headings)]
    for start, end, into in zip(starts, [*starts[1:], len(text)], places, strict=True):
        yield from moved(find(_SIGN.sub(" ", text[start:end]), into), start)


def _quoted_commands(text: str, find: Find) -> Iterator[Span]:
    """Commands in other text, such as a workflow, a README or an error."""
    position = 0
    while hint := commands.HINT.search(text, position):
        start = max(position, text.rfind("\n", position, hint.start()) + 1)
        position = _LOGICAL_LINE.match(text, hint.start()).end()  # type: ignore[union-attr]
        line = text[start:position]
        if " -" in line or "|" in line or programs.is_mentioned(hint[0]):
            yield from moved(find(line, Place("command")), start)
