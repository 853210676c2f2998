"""Describing a call by the table and the general signs."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby

from nodgate.core.effects import ALARMING, STRENGTH
from nodgate.policy.effects import signs, sql, tools, web
from nodgate.policy.effects.arguments import Arguments, Operand, Word
from nodgate.policy.effects.described import EXACT, UNKNOWN, Described, strength, strongest
from nodgate.policy.effects.schema import Program, Table, built_in, by_program, check, labelled
from nodgate.text import secrets

_SYSTEM_FOLDERS = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}
_MAX_DEPTH = 6
_MAX_LINE = 8000
_MAX_REACH = 32
# The usual options of curl and wget that take no value.
_WEB_FLAGS = re.compile(
    r"-[sSLkfiIvgGNq46#]++|-nv|--(?:silent|show-error|location|insecure|fail.*|include|head|verbose"
    r"|compressed|get|globoff|http[\d.]++|no-.*|quiet|spider)"
)
_YES = ("-y", "--yes")
_RUN = Described("run", (), None)


class Effects:
    def __init__(self, extra: Table | None = None) -> None:
        """A user's entries add to the built-in ones. Raises ValueError if they break the schema."""
        check(extra or {})
        self._extra = by_program(extra or {})
        self._programs: dict[str, Program] = {}
        self._names_interpreter = lru_cache(1024)(self._has_interpreter_word)

    def of_command(
        self, words: Sequence[Word], stdin: str | None = None, installed: bool = False
    ) -> Described:
        """A word that is None is not literal. What the likes of `npx` start may be `installed` already."""
        found = self._command(words, stdin, 0, installed)
        too_long = len(found.reach) > _MAX_REACH
        return found._replace(reach=EXACT) if too_long or _holds_secret(found.reach, words) else found

    def of_tool(self, tool: str, arguments: Mapping[str, object]) -> Described | None:
        """None if neither its name nor its arguments tell."""
        return tools.describe(tool, arguments)

    def runs_code(self, tool: str, arguments: Iterable[str]) -> bool:
        """Whether the tool looks like a shell or an interpreter, which is never granted whole."""
        takes_code = not signs.listed("code_arguments").isdisjoint(map(str.lower, arguments))
        return takes_code or self._names_interpreter(tool)

    def start_in(self, words: Sequence[Word]) -> tuple[int, bool] | None:
        """From which word on it may name a command to start, and whether one surely begins there."""
        if not words or not words[0]:
            return None
        program = self._program(_folder_and_name(words[0])[1])
        launching = signs.listed("launching")
        if program is None:
            launches = "--" in words and not launching.isdisjoint(words[: words.index("--")])
            return (words.index("--") + 1, True) if launches else (1, False)
        arguments = Arguments(words, program.valued)
        if first := _first_started(program, arguments):
            return first.at, not first.after and " " not in (first.text or "")
        return next(((o.at + 1, False) for o in arguments.operands[:2] if o.text in launching), None)

    def _has_interpreter_word(self, tool: str) -> bool:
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

    def _command(
        self, words: Sequence[Word], stdin: str | None, depth: int, installed: bool = False
    ) -> Described:
        if not words or not words[0] or depth > _MAX_DEPTH:
            return UNKNOWN
        folder, name = _folder_and_name(words[0])
        local = bool(folder) and folder not in _SYSTEM_FOLDERS
        program = self._program(name)
        if program is None:
            in_project = bool(folder) and not folder.startswith(("/", "~", ".."))
            return _undescribed(words, stdin, name, runs=in_project or depth > 0)
        arguments = Arguments(words, program.valued)
        found = _described(program, words[0] if local else name, arguments, stdin)
        is_vague = found.effect == "unknown" and _only_introduces(words)
        if is_vague or (local and STRENGTH[found.effect] < STRENGTH["run"]):
            found = _RUN
        started = _started(program, arguments, words)
        # Where no script has the name, `yarn vercel` starts that program.
        if found.label in ("tasks", "changes_data") and program.starts and arguments.operands:
            first, *rest = arguments.operands
            first = rest[0] if first.text == "run" and rest else first
            started += [words[first.at :]] if first.text in signs.listed("node_programs") else []
        for command in started:
            inner = self._command(command, stdin, depth + 1)
            if strength(inner) > strength(found) or (found.reach == () and inner.label == "launches_package"):
                found = inner
        return found if installed else _with_package(found, program, arguments, words)


