"""A host's JSON settings. Only the text of `hooks` is rewritten, so all else stays byte for byte."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from nodgate.cli.common import failure
from nodgate.cli.wording import translate, words
from nodgate.config import state
from nodgate.errors import NodgateError
from nodgate.text import jsonvalue

Hooks = dict[str, list[dict[str, Any]]]

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SEPARATORS = re.compile(r"[\s:,]+")
_BOM = "\ufeff"


class _Member(NamedTuple):
    name: str
    start: int
    value_start: int
    end: int


def _blank(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else re.sub(r"[^\r\n]", " ", found[0])


class SettingsFile:
    def __init__(self, path: Path, *, comments: bool) -> None:
        """`comments` is whether the host allows them."""
        self.path = path
        try:
            self.text = path.read_bytes().decode() if path.exists() else ""
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else words("hook.not_utf8")
            raise self._refusal(cause) from None
        self._source = self.text if self.text.removeprefix(_BOM).strip() else "{}\n"
        # The same length as the source, so that a position in one holds in the other.
        self._json = re.sub(f"^{_BOM}", " ", self._source)
        if comments:
            self._json = _STRING_OR_COMMENT.sub(_blank, self._json)
        try:
            self.values = jsonvalue.loads(self._json)
        except NodgateError as error:
            raise self._refusal(translate(error.message).rstrip(".。")) from None
        if not isinstance(self.values, dict):
            raise self._refusal(words("hook.not_an_object"))
        self.hooks: Hooks = json.loads(self._json).get("hooks", {})
        if not isinstance(self.hooks, dict):
            raise self._refusal(words("hook.hooks_not_an_object"))

    def _refusal(self, cause: str | None) -> NodgateError:
        return failure("invalid_config", "hook.unusable", path=self.path, cause=cause)

    def _members(self) -> list[_Member]:
        def skip(position: int) -> int:
            found = _SEPARATORS.match(self._json, position)
            return found.end() if found else position

        members, read, start = [], json.JSONDecoder().raw_decode, skip(self._json.index("{") + 1)
        while self._json[start] != "}":
            name, end = read(self._json, start)
            members.append(_Member(name, start, skip(end), read(self._json, skip(end))[1]))
            start = skip(members[-1].end)
        return members

    def with_hooks(self, hooks: Hooks) -> str:
        if hooks == self.hooks:
            return self.text
        source, members = self._source, self._members()
        newline = "\r\n" if "\r\n" in source else "\n"
        indent = found[1] if (found := re.search(r'\n([ \t]+)"', self._json)) else "  "
        value = json.dumps(hooks, indent=indent, ensure_ascii=False).replace("\n", newline + indent)
        opening = self._json.index("{") + 1
        own = next((member for member in members if member.name == "hooks"), None)
        if own is None:
            # At the top, where no comment that ends a line is moved from its setting.
            added = f'{newline}{indent}"hooks": {value}{"," if members else newline}'
            return source[:opening] + added + source[opening:]
        start, end = own.value_start, own.end
        if source[start:end] != self._json[start:end]:
            raise self._refusal(words("hook.comments"))
        if not hooks and own is members[0] and not source[opening : own.start].strip():
            rest = source[end:]
            if len(members) == 1 or rest.startswith(","):
                return source[:opening] + rest.removeprefix("," if members[1:] else newline)
        return source[:start] + value + source[end:]

    def write(self, text: str) -> None:
        try:
            self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            state.replace(self.path, text.encode(), private=False)
        except OSError as error:
            raise self._refusal(error.strerror) from None
