"""The commands of a line, each with what it starts and the files that it names."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from nodgate.disk import AND_MORE, MAX_PATH, normal
from nodgate.disk.names import fold, simple_glob
from nodgate.disk.state import FOLDER
from nodgate.policy.files import UNKNOWN_TARGET, Files, Search, Target
from nodgate.policy.shell import git, other_shells, syntax, usage, wrappers
from nodgate.policy.shell.find_results import READERS, handed_over, tests_before_action, tests_before_xargs
from nodgate.policy.shell.syntax import Command
from nodgate.policy.shell.words import UNKNOWN, Word

Folders = frozenset[str]
"""Where the shell may be. The empty string is a folder that is not known."""

MAX_LINE = 200_000

_NO_QUOTES = dict.fromkeys(map(ord, "\\'\""))
_ANYWHERE: Folders = frozenset([""])
_MAX_FOLDERS = 16
_NOT_FILES = ("-", "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
# Their input may be a script for a shell elsewhere, whose commands no rule has seen.
_FEED_A_SHELL = ("ssh", "docker", "docker-compose", "podman", "kubectl", "oc")
_PLAIN_COPY = {"-r", "-f", "-n", "-v", "-p", "-i"}
# These neither print nor change what is in their files.
_TAKES_NAMES = re.compile(
    r"(?:touch|chmod [46]00|git (?:rm(?: -r)? --cached|restore --staged|reset HEAD))"
    r"(?: (?:-[rfq]|--|--quiet|--ignore-unmatch|[^ -][^ ]*+))++"
)
# Data only, since a script may be run next.
_SAVED = re.compile(r"/dev/null|[\w./][\w./-]*\.(?:json|html|xml|txt|csv|log|md|pdf|png|jpe?g|svg|webp)")
_FINDS_A_PORTS_PROCESSES = re.compile(r"lsof -t(?: -)?i ?(?:tcp)?:\d+(?:,\d+)*+(?: -sTCP:LISTEN)?")
_DELETES_CACHES = re.compile(
    r"find [\w./][\w./-]*+(?: -type [df])? -name (?:__pycache__|\*\.py[co]|\.pytest_cache|\.DS_Store)"
    r"(?: -type [df])? (?:-delete|-exec rm(?: -[rf]++)? \{\} [+;])"
)


class Step(Struct, eq=False, gc=False):
    """Holds tuples and no cycle: on a long line, the garbage collector would stop every thread."""

    words: Sequence[Word]
    usage: usage.Usage
    plain: bool
    """Whether it is nothing but literal words and file globs."""
    piped: bool
    texts: tuple[str, ...]
    """The words, as far as they are literal."""
    targets: Sequence[Target] = ()
    inner: Sequence["Step"] = ()
    reach: int = 0
    """The position of the innermost program among the words."""
    takes_names: bool = False
    """Whether, with its options, it prints no file's content."""
    acts_on: Literal["processes", "caches"] | None = None
    """What `xargs` or `find` will give it, if only the kind is known."""
    only_feeds: bool = False
    """Whether it is a `find` whose one `-exec` hands a reader files that are judged as if it named them."""
    simple: bool = False
    """Whether it is plain, but for redirects, literal assignments and `&`."""
    folders: Folders = _ANYWHERE
    stdin: str | None = None
    assignments: tuple[tuple[str, str], ...] = ()
    redirects: tuple[tuple[Target, bool], ...] = ()
    """The files that they write, each with whether it is emptied first."""
    unread: str = ""
    """Of a line that is too long to parse, the folded text without quotes."""
    unsafe_files: bool = False
    """Whether files make it do more than its words say, as when a glob finds one named like an option."""
    aliases: Sequence["Step"] = ()
    """The same command under PowerShell's other names for it."""

    @property
    def literal(self) -> bool:
        return self.plain or self.simple

    @property
    def only_names(self) -> bool:
        """Whether it neither reads nor changes what is in its files, like `ls`."""
        return (
            self.plain
            and self.usage.unsafe < 0
            and (self.usage.program.reads != "content" or self.takes_names)
        )

    @property
    def has_unsafe_words(self) -> bool:
        """A `~` keeps a rule from allowing it, but hides nothing from a person who grants the folder."""
        name = self.usage.name
        if self.usage.unsafe < 0:
            return False
        if self.inner:
            return not (self.only_feeds or (name == "sh" and self.texts[1:-1] in (("-c",), ("-lc",))))
        words = [replace(word, home=False) for word in self.words]
        for at in _saved_by_curl(words) if name == "curl" else ():
            words[at - 1] = Word("-s")
        return words == list(self.words) or usage.read(words).unsafe >= 0 or self.unsafe_files

    def with_inner(self) -> Iterator["Step"]:
        yield self
        for step in self.inner:
            yield from step.with_inner()


