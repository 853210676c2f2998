"""A grant, and the keys by which calls find denials."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from nodgate.core import tool_names
from nodgate.core.once import Once
from nodgate.core.request_fields import Permit
from nodgate.core.verdict import Part, Verdict
from nodgate.text import jsonvalue

Scope = Literal["effect", "call", "prefix", "tool", "deny"]

MOST_DENIED_COMMANDS = 16
# What stands beside a command without changing what it is, or on which machine and with which rights it runs.
REMARKS = frozenset(
    "description explanation justification timeout timeout_ms run_in_background is_background "  # noqa: SIM905
    "cwd workdir dir_path directory working_directory".split()
)


class Grant(Struct, frozen=True, omit_defaults=True):
    id: str
    agent_id: str
    agent: str
    tool: str
    scope: Scope
    approver: str
    request_id: str
    created_at: int
    request_code: str | None = None
    by_operator: bool = False
    expires_at: int | None = None
    session_id: str | None = None
    prefix: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """A denial's keys. It holds for any call that has them all."""
    effect: str | None = None
    """That of the call that it came from. None in grants from before there were effects."""
    does: str | None = None
    permits: tuple[Permit, ...] = ()
    project: str | None = None


def _is_descriptive(part: Part) -> bool:
    """Of `cat > notes <<END` only `cat` is left, which is no description of it."""
    words = part.words or ()
    return part.plain or len(words) > 1 or any("/" in word for word in words)


class Keys:
    """The hashes by which a call finds denials and rejections. Each is computed on first use."""

    def __init__(self, tool: str, arguments: Mapping[str, Any], verdict: Verdict) -> None:
        self._tool, self._arguments, self._verdict = tool, arguments, verdict

    def precompute(self) -> None:
        """For a large call, before it joins the writer's queue."""
        _ = self.subject, self.denials

    @Once
    def _call(self) -> object:
        return self._arguments.get("command") or self._arguments

    @Once
    def _described(self) -> list[object]:
        """Its commands, longest first, or the very call if they say too little."""
        parts = {part for part in self._verdict.parts if _is_descriptive(part) or part.action != "allow"}
        few = 0 < len(parts) <= MOST_DENIED_COMMANDS
        if "command" not in self._arguments or not few or not all(map(_is_descriptive, parts)):
            return [self._call]
        return [*sorted({part.words or () for part in parts}, key=lambda words: (-len(words), words))]

    def _as_written(self, what: object) -> str:
        return jsonvalue.digest([self._tool, what])

    def _however_spelt(self, what: object) -> str:
        return jsonvalue.composed_digest([tool_names.for_denials(self._tool), what])

    @property
    def commands(self) -> tuple[str, ...]:
        """The keys that a denial of this call stores."""
        return tuple(map(self._however_spelt, self._described))

    @Once
    def subject(self) -> str:
        """The same for two calls that differ only in spacing, quoting or the remarks beside a command."""
        return jsonvalue.digest([*map(self._as_written, self._described)])

    @property
    def unread(self) -> bool:
        return self._verdict.unread

    def fall_under(self, denial: Grant) -> bool:
        """A line that was too long to parse may hold any command."""
        if self.unread:
            return tool_names.for_denials(denial.tool) == tool_names.for_denials(self._tool)
        return self.denials.issuperset(denial.commands)

    @Once
    def denials(self) -> set[str]:
        """A denied command stays denied as a part of a longer line. Format 1 stored denials as written."""
        held = [self._call, *{part.words for part in self._verdict.parts if part.words}]
        return {key(what) for what in held for key in (self._as_written, self._however_spelt)}