def _with_package(
    found: Described, program: Program, arguments: Arguments, words: Sequence[Word]
) -> Described:
    """A download is none of the project's code, so a grant keeps to the words that pick it."""
    operands = arguments.operands
    matches = (pattern.match(arguments, operands) for pattern in program.launches)
    taken = next((length for length in matches if length is not None), len(operands))
    if taken == len(operands) or found.effect in ALARMING or found.reach == EXACT:
        return found
    # In `npx --registry URL frob`, the first operand is only the option's value.
    last = next((operand for operand in operands[taken:] if operand.after in ("", *_YES)), operands[-1])
    own = Arguments(words[: last.at + 1], program.valued)
    if all(pattern.match(own, own.operands) is None for pattern in program.launches):
        return found  # The option is the started program's, as in `uv run gunicorn -w 4`.
    picks = [*words[: last.at + 1], *arguments.values(["--package"])]
    if None in picks:
        return UNKNOWN
    package = tuple(word for word in picks if word and word not in _YES)
    if STRENGTH[found.effect] <= STRENGTH["run"]:
        return labelled("launches_package")._replace(reach=(*package, *found.reach))
    reach = (*package, *found.reach[found.reach[:1] == package[-1:] :])
    if found.effect in ("fetch", "unknown"):  # With a download, it does more than read.
        return Described("unknown", reach, "launches_package")
    return found._replace(reach=reach)


def _folder_and_name(path: str) -> tuple[str, str]:
    folder, _, name = path.replace("\\", "/").rpartition("/")
    name = name.lower().removesuffix(".exe").removesuffix(".cmd")
    return folder, name.partition("@")[0] or name


def _holds_secret(reach: tuple[str, ...], words: Sequence[Word]) -> bool:
    """A reach is stored and shown, and away from its `--password` no mask would find a value."""
    if len(reach) < 2:
        return False
    line = " ".join(filter(None, words))
    masked, shown = secrets.mask(line), " ".join(reach)
    hidden = masked != line and any(masked.count(word) < line.count(word) for word in set(reach))
    return hidden or secrets.mask(shown) != shown


def _first_started(program: Program, arguments: Arguments) -> Operand | None:
    operands = arguments.operands
    taken = (pattern.match(arguments, operands) for pattern in program.starts)
    return next((operands[count] for count in taken if count is not None and count < len(operands)), None)


def _started(program: Program, arguments: Arguments, words: Sequence[Word]) -> list[Sequence[Word]]:
    if not (first := _first_started(program, arguments)):
        return []
    return _commands_in(first.text) if first.text and " " in first.text else [words[first.at :]]


