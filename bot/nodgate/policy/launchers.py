"""`aws-vault exec prod -- terraform destroy` does what `terraform destroy` does."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import islice

from nodgate.policy.effects import Effects
from nodgate.policy.shell import scripts, usage
from nodgate.policy.shell.steps import Step
from nodgate.policy.shell.words import UNKNOWN, Word

_WORD_OF_A_LINE = re.compile(r"""[^\s;&|()'"`]+""")
_MOST_GUESSES = 8


def started_by(step: Step, programs: Set[str], effects: Effects) -> Iterator[tuple[Step, bool]]:
    """Where the step may start one of these programs, and whether it surely does."""
    for _ in range(_MOST_GUESSES):
        *_, step = step, *scripts.run_by(step)  # `bash with-env.sh` starts what `./with-env.sh` does.
        if step.inner or not (start := effects.start_in([w.text if w.known else None for w in step.words])):
            return
        rest, is_sure = step.words[start[0] :], start[1]
        if not (is_sure and rest):
            break
        step = scripts.as_step(rest, step)
        yield from ((command, True) for command in (step, *scripts.run_by(step)))
    words = [part for word in rest for part in _split(word)]
    guesses = (at for at, word in enumerate(words) if usage.program_name(word) in programs)
    for at in islice(guesses, _MOST_GUESSES):
        yield scripts.as_step(words[at:], step), False
    if next(guesses, None):
        yield scripts.as_step([UNKNOWN], step), False


def _split(word: Word) -> Sequence[Word]:
    """It may be a line for a shell, as in `nix-shell --run 'make deploy'`."""
    if not word.known or " " not in word.text:
        return [word]
    line = word.text.partition("=")[2] if word.text.startswith("--") else ""
    return [*map(Word, _WORD_OF_A_LINE.findall(line or word.text))]
