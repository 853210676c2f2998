"""Describing a call by the table and the general signs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from nodgate.core.effects import ALARMING, STRENGTH
from nodgate.policy.effects import signs, sql, tools, web
from nodgate.policy.effects.arguments import Arguments, Word
from nodgate.policy.effects.described import EXACT, UNKNOWN, Described, strength, strongest
from nodgate.policy.effects.schema import Program, Table, built_in, by_program, check, labelled

_SYSTEM_FOLDERS = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}
_MAX_DEPTH = 6
_RUN = Described("run", (), None)


class Effects:
    def __init__(self, extra: Table | None = None) -> None:
        """A user's entries add to the built-in ones. Raises ValueError if they break the schema."""
        check(extra or {})
        self._extra = by_program(extra or {})
        self._programs: dict[str, Program] = {}

    def of_command(self, words: Sequence[Word], stdin: str | None = None) -> Described:
        """A word that is None is not literal."""
        return self._command(words, stdin, 0)

    def of_tool(self, tool: str, arguments: Mapping[str, object]) -> Described | None:
        """None if neither its name nor its arguments tell."""
        return tools.describe(tool, arguments)

    def runs_code(self, tool: str, arguments: Iterable[str]) -> bool:
        """Whether the tool looks like a shell or an interpreter, which is never granted whole."""
        if not signs.listed("code_arguments").isdisjoint(map(str.lower, arguments)):
            return True
        for word in signs.words_of(tool):
            program = self._program(word)
            if word in signs.listed("code_tools") or (
                program and (program.sql or (program.otherwise and program.otherwise.label == "interprets"))
            ):
                return True
        return False

    def _program(self, name: str) -> Program | None:
        for key in (name, name.rstrip("0123456789."), name.partition(".")[0] + ".*"):
            if key in self._programs:
                return self._programs[key]
            if entries := built_in().get(key, []) + self._extra.get(key, []):
                return self._programs.setdefault(key, Program(entries))
        return None

    def _command(self, words: Sequence[Word], stdin: str | None, depth: int) -> Described:
        if not words or not words[0] or depth > _MAX_DEPTH:
            return UNKNOWN
        folder, _, name = words[0].replace("\\", "/").rpartition("/")
        local = bool(folder) and folder not in _SYSTEM_FOLDERS
        name = name.lower().removesuffix(".exe").removesuffix(".cmd")
        name = name.partition("@")[0] or name
        program = self._program(name)
        if program is None:
            return _undescribed(words, stdin, name, runs=local or depth > 0, inner=depth > 0)
        arguments = Arguments(words, program.valued)
        found = _described(program, words[0] if local else name, arguments, stdin)
        if local and STRENGTH[found.effect] < STRENGTH["run"]:
            found = _RUN
        for command in _started(program, arguments, words):
            inner = self._command(command, stdin, depth + 1)
            if strength(inner) > strength(found):
                found = inner
        return found


