"""`bash deploy.sh production` does what `./deploy.sh production` does."""

import re
from collections.abc import Iterator, Sequence

from nodgate.policy.shell import usage
from nodgate.policy.shell.steps import Step
from nodgate.policy.shell.words import Word

_INTERPRETERS = frozenset(
    ("sh", "source", ".", "csh", "tcsh", "mksh", "rbash", "pwsh", "powershell", "python", "pypy", "py")
) | {"node", "bun", "deno", "tsx", "ts-node", "perl", "ruby", "php", "lua", "rscript", "expect"}
# After one of these comes code or a module, and no file.
_NO_FILE = {"sh": re.compile(r"-[a-zA-Z]*c[a-zA-Z]*"), "python": re.compile(r"-[cm]")}
_MOST_GUESSES = 8


def commands(name: str | None, words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """Each script that this program may be running, with the words after it."""
    if name not in _INTERPRETERS:
        return
    no_file, guesses = _NO_FILE.get(name or ""), 0
    for at in range(1, len(words)):
        text = words[at].text
        if no_file and no_file.fullmatch(text[:32]):
            return
        if text.startswith(("-", "+")) or (text == "run" and name in ("bun", "deno")):
            continue
        if (guesses := guesses + 1) > _MOST_GUESSES:
            yield [Word(text, known=False)]
            return
        yield words[at:]
        if not words[at - 1].text.startswith(("-", "+")):  # Otherwise it may be that option's value.
            return


def run_by(step: Step) -> Iterator[Step]:
    return (as_step(words, step) for words in commands(step.usage.name, step.words))


def as_step(words: Sequence[Word], starter: Step) -> Step:
    """Enough of a step for a rule to restrict it."""
    texts = tuple(word.text for word in words if word.known)
    return Step(words, usage.read(words), False, starter.piped, texts, starter.targets)