def steps(
    line: str | Sequence[Word], folders: Folders, files: Files, depth: int = 0, on_windows: bool = False
) -> list[Step]:
    if depth > syntax.MAX_NESTING:
        line = [UNKNOWN]
    if (len(line) if isinstance(line, str) else sum(len(word.text) + 1 for word in line)) > MAX_LINE:
        return [_unread(line, folders, files)]
    commands = other_shells.read(line, on_windows) if isinstance(line, str) else [Command(list(line))]
    if commands[0].unread:
        return [_unread(line, folders, files)]
    found, here, visited = [], folders, folders
    arrived: Folders | None = None
    known: dict[object, Step] = {}
    source: Step | None = None
    stale = False
    commands.reverse()
    while commands:  # Taken off one by one, since freeing a long list at once would hold up other threads.
        command = commands.pop()
        # Only after `cd x &&` is the shell surely in x. A cd may fail, or run in a subshell.
        if command.before == ("&&",):
            here = arrived or here
        elif arrived or command.before not in (("|",), ("|&",)):
            here = visited
        piped = "|" in command.before or "|&" in command.before
        source = source if command.before == ("|",) and not command.rewired else None
        key: tuple[object, ...] = (
            *command.words,
            command.plain,
            command.files,
            command.stdin,
            piped,
            here,
            source,
        )
        key += (command.simple, command.outputs, command.assignments)
        if (step := known.get(key)) is None:
            step = known[key] = _step(command, piped, here, files, depth)
            if source and step.plain and step.texts[:1] == ("xargs",) and step.inner:
                _feed_xargs(step, source, here, files)
            elif step.plain and step.texts[:1] == ("find",) and len(step.inner) == 1:
                _feed_action(step, here, files)
            if step.plain and step.texts[:1] == ("find",) and _spells(_DELETES_CACHES, step):
                for each in step.with_inner():
                    each.acts_on = "caches"
        found.append(step)
        for inner in step.with_inner():
            if stale and any(target.search and target.search.git for target in inner.targets):
                inner.targets = tuple(_unlisted(target) for target in inner.targets)
            stale = stale or _changes_repository(inner)
        # With `2>&1`, its complaints would be taken for paths.
        source = (
            step if step.plain and step.texts[:1] in (("find",), ("lsof",)) and not command.rewired else None
        )
        arrived = None
        if mover := next((s for s in step.with_inner() if s.usage.name in ("cd", "pushd", "popd")), None):
            arrived = _enter(here, _destination(mover))
            visited = _ANYWHERE if len(visited | arrived) > _MAX_FOLDERS else visited | arrived
            if mover is not step or piped or command.both or {"||", "!"} & set(command.before):
                arrived = visited
    return found


def _unread(line: str | Sequence[Word], folders: Folders, files: Files) -> Step:
    [whole] = steps([UNKNOWN], folders, files)
    text = line if isinstance(line, str) else " ".join(word.text for word in line)
    whole.unread = fold(text.replace("\\\n", "").translate(_NO_QUOTES))
    return whole


def _changes_repository(step: Step) -> bool:
    words = [operand.word.text for operand in step.usage.operands[:2]] if step.usage.name == "git" else []
    if words[:1] == ["stash"]:
        return words[1:] not in (["list"], ["show"])
    return not git.CHANGE_FILES.isdisjoint(words[:1])


def _unlisted(target: Target) -> Target:
    prints_files = target.search and target.search.git and not target.search.prints_urls
    return replace(target, search=git.UNLISTED) if prints_files else target


def _spells(pattern: re.Pattern[str], step: Step) -> bool:
    return not any(" " in text for text in step.texts) and bool(pattern.fullmatch(" ".join(step.texts)))


def _feed_xargs(xargs: Step, source: Step, folders: Folders, files: Files) -> None:
    if source.texts[0] == "lsof":
        if xargs.texts[1:2] == ("kill",) and _spells(_FINDS_A_PORTS_PROCESSES, source):
            xargs.inner[0].acts_on = "processes"
    elif (tests := tests_before_xargs(source.words, set(xargs.texts[1 : xargs.reach]))) is not None:
        _feed(xargs.inner[0], tests, "-0" not in xargs.texts[: xargs.reach], folders, files)


