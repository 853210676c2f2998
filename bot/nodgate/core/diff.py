"""Line diffs in time that grows with the input, and no faster."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

# Matching costs up to the cube of this. Longer changes are first cut at lines that both sides have once.
_MATCH_LIMIT = 150


def diff_lines(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Every line of both sides, after a space, a minus or a plus."""
    lines: list[str] = []
    old_at = new_at = 0
    anchors = _anchors(old, new) if max(len(old), len(new)) > _MATCH_LIMIT else []
    for old_end, new_end in [*anchors, (len(old), len(new))]:
        if old_at < old_end or new_at < new_end:
            lines += _between(old[old_at:old_end], new[new_at:new_end])
        lines += (" " + line for line in old[old_end : old_end + 1])
        old_at, new_at = old_end + 1, new_end + 1
    return lines


def _unique(lines: Sequence[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, line in enumerate(lines):
        positions[line] = -1 if line in positions else position
    return {line: position for line, position in positions.items() if position >= 0}


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run of lines that each side has once, in the same order."""
    in_new = _unique(new)
    pairs = [(position, in_new[line]) for line, position in _unique(old).items() if line in in_new]
    ends: list[int] = []
    before: list[int] = []
    for index, (_, position) in enumerate(pairs):
        length = bisect_left(ends, position, key=lambda end: pairs[end][1])
        before.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [index]
    run, index = [], ends[-1] if ends else -1
    while index >= 0:
        run.append(pairs[index])
        index = before[index]
    return run[::-1]


def _between(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    shared = min(len(old), len(new))
    head = next((n for n in range(shared) if old[n] != new[n]), shared)
    tail = next((n for n in range(shared - head) if old[-1 - n] != new[-1 - n]), shared - head)
    removed, added = old[head : len(old) - tail], new[head : len(new) - tail]
    steps: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(removed), 0, len(added))]
    if max(len(removed), len(added)) <= _MATCH_LIMIT:
        steps = SequenceMatcher(None, removed, added).get_opcodes()
    yield from (" " + line for line in old[:head])
    for step, old_start, old_end, new_start, new_end in steps:
        yield from ((" " if step == "equal" else "-") + line for line in removed[old_start:old_end])
        yield from ("+" + line for line in added[new_start:new_end] if step != "equal")
    yield from (" " + line for line in old[len(old) - tail :])


def hunks(lines: Sequence[str], context: int = 3) -> list[str]:
    """Only the changes and the lines around them, under the headings of a unified diff."""
    changed = [n for n, line in enumerate(lines) if not line.startswith(" ")]
    ranges: list[list[int]] = []
    for n in changed:
        if ranges and n - context <= ranges[-1][1]:
            ranges[-1][1] = n + context + 1
        else:
            ranges.append([max(0, n - context), n + context + 1])
    result: list[str] = []
    old_at = new_at = position = 0
    for start, end in ranges:
        old_at, new_at = old_at + start - position, new_at + start - position
        hunk = lines[start:end]
        old_count, new_count = (sum(not line.startswith(sign) for line in hunk) for sign in "+-")
        result += (
            f"@@ -{old_at + bool(old_count)},{old_count} +{new_at + bool(new_count)},{new_count} @@",
            *hunk,
        )
        old_at, new_at, position = old_at + old_count, new_at + new_count, end
    return result
