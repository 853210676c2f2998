"""How broad a grant may be: which scopes a call offers, and which later calls a grant covers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.effects import ALARMING, STRENGTH, Effect
from nodgate.core.grants import REMARKS, Grant, Scope
from nodgate.core.once import Once
from nodgate.core.request_fields import Permit
from nodgate.core.verdict import Part, Reach, Verdict
from nodgate.text import jsonvalue, secrets

PREFIX_WORDS = 3
MOST_PERMITS = 4
"""A card must spell out every one."""

RunsCode = Callable[[str, Iterable[str]], bool]
"""Whether a tool or program, with arguments of these names, runs whatever it is given."""

_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:._-]{0,39}")
_PROGRAM = re.compile(r"(?:.*/)?([A-Za-z]{1,20})[\d.]*(?:\.exe)?")
_ASSIGNMENT = re.compile(r"\w+=")
_BARE_SHELL = jsonvalue.digest(["Bash", {}])
_MOST_USEFUL_FIRST: tuple[Scope, ...] = ("effect", "prefix", "call", "tool")
# In the name of a tool or an argument: it may move money, write to people or take a program.
_WEIGHTY = re.compile(
    r"pay|refund|charge|transfer|withdraw|buy|sell|trade|swap|invoice|subscri|checkout|amount|price|currency"
    r"|quantity|wallet|(?:place|create|submit|cancel).?order|send|reply|forward|mail|sms|tweet|post.?message"
    r"|recipient|invite|share|permission|\bto\b|invoke|manifest|\bpipeline\b|\bfilter\b",
    re.IGNORECASE,
)
# Names of arguments that pick what a tool acts on, what it does, and how drastically.
_TARGETS = re.compile(
    r"(?:owner|org(?:anization)?|repo(?:sitory)?|branch|base|ref|project|account|workspace|app|db|database"
    r"|collection|table|bucket|cluster|context|namespace|env(?:ironment)?|host|region|profile|domain|endpoint"
    r"|mode|service|event|role|visibility|resource|tool)(?:_?(?:id|name|slug|type))?|ur[il]",
    re.IGNORECASE,
)
_ACTIONS = re.compile(
    r"(?:action|operation|op|verb|method|state|status)(?:_?(?:id|type|name))?|\$out|\$merge", re.IGNORECASE
)
_SWITCHES = re.compile(
    r"force|overwrite|replace|archive|trash|delete|remove|purge|prune|drop|permanent|recursive|cascade|hard"
    r"|confirm|dry.?run|public|private|publish|prod|admin|active|enable|disable",
    re.IGNORECASE,
)
_ON_OR_OFF = (True, False, "true", "false", "yes", "no")
_MILD = ("read", "edit", "fetch")
_PLACES = frozenset({"path", "paths", "file_path", "notebook_path", "absolute_path", "dir_path"})


class Offered(NamedTuple):
    scopes: tuple[Scope, ...] = ()
    prefix: tuple[str, ...] = ()
    permits: tuple[Permit, ...] = ()


def leading_words(part: Part) -> tuple[str, ...]:
    """The program, and the words after it that may be its subcommand."""
    program, *rest = (part.words or ("",))[:PREFIX_WORDS]
    if not _SUBCOMMAND.fullmatch(program):
        return ()
    return (program, *takewhile(lambda word: _SUBCOMMAND.fullmatch(word) and "." not in word, rest))


def prefix_of(part: Part, runs_code: RunsCode) -> tuple[str, ...]:
    """The prefix that can be granted from a command, if any."""
    prefix = leading_words(part)
    if not prefix or not _shows_all(part, len(prefix), runs_code):
        return ()
    # A program's bare name says what it does only for the likes of a test runner.
    too_wide = len(prefix) == 1 and part.effect != "run"
    named = [word for at, word in enumerate(prefix) if (at, word) != (1, "run")]
    if too_wide or _names_interpreter(named, runs_code) or secrets.mask(text := " ".join(prefix)) != text:
        return ()
    return prefix


def _names_interpreter(words: Iterable[str], runs_code: RunsCode) -> bool:
    return any((name := _PROGRAM.fullmatch(word[-64:])) and runs_code(name[1], ()) for word in set(words))


def _shows_all(part: Part, length: int, runs_code: RunsCode) -> bool:
    """Whether the words after a prefix start no other program. A variable can hold what a recipe runs."""
    rest = (part.words or ())[length:]
    assigns = part.effect == "run" and any(map(_ASSIGNMENT.match, rest))
    return part.plain and not assigns and not _names_interpreter(rest, runs_code)


def _shown(part: Part) -> str:
    """A branch or a host alone does not say what is done to it."""
    shown, command = part.shown_reach, leading_words(part)
    if part.effect == "change" and command and not shown.startswith(f"{command[0]} "):
        shown = f"{' '.join(command)} ({shown})"
    shown, is_exact = secrets.mask(shown), (part.reach or ())[1:2] == ("",)
    # A mask's mark would be escaped in a button. The card shows the command anyway.
    return "" if is_exact and "⟦" in shown else shown[:200]


@lru_cache(4096)
def _key_of(effect: Effect, reach: Reach) -> str:
    return jsonvalue.digest((effect, reach))[:32]


def _permit(part: Part) -> Permit:
    return Permit(part.effect, _key_of(part.effect, part.reach or ()), _shown(part))


def _scopes(**on_offer: object) -> tuple[Scope, ...]:
    return tuple(scope for scope in _MOST_USEFUL_FIRST if on_offer.get(scope))


@lru_cache(1024)
def _offered_for_tool(tool: str, part: Part, exact: bool, takes_code: bool, names: frozenset[str]) -> Offered:
    """Its answer is the same for most calls of a tool."""
    permits = () if part.reach is None else (_permit(part),)
    # A tool whose reach is a host or a folder is granted for that place only.
    if permits:
        whole = bool(shown := permits[0].shown_reach) and tool.startswith(shown) and not takes_code
    else:
        whole = part.effect in ("unknown", *ALARMING) and _PLACES.isdisjoint(names) and not takes_code
    # An MCP server's tool is like a program's subcommand, and is granted by its effect. An application's
    # own tool may do anything, so like a weighty one it is first offered as that very call.
    is_routine = "." in tool and not any(map(_WEIGHTY.search, (tool, *names)))
    by_effect = permits and (is_routine or not whole or part.effect != "unknown")
    return Offered(_scopes(effect=by_effect, call=exact, tool=whole), (), permits)


def _choices_in(arguments: Mapping[str, Any]) -> set[tuple[str, str]]:
    """The arguments that pick a target, and at any depth those that pick an action or make it drastic."""
    found = set()
    waiting: list[Any] = [arguments]
    while waiting:
        item = waiting.pop()
        for name, value in item.items() if isinstance(item, Mapping) else (("", each) for each in item):
            picks = _ACTIONS.fullmatch(name) or (item is arguments and _TARGETS.fullmatch(name))
            if picks or (value in _ON_OR_OFF and _SWITCHES.search(name)):
                text = value if isinstance(value, str) else jsonvalue.dumps(value)
                # Of a page's address, only the host. With a method, it is an API's.
                is_page = (
                    text.startswith(("http://", "https://"))
                    and name != "endpoint"
                    and "method" not in arguments
                )
                found.add((name, "/".join(text.split("/", 3)[:3]) if is_page else text))
            elif isinstance(value, Mapping | list):
                waiting.append(value)
    return found


def _grants_for(part: Part) -> set[tuple[Effect, Reach]]:
    """The effect and reach of each grant that would cover the part."""
    return {*part.wider, *([] if part.reach is None else [(part.effect, part.reach)])}


def _within(effect: str, origin: str) -> bool:
    """`STRENGTH` would not do here: whoever may fetch may not therefore run code."""
    return effect in (origin, "read") or (effect in _MILD and origin not in _MILD)


def is_stronger(effect: str, than: str) -> bool:
    ranks: Mapping[Any, int] = STRENGTH
    return ranks[effect] > ranks[than]


class Breadth:
    """The grants that one call can give, and those that cover it. Hashes are computed on first use."""

    def __init__(
        self, tool: str, arguments: Mapping[str, Any], verdict: Verdict, project: str, runs_code: RunsCode
    ) -> None:
        self._tool, self._arguments, self._verdict = tool, arguments, verdict
        self._project, self._runs_code = project, runs_code
        self.granted: set[Part] = set()
        """The parts that grants cover already."""

    def precompute(self) -> None:
        """For a large call, before it joins the writer's queue."""
        _ = self.keys

    @Once
    def _whole_tool(self) -> bool:
        """Whether it may be granted whole: no shell, no interpreter, and no argument read as a command."""
        parts = self._verdict.parts
        return len(parts) == 1 and not parts[0].words and not self._runs_code(self._tool, self._arguments)

    @Once
    def _command_context(self) -> str | None:
        """A hash of the tool and the arguments beside its command, such as a host. None for no command."""
        line = next((name for name in ("command", "cmd") if name in self._arguments), None)
        ignored = {line, "args", *REMARKS}
        return line and jsonvalue.digest(
            [self._tool, {name: value for name, value in self._arguments.items() if name not in ignored}]
        )

    @Once
    def _choices(self) -> list[tuple[str, str]]:
        """For an MCP tool that nobody has described, the arguments that stand for subcommand and target."""
        is_undescribed = "." in self._tool and self._verdict.effect == "unknown" and not self._command_context
        return sorted(_choices_in(self._arguments)) if is_undescribed else []

    @Once
    def _effect_context(self) -> str:
        """An effect is granted for a host's shell and other tools alike, unless more arguments differ."""
        if self._choices:
            return jsonvalue.digest(self._choices)
        is_hosts_shell = tool_names.is_shell(self._tool) and "." not in self._tool
        is_bare = self._arguments.keys() <= {"command", "args", *REMARKS}
        return (
            _BARE_SHELL
            if not self._command_context or (is_hosts_shell and is_bare)
            else self._command_context
        )

    def key(self, scope: Scope, prefix: tuple[str, ...] = ()) -> str:
        """The key under which a grant of this scope is stored. One for the very call has its digest."""
        if scope == "prefix":
            return jsonvalue.digest([scope, self._command_context, prefix])
        return jsonvalue.digest([scope, self._tool if scope == "tool" else self._effect_context])

    @Once
    def keys(self) -> list[str]:
        """The key of every grant that might cover a part of the call."""
        starts = {
            leading_words(part) for part in set(self._verdict.parts) if part.plain and self._command_context
        }
        prefixes = {words[: n + 1] for words in starts for n in range(len(words))}
        whole = [self.key("tool")] if self._whole_tool else []
        return [self.key("effect"), *whole, *(self.key("prefix", prefix) for prefix in prefixes)]

    def offered(self, asking: Sequence[Part], exact: bool) -> Offered:
        """The most useful scope comes first. `exact` is whether the very call can be recognised again."""
        if len(self._verdict.parts) == 1 and not asking[0].words:
            names = frozenset(name[:64] for name in islice(self._arguments, 64))
            offered = _offered_for_tool(self._tool, asking[0], exact, not self._whole_tool, names)
            if not (offered.permits and self._choices):
                return offered
            chosen = secrets.mask(", ".join(f"{name}={value[:200]}" for name, value in self._choices[:4]))
            shown = f"{self._tool.rpartition('.')[2]} ({chosen})"[:200]
            return offered._replace(permits=(replace(offered.permits[0], shown_reach=shown),))
        asking = [part for part in dict.fromkeys(asking) if part not in self.granted] or asking
        reaching = {(part.effect, part.reach): part for part in asking if part.reach is not None}
        # One that another covers needs no words on the button, and any code is the most useful.
        needed = [part for part in reaching.values() if reaching.keys().isdisjoint(part.wider)]
        needed.sort(key=lambda part: part.effect != "run")
        permits = tuple(map(_permit, needed[:MOST_PERMITS]))
        is_one = len({(part.effect, part.reach) for part in asking}) == 1
        prefix = prefix_of(asking[0], self._runs_code) if self._command_context and is_one else ()
        if not all(
            part.plain and leading_words(part) == prefix and (permits or self._needs_no_reach(part, prefix))
            for part in asking
        ):
            prefix = ()
        return Offered(_scopes(effect=permits, prefix=prefix, call=exact), prefix, permits)

    def _needs_no_reach(self, part: Part, prefix: tuple[str, ...]) -> bool:
        """A caller that names no folder has no reach, and neither has an alarming effect."""
        if part.effect in ALARMING:
            return True
        names_target = not all(word.startswith("-") for word in (part.words or ())[len(prefix) :])
        return not self._project and not (names_target and part.effect in ("change", "unknown"))

    def covered(self, part: Part, grant: Grant, origin: Callable[[Grant], Verdict]) -> bool:
        """Whether a grant that was found by its key covers this part. `origin` judges the grant's call."""
        if grant.scope == "call":
            return grant.effect is None or not is_stronger(self._verdict.effect, grant.effect)
        if grant.scope == "prefix":
            length = len(grant.prefix)
            if (part.words or ())[:length] != grant.prefix or not _shows_all(part, length, self._runs_code):
                return False
        if grant.effect is None:
            return self._covered_without_effect(part, grant, origin(grant))
        if grant.permits:
            keys = {_key_of(*wanted) for wanted in _grants_for(part)}
            return any(given.key in keys for given in grant.permits)
        same = (self._verdict.effect, self._verdict.does) == (grant.effect, grant.does)
        if grant.scope == "prefix":
            same = part.effect == grant.effect and self._needs_no_reach(part, grant.prefix)
        return same and self._project == grant.project

    def _covered_without_effect(self, part: Part, grant: Grant, origin: Verdict) -> bool:
        """A grant from before there were effects holds in any folder, for no more than its call did."""
        # More than a project in its reach means another folder, or a file that a rule guards.
        outside = part.effect in ("fetch", "change") or len(part.reach or ()) > 1 + (part.effect == "unknown")
        sources = [p for p in origin.parts if (p.words or ())[: len(grant.prefix)] == grant.prefix]
        for source in [p for p in sources if p.action != "allow"] or sources:
            if grant.scope == "tool" and outside and not _PLACES.isdisjoint(self._arguments):
                alike = part.reach is not None and (part.effect, part.reach) == (source.effect, source.reach)
            elif part.effect != "unknown":
                alike = True
            elif grant.scope == "tool":
                alike = self._verdict.does == origin.does
            else:
                alike = leading_words(part) == leading_words(source)
            if alike and _within(part.effect, source.effect):
                return True
        return False