def _feed_action(find: Step, folders: Folders, files: Files) -> None:
    if (tests := tests_before_action(find.words, find.reach)) is not None:
        find.only_feeds = _feed(find.inner[0], tests, False, folders, files)
        if find.only_feeds:
            find.targets = _step(Command([find.words[0], *tests]), False, folders, files, 0).targets


def _feed(reader: Step, tests: Sequence[Word], splits: bool, folders: Folders, files: Files) -> bool:
    """The files that `find` puts in place of a reader's last word can be listed, like those of a glob."""
    if reader.usage.name not in READERS or reader.usage.search or len(reader.texts) != len(reader.words) - 1:
        return False
    targets = list(_step(Command(list(reader.words[:-1])), True, folders, files, 0).targets)
    for folder in folders:
        if (paths := handed_over(tests, splits, folder, files)) is None:
            return False
        targets += (files.target(os.path.join(folder, path), listed=True) for path in paths)
    reader.targets, reader.plain = tuple(targets), True
    return True


def _destination(step: Step) -> Word:
    words = step.words
    simple = step.usage.name != "popd" and len(words) == 2 and not words[1].text.startswith(("-", "+"))
    return words[1] if simple else UNKNOWN


def _enter(folders: Folders, word: Word) -> Folders:
    paths = {os.path.join(folder, word.text) for folder in folders}
    if not word.known or word.glob or len(paths) > _MAX_FOLDERS or any(len(p) > MAX_PATH for p in paths):
        return _ANYWHERE
    # `cd link/..` goes back to where it began, unless that fails.
    return frozenset({normal(path) for path in paths} | {path for path in paths if ".." in path})


def _step(command: Command, piped: bool, folders: Folders, files: Files, depth: int) -> Step:
    words = tuple(command.words)
    use = usage.read(words) if words else usage.Usage("")
    wrapped = wrappers.unwrap(words, use, command.stdin)
    texts = tuple(w.text for w in takewhile(lambda w: w.known, words))
    known = use.name is not None and len(texts) == len(words)
    step = Step(words, use, command.plain and known, piped, texts, simple=command.simple and known)
    step.aliases = tuple(
        Step(alias, usage.read(alias), False, piped, tuple(word.text for word in alias if word.known))
        for alias in command.aliases
    )
    step.stdin, step.assignments = command.stdin, command.assignments
    step.plain &= command.stdin is None or use.name not in _FEED_A_SHELL
    if command.outputs:
        step.redirects = tuple(
            (target, empties)
            for word, empties in command.outputs
            for target in _outputs(word, command, folders, files)
        )
    for at in _saved_by_curl(words) if use.name == "curl" else ():
        step.redirects += tuple((target, True) for target in _outputs(words[at], command, folders, files))
    targets: list[Target] = []
    for word in _spelled_out(command.files):
        targets += _targets(word, folders, files, None, True)
    for word in use.folders:
        folders = _enter(folders, word)
    step.folders = folders
    for word in _spelled_out(use.files):
        targets += _targets(word, folders, files, use.search, use.program.reads == "content")
    if use.name in ("cp", "mv") and use.search:
        targets = _into_folder(targets, use, folders, files)
    if use.name in ("cd", "pushd") and _destination(step) is UNKNOWN:
        targets.append(UNKNOWN_TARGET)

    if risky := list(_risky_globs(words, use, folders, files)):
        use.unsafe, step.unsafe_files = max(use.unsafe, *risky), True
    for folder in folders if use.name == "git" and use.operands else ():
        if git.may_do_more(use, folder, files):
            use.unsafe, step.unsafe_files = len(words), True
        subcommand = words[use.operands[0].at :]
        if printing := git.prints(subcommand, folder, files):
            targets.append(
                files.target(os.path.join(folder, "."), printing if use.unsafe < 0 else git.UNLISTED)
            )
        step.takes_names = not printing and subcommand[0].text in git.TAKE_NAMES
    if use.name in ("git", "touch", "chmod") and not any(word.glob for word in words):
        step.takes_names |= _spells(_TAKES_NAMES, step)

    moved = use.name in ("find", "fd", "ssh", "chroot") or bool({"-C", "-D", "--chdir"} & use.options.keys())
    inside: list[Step] = []
    for at, inner in wrapped:
        inner_folders = folders | _ANYWHERE if moved and use.unsafe > 0 else folders
        found = steps(inner, inner_folders, files, depth + 1, use.name in ("powershell", "pwsh", "cmd"))
        inside += found
        step.reach = at
        if command.stdin is not None and inner != command.stdin:
            for started in (each for first in found for each in first.with_inner()):
                started.stdin = command.stdin if started.stdin is None else started.stdin
        if not isinstance(inner, str):
            found[0].piped = piped
            step.reach += found[0].reach
            if found[0].usage.unsafe >= 0:
                use.unsafe = max(use.unsafe, at + found[0].usage.unsafe)
    step.targets, step.inner = tuple(targets), tuple(inside)
    return step