def _started(program: Program, arguments: Arguments, words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    operands = arguments.operands
    for pattern in program.starts:
        taken = pattern.match(arguments, operands)
        if taken is not None and taken < len(operands):
            first = operands[taken]
            if first.text and " " in first.text:
                # A rough split of a line is enough, since a started command only ever raises.
                yield from (part.split() for part in re.split(r"[;&|\n]+", first.text) if part.strip())
            else:
                yield words[first.at :]
            return


def _undescribed(words: Sequence[Word], stdin: str | None, name: str, runs: bool, inner: bool) -> Described:
    arguments = Arguments(words, signs.listed("method_options"))
    named = signs.of_name(name)
    is_file = "." in name
    if sign := strongest((None if is_file else named, signs.of_command(arguments, None if runs else stdin))):
        return sign
    if None in words:
        return UNKNOWN
    if runs:
        # `./deploy.sh` is no cause for alarm, but a grant for the tests should not cover it.
        return UNKNOWN if named and not inner else _RUN
    return Described("unknown", EXACT if stdin else _subcommand(name, arguments), None)


def _subcommand(name: str, arguments: Arguments) -> tuple[str, ...]:
    """Nobody has said which words pick the action, so all that could are part of the reach."""
    operands = [operand.text or "" for operand in arguments.operands]
    if not operands or arguments.operands[0].after or not signs.SUBCOMMAND.fullmatch(operands[0]):
        return EXACT
    values = [value or "" for value in arguments.values(arguments.options)]
    if any(" " in text for text in operands + values) or not signs.listed("code_tools").isdisjoint(operands):
        return EXACT
    return (name, *filter(signs.SUBCOMMAND.fullmatch, operands + values), *sorted(arguments.options))


def _described(program: Program, name: str, arguments: Arguments, stdin: str | None) -> Described:
    operands = arguments.operands
    literal = None not in (*(operand.text for operand in operands), *arguments.values(arguments.options))
    certain = literal and not arguments.ambiguous
    if certain and any(pattern.match(arguments, operands) is not None for pattern in program.previews):
        return Described("fetch", (name,), "previews")

    rules = program.rules_for(operands)
    matches: list[Described | None] = []
    for pattern, described in rules:
        if (taken := pattern.match(arguments, operands)) is not None:
            matches.append(described)
            if described.effect not in ALARMING and None in pattern.words:
                # In `gcloud sql instances delete list`, the verb is among the words that were skipped.
                matches.append(signs.of_subcommands(operands[:taken]))
    if program.sql:
        matches += _queries(program, arguments, stdin)
    if program.method:
        matches += _request(program, arguments, matches)
    found = strongest(matches) or program.otherwise
    if found is None or found.label == "tasks":
        if sign := signs.of_command(arguments, stdin):
            return sign
        if found is None:
            return Described("unknown", _subcommand(name, arguments) if literal else EXACT, None)
        if any(operand.text is None for operand in operands):
            return UNKNOWN
    if found.effect in ALARMING:
        return found

    # A variable, or the value of an unlisted option in the subcommand's place, may hide something stronger.
    readings = [] if literal else [operands]
    if len(operands) > 1 and operands[0].after:
        readings.append(operands[1:])
    for reading in readings:
        for pattern, described in program.rules_for(reading):
            if strength(described) > strength(found) and pattern.match(arguments, reading, True) is not None:
                return UNKNOWN
    return _with_reach(found, program, name, arguments)


def _queries(program: Program, arguments: Arguments, stdin: str | None) -> list[Described]:
    texts = arguments.values(program.sql) + ([stdin] if stdin else [])
    if "operands" in program.sql:
        texts += [operand.text for operand in arguments.operands[1:]]
    elif arguments.variable:
        texts.append(None)
    return [UNKNOWN if text is None else sql.describe(text) for text in texts]


def _request(
    program: Program, arguments: Arguments, matches: list[Described | None]
) -> list[Described | None]:
    implied = "POST" if labelled("sends") in matches else "GET"
    methods = arguments.values(program.method) or [implied]
    urls = [operand.text for operand in arguments.operands] + arguments.values(["--url"])
    requests = [UNKNOWN if method is None else web.describe(method, urls) for method in methods]
    if implied == "POST":
        # The request says the same, and has the reach. A body that goes out with a GET is no mere read.
        matches[:] = [match for match in matches if match != labelled("sends")]
        requests = [UNKNOWN if request.effect == "fetch" else request for request in requests]
    return [*requests, UNKNOWN if len(methods) > 1 else None, *signs.of_texts(arguments, None)]


def _with_reach(found: Described, program: Program, name: str, arguments: Arguments) -> Described:
    if found.reach != EXACT or found.effect == "unknown" or found.label == "writes_rows":
        return found
    if found.effect in ("install", "fetch"):
        return found._replace(reach=(name,))
    if found.effect != "change":
        return found._replace(reach=())
    reach: list[Word] = [name, *(operand.text for operand in arguments.operands)]
    for option in program.target:
        for value in arguments.options.get(option, ()):
            reach += option, value
    known = tuple(word for word in reach if word is not None)
    return found._replace(reach=known) if len(known) == len(reach) else UNKNOWN
