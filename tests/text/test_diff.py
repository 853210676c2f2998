from hypothesis import given
from hypothesis import strategies as st

from nodgate.text.diff import diff_lines, hunks

LINES = st.lists(st.sampled_from(["", "a", "b", "+", "-x"]) | st.integers(0, 300).map(str), max_size=20)


@given(LINES, LINES, st.sampled_from([0, 200, 1200]))
def test_a_diff_holds_both_sides_exactly(old, new, padding):
    common = [f"line {n}" for n in range(padding)]
    old, new = old + common + new, new + common + old
    lines = diff_lines(old, new)
    assert [line[1:] for line in lines if line[0] != "+"] == old
    assert [line[1:] for line in lines if line[0] != "-"] == new
    assert {f" {line}" for line in common} <= set(lines)


def test_a_diff_of_lines_that_repeat_is_the_shortest():
    assert diff_lines(list("abcbd"), list("axbybz")) == [" a", "+x", " b", "-c", "+y", " b", "-d", "+z"]
    # A matcher that is cubic on such lines takes minutes.
    old, new = (
        [line for n in range(20) for line in (str(n), *lines)] for lines in ("x" * 999, "yx" * 499 + "y")
    )
    assert sum(line == " x" for line in diff_lines(old, new)) == 20 * 499


def test_hunks_are_those_of_a_unified_diff():
    old = [str(n) for n in range(1, 1001)]
    new = ["0", *old[:499], "five hundred", *old[500:]]
    assert hunks(diff_lines(old, new), context=1) == [
        *("@@ -1,1 +1,2 @@", "+0", " 1"),
        *("@@ -499,3 +500,3 @@", " 499", "-500", "+five hundred", " 501"),
    ]