def _saved_by_curl(words: Sequence[Word]) -> list[int]:
    """The positions of the files that `-o` fills just as a redirect would."""
    if any(word.text.startswith(("--output-", "--cr", "--expand", "--remove")) for word in words):
        return []
    return [
        at for at in range(2, len(words)) if words[at - 1].text == "-o" and _SAVED.fullmatch(words[at].text)
    ]


def _into_folder(targets: list[Target], use: usage.Usage, folders: Folders, files: Files) -> list[Target]:
    """What is moved into a folder reaches only its own name there, so `mv notes ~` leaves the rest alone."""
    texts = [operand.word.text for operand in use.operands]
    takes_contents = any(text.rpartition("/")[2] in ("", ".", "..") for text in texts[:-1])
    if len(folders) > 1 or takes_contents or not texts or not use.options.keys() <= _PLAIN_COPY:
        return targets
    into = files.target(os.path.join(*folders, texts[-1]), use.search)
    if targets.count(into) != 1 or files.state(Target(into.forms[-1:], into.known, into.placed)) != [FOLDER]:
        return targets
    others = [target for target in targets if target != into]
    names = {os.path.basename(target.forms[0]) for target in others if target.known}
    made = (files.target(f"{into.forms[0]}/{name}", use.search) for name in sorted(names))
    return [*others, *made, replace(into, search=None)]


def _outputs(word: Word, command: Command, folders: Folders, files: Files) -> Iterable[Target]:
    if word.text == "-":
        return [files.target(os.path.join(folder, "-")) for folder in folders]
    # In `< a > /dev/stdin`, the second redirect empties the file of the first.
    if word.glob or (word.text in _NOT_FILES and len(command.files) > 1):
        return [UNKNOWN_TARGET]
    return [*_targets(word, folders, files, None, True), *[UNKNOWN_TARGET] * word.home]


def _risky_globs(words: Sequence[Word], use: usage.Usage, folders: Folders, files: Files) -> Iterator[int]:
    """Those that files could turn into other options, or that could push words out of their places."""
    for at, word in enumerate(words):
        if not word.glob:
            continue
        listings = (files.expand(folder, word.text) for folder in folders)
        if at in use.values:
            risky = len(word.alternatives()) > 1 or any(names != [] for names in listings)
        elif word.text[0] == "-":
            risky = any(listings)
        elif word.text[0] in "*?[" and (use.program.unsafe or use.program.recursive or use.program.flags):
            # A file named `--output=x` turns `*` into an option.
            risky = any(names is None or any(n[:1] in ("-", AND_MORE) for n in names) for names in listings)
        else:
            continue
        yield from [at] if risky else []


def _spelled_out(words: Sequence[Word]) -> Iterable[Word]:
    """Each once. Braces also count as they stand, since a quote or another shell may leave them so."""
    return dict.fromkeys(each for word in words for each in (word, *word.alternatives()))


def _targets(
    word: Word, folders: Folders, files: Files, search: Search | None, reads: bool
) -> Iterator[Target]:
    text = word.text
    if text in _NOT_FILES:
        return
    # In older shells `.*` takes in `..`, and in zsh `***` follows symlinks.
    climbs = word.glob and any(
        part == "***" or (part.startswith(".") and part != ".." and fnmatchcase("..", simple_glob(part)))
        for part in text.split("/")
    )
    # To zsh, `=name` is the path of that program.
    if not word.known or climbs or (text[:1] == "=" and text[1:2].isalnum()):
        yield Target((normal(text[-MAX_PATH:]).lstrip("/"),), known=False, placed=False)
        return
    for folder in folders:
        names = files.expand(folder, text) if word.glob else []
        yield files.target(os.path.join(folder, text), search, wild=names is None and reads)
        for name in names or ():
            if name != AND_MORE:
                yield files.target(os.path.join(folder, name), search, listed=True)
            elif reads:
                yield UNKNOWN_TARGET