def _commands_in(line: str) -> list[Sequence[Word]]:
    """A rough split is enough, since a started command only ever raises the effect."""
    lexer = shlex.shlex(line[:_MAX_LINE], posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    try:
        runs = groupby(lexer, key=lambda word: not word.strip(";&|\n"))
        return [list(words) for separates, words in runs if not separates]
    except ValueError:
        return [[None]]


def _undescribed(words: Sequence[Word], stdin: str | None, name: str, runs: bool) -> Described:
    arguments = Arguments(words, signs.listed("method_options"))
    is_script = "." in name and runs
    named = signs.of_program(name.removesuffix(".rb"))  # By itself, `rb` removes a bucket.
    sign = strongest(
        (None if is_script else named, signs.of_command(arguments, None if runs else stdin, name))
    )
    if sign:
        # It may not know the option, so it is still asked about each time.
        asks_help = words[-1] == "--help" and "--help" in arguments.written - arguments.doubtful
        return UNKNOWN if asks_help and not named and not sign.critical else sign
    if None in words:
        return UNKNOWN
    if runs or _only_introduces(words):
        # `deploy.py` is no cause for alarm, but a grant for the tests should not cover it.
        names = [
            name,
            *(text for text, _, after in arguments.operands[:2] if not after and "." not in str(text)),
        ]
        return UNKNOWN if named or any(map(signs.names_a_change, names)) else _RUN
    return Described("unknown", EXACT if stdin else _subcommand(words[0] or name, arguments), None)


def _only_introduces(words: Sequence[Word]) -> bool:
    return len(words) == 2 and words[1] in ("--version", "--help")


def _subcommand(name: str, arguments: Arguments) -> tuple[str, ...]:
    """Nobody has said which words pick the action, so all that could are part of the reach."""
    operands = [operand.text or "" for operand in arguments.operands]
    if not operands or arguments.operands[0].after or not signs.SUBCOMMAND.fullmatch(operands[0]):
        return EXACT
    values = [value or "" for value in arguments.values(arguments.options)]
    if any(" " in text for text in operands + values) or not signs.listed("code_tools").isdisjoint(operands):
        return EXACT
    return (name, *filter(signs.SUBCOMMAND.fullmatch, operands + values), *sorted(arguments.written))


def _described(program: Program, name: str, arguments: Arguments, stdin: str | None) -> Described:
    operands = arguments.operands
    literal = None not in (*(operand.text for operand in operands), *arguments.values(arguments.options))
    for pattern in program.previews if literal and not arguments.ambiguous else ():
        if pattern.match(arguments, operands) is not None:
            # In `gh pr merge --subject --help`, the last word is only the subject.
            doubtful = any(options.names & arguments.doubtful for options in pattern.needed)
            # A dry run may start the project's hooks and build, which a grant for reads must not.
            is_help = not pattern.needed or arguments.written <= {"--help", "--version"}
            return UNKNOWN if doubtful else Described("fetch", (name,) if is_help else EXACT, "previews")

    rules = program.rules_for(operands)
    matches: list[Described | None] = []
    for pattern, described in rules:
        if (taken := pattern.match(arguments, operands)) is not None:
            matches.append(described)
            if described.effect not in ALARMING and pattern.skips:
                # In `gcloud sql instances delete list`, the verb is among the words that were skipped.
                matches.append(signs.of_subcommands(operands[1:taken]))
    if program.sql:
        matches += _queries(program, arguments, stdin)
    if program.method:
        matches += _request(program, arguments, matches)
    found = strongest(matches) or program.otherwise
    if found is None:
        reach = _subcommand(name, arguments) if literal and not stdin else EXACT
        return signs.of_command(arguments, stdin) or Described("unknown", reach, None)
    if found.label == "tasks" or (found == UNKNOWN and program.otherwise == labelled("tasks")):
        if sign := signs.of_tasks(arguments):
            return sign
        if any(operand.text is None for operand in operands):
            return UNKNOWN
        if found.label == "tasks" and any(signs.names_a_change(operand.text) for operand in operands):
            found = labelled("changes_data")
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
    # In `-A -o b.example/a.txt`, the last word is a URL.
    may_hide_url = arguments.ambiguous or not all(map(_WEB_FLAGS.fullmatch, arguments.before_valued))
    doubt = UNKNOWN if len(methods) > 1 or may_hide_url else None
    return [*requests, doubt, *signs.of_texts(arguments, None)]


def _with_reach(found: Described, program: Program, name: str, arguments: Arguments) -> Described:
    # What a write to a database does lies in its SQL or its script, so it stays exact.
    if found.reach != EXACT or found.effect == "unknown" or found.label in ("writes_rows", "changes_data"):
        return found
    if any(pattern.match(arguments, arguments.operands) is not None for pattern in program.exact):
        return found
    if found.effect not in ("install", "fetch", "change"):
        return found._replace(reach=())
    if found.effect == "change" and ("--all" in arguments.written or any(signs.of_options(arguments))):
        return found  # The words of the reach would not tell it from a milder call.
    if found.label == "signals":  # A process id never comes again, so it would make a grant useless.
        return found._replace(reach=(name,))
    targets = [word for key in program.target for value in arguments.values([key]) for word in (key, value)]
    operands = [operand.text for operand in arguments.operands]
    values = arguments.values(arguments.options)
    # A database client takes the database's name as an operand.
    if found.effect == "change" or (program.sql and "operands" not in program.sql):
        reach = [name, *operands, *targets, *web.hosts_in(values)]
    elif any(pattern.match(arguments, arguments.operands) is not None for pattern in program.narrow):
        reach = [name, *_kind_of_read(arguments), *web.hosts_in(operands + values)]
    else:
        reach = [name, *targets, *web.hosts_in(operands + values)]
    known = tuple(word for word in reach if word is not None)
    return found._replace(reach=known) if len(known) == len(reach) else UNKNOWN


def _kind_of_read(arguments: Arguments) -> Iterator[Word]:
    """All that may pick what it prints, less the IDs and dates that follow options."""
    for number, (text, _, after) in enumerate(arguments.operands):
        if number < 2 or not after or not text or not any(map(str.isdigit, text)):
            yield text
    for name, values in sorted(arguments.options.items()):
        if values or name in arguments.written:
            yield from (name, *values)
