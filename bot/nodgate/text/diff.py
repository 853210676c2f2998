"""Line diffs in time that grows with the input, and no faster."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

# Matching keeps a bit for each pair of lines. Longer changes are first cut at lines that each side has once.
_MATCH_LIMIT = 1000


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
    yield from (" " + line for line in old[:head])
    if max(len(removed), len(added)) <= _MATCH_LIMIT:
        yield from _shortest(removed, added)
    else:
        yield from ("-" + line for line in removed)
        yield from ("+" + line for line in added)
    yield from (" " + line for line in old[len(old) - tail :])


def _shortest(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """The longest common subsequence, a whole row of its table at a time (Hyyrö). difflib can be cubic.

    Bit j of row i is set if new[j] adds nothing to what new[:j] has in common with old[:i].
    """
    places: dict[str, int] = {}
    for position, line in enumerate(new):
        places[line] = places.get(line, 0) | 1 << position
    rows = [(1 << len(new)) - 1]
    for line in old:
        matched = rows[-1] & places.get(line, 0)
        rows.append((rows[-1] + matched | rows[-1] - matched) & rows[0])
    lines, i, j = [], len(old), len(new)
    while i or j:
        sign = "+" if j and rows[i] >> j - 1 & 1 else " " if j and old[i - 1] == new[j - 1] else "-"
        lines.append(sign + (new[j - 1] if sign == "+" else old[i - 1]))
        i, j = i - (sign != "+"), j - (sign != "-")
    return lines[::-1]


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
