"""The `commands` of a rule."""

import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatchcase

from nodgate.disk import normal
from nodgate.disk.names import composed
from nodgate.policy.shell import other_shells, scripts, syntax, usage
from nodgate.policy.shell.steps import Step
from nodgate.policy.shell.words import Word

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_FILE = re.compile(r"[\w./-]*[./][\w-]+")
_MAX_CLUSTER = 4


class CommandPattern:
    def __init__(self, written: str, *, may_allow: bool = True) -> None:
        """Raises ValueError."""
        self._may_allow = may_allow
        *sources, command = syntax.parse(written)
        words = command.words
        piped = len(sources) == 1 and len(sources[0].words) == 1 and command.before == ("|",)
        if (sources and not piped) or not command.plain or not all(word.known for word in words):
            raise ValueError(
                f'"{written}" must be the first words of one command, with no redirect, variable or '
                "assignment; list each command by itself"
            )
        use = usage.read(words)
        if use.name is None or written.endswith(":*"):
            raise ValueError(f'"{written}" is a prefix already; give whole words, without a wildcard')
        self.written, self.name, self._words = written, use.name, words
        self.texts = tuple(word.text for word in words)
        self.source = usage.program_name(sources[0].words[0]) if piped else None
        """The `curl` of `curl | sh`."""
        self.only_restricts = piped or any(word.glob for word in words)
        self._operands = [operand.word for operand in use.operands]
        first = self._operands[0].text if self._operands else ""
        self.subcommand = first if _SUBCOMMAND.fullmatch(first) and not use.operands[0].after_option else None
        # To most programs `-rf` is two options, but `-auto-approve` is one.
        self._whole = {t for t in self.texts[1:] if re.match(r"-\w", t) and len(set(t)) > _MAX_CLUSTER + 1}
        rest = usage.read([word for word in words if word.text not in self._whole])
        self._options = {
            name: [composed(v.text) for v in values] for name, values in rest.options.items() if name != "--"
        }

    def scripts(self) -> list["CommandPattern"]:
        """For `bash deploy.sh production`, the script by itself."""
        found = scripts.commands(self.name, self._words)
        return [
            CommandPattern(
                " ".join(word.text if word.glob else shlex.quote(word.text) for word in words),
                may_allow=False,
            )
            for words in found
            if not words[0].glob and _FILE.fullmatch(words[0].text)
        ]

    def covered(self, step: Step, confined: bool) -> int:
        """How many of the step's words this spells out, or 0 if it does not allow the step.

        Only a rule that is confined to some paths looks past `git -C folder`.
        """
        length, use = len(self.texts), step.usage
        if step.only_feeds and self.texts == ("find", "-exec"):
            return step.reach
        if step.texts[:length] != self.texts:
            length += use.skipped
            if step.texts[:1] + step.texts[1 + use.skipped : length] != self.texts:
                return 0
            if use.folders and not confined:
                return 0
        return length if self._may_allow and step.plain and use.unsafe < length else 0

    def occurs(self, step: Step, programs: Collection[str | None]) -> bool | None:
        """Whether the step does this, however it is spelled. None if that cannot be told."""
        use = step.usage
        if self.source and self.source not in programs:
            return False
        if use.name != self.name:
            return None if use.name is None and not self.source else False
        if self.source:
            from_pipe = step.piped and all(operand.word.text == "-" for operand in use.operands)
            return from_pipe or any(inner.usage.name is None for inner in step.inner)
        if self.subcommand and self.subcommand not in (names := subcommands(step)):
            return None if None in names else False
        if self._has_options(step) and self._has_operands(step):
            return True
        unknown = (word for word in step.words if not word.known)
        return None if any(self._operands or word.text[0] in "$-{" for word in unknown) else False

    def may_occur_in(self, text: str) -> bool:
        """Whether a line that was not parsed holds its program and subcommand, each as a word."""

        def holds(word: str) -> bool:
            return bool(re.search(r"{0}(?<![\w-]{0})\d*+(?![\w-])".format(re.escape(word)), text))

        names = {
            self.name,
            *other_shells.other_names(self.name),
            *(usage.SHELLS if self.name == "sh" else ()),
        }
        return any(map(holds, names)) and all(map(holds, filter(None, (self.subcommand, self.source))))

    def _has_options(self, step: Step) -> bool:
        given, same = step.usage.options, step.usage.program.same

        def present(name: str, values: list[str]) -> bool:
            spellings = [name, *(other for other, usual in same.items() if usual == name)]
            short = (long[:n] for long in spellings if long.startswith("--") for n in range(3, len(long)))
            found = [given[spelling] for spelling in (name, *short) if spelling in given]
            # An option that is not known to take a value has it among the operands.
            texts = [*step.texts, *(value.text for values in found for value in values)] if values else []
            return bool(found) and set(map(composed, texts)).issuperset(values)

        names = {"-" + word.text.lstrip("-").partition("=")[0] for word in step.words} if self._whole else ()
        return all(present(*option) for option in self._options.items()) and all(
            whole.partition("=")[0] in names for whole in self._whole
        )

    def _has_operands(self, step: Step) -> bool:
        given = [operand.word for operand in step.usage.operands]
        given += [value for values in step.usage.options.values() for value in values if not self.subcommand]
        rest = (each for word in given for each in word.alternatives())
        return all(any(_same(wanted, word) for word in rest) for wanted in self._operands)


def _same(wanted: Word, word: Word) -> bool:
    given, text = composed(word.text), composed(wanted.text)
    if wanted.glob:
        return fnmatchcase(given, text)
    return given == text or ("/" in given and normal(given) == normal(text))


def subcommands(step: Step) -> list[str | None]:
    """The words that may be its subcommand: the first operand, and the next if that may be a value."""
    found: list[str | None] = []
    for operand in step.usage.operands:
        word = operand.word
        found.append(word.text if word.known and not word.glob else None)
        if not operand.after_option and not word.text.startswith("+"):
            break
    return found
