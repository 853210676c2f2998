"""Where a text stands in a call's arguments, which says how to read it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from nodgate.text.secrets.values import Span

_PATH_KEYS = ("file_path", "path", "notebook_path", "filePath", "filename", "target_file", "file")
_NAME_KEYS = ("name", "key", "Name", "Key", "secret_name", "secret")
CONTEXT_KEYS = (*_PATH_KEYS, *_NAME_KEYS, "kind")
_CONTENT = re.compile(
    r"(?:old|new|file|insert)_?(?:str(?:ing)?|text|source|content)|contents?|text|data|body|replacement", re.I
)
_COMMAND = re.compile(r"commands?|cmd|command_?line|script|-[a-z]{0,2}c", re.I)
_SHELL_FILE = re.compile(
    r"(?:\.(?:(?:ba|z|k)?sh|envrc(?:\.\w+)?|(?:ba|z|k)shrc|zshenv|(?:z|bash_)?profile)|\.ssh/rc)$"
)
_SOURCE_FILE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|rb|go|rs|java|kt|swift|php|pl|lua|cs|[ch](?:pp)?|ps1)$")
_SECRET_FILE = re.compile(
    r"\.(?:\w*env|pem|p8|ppk|ssh|aws|kube|docker|\w+rc|pgpass|cnf|vars|tf(?:vars|state))|"
    r"secret|credential|token|passw|key|id_|kubeconfig|service.?account",
    re.I,
)


class Place(NamedTuple):
    name: str = ""
    """The key or option under which it stands."""
    path: str = ""
    """The file that is named beside it."""
    secret_file: bool = False
    """Whether the policy found a secret file in the call."""
    tool: str = ""
    in_secret: bool = False
    """Whether it is in the data of a Kubernetes Secret."""
    argv: tuple[str, ...] = ()
    """The words before it in an argument vector."""

    def at(self, fields: Mapping[str, Any], key: str) -> "Place":
        """The place of one field of an object that stands here."""
        path = next((fields[k] for k in _PATH_KEYS if isinstance(fields.get(k), str)), self.path)
        in_secret = self.in_secret or (key in ("data", "stringData") and fields.get("kind") == "Secret")
        argv = (str(fields.get("command"))[:80],) if key in ("args", "argv") else ()
        return Place(_name_in(fields, key), path, self.secret_file, self.tool, in_secret, argv)

    def into(self, path: str, named: Iterable[str]) -> "Place":
        """The place of what is written to one of the files named. The policy does not say which is secret."""
        secret = self.secret_file and (is_secret_file(path) or not any(map(is_secret_file, named)))
        return Place("content", path, secret)

    @property
    def is_command(self) -> bool:
        return bool(_COMMAND.fullmatch(self.name))

    @property
    def is_content(self) -> bool:
        return bool(_CONTENT.fullmatch(self.name))

    @property
    def is_shell_file(self) -> bool:
        return bool(self.path and _SHELL_FILE.search(self.path[-32:])) and self.is_content

    @property
    def is_source_file(self) -> bool:
        return bool(self.path and _SOURCE_FILE.search(self.path[-8:]))


NOWHERE = Place()
Find = Callable[[str, Place], Iterator[Span]]
"""Looks for secrets in a text that another holds."""


def is_secret_file(path: str) -> bool:
    return bool(_SECRET_FILE.search(path[-64:]))


def _name_in(fields: Mapping[str, Any], key: str) -> str:
    """What a field is called. In {"name": "DB_PASSWORD", "value": …}, that is said beside it."""
    if key not in ("value", "Value"):
        return key
    given = (fields.get(beside) for beside in _NAME_KEYS)
    return next((name for name in given if isinstance(name, str)), key)


def map_text(value: Any, change: Callable[[str, Place], str], place: Place = NOWHERE) -> Any:
    """A JSON value with every string and key changed, given its place."""
    if isinstance(value, str):
        return change(value, place)
    if isinstance(value, dict):
        changed: dict[str, Any] = {}
        for number, (key, item) in enumerate(value.items(), 1):
            shown = change(key, NOWHERE)
            while shown in changed:  # Two keys may have one mask, and neither entry may vanish.
                shown += f" ({number})"
            changed[shown] = map_text(item, change, place.at(value, key))
        return changed
    if isinstance(value, list | tuple):
        return [
            map_text(item, change, at) for item, at in zip(value, _item_places(value, place), strict=False)
        ]
    return value


def _item_places(items: Iterable[Any], place: Place) -> Iterator[Place]:
    """An option names the value after it."""
    yield place
    for item in items:
        word = item[:80] if isinstance(item, str) else ""
        if place.argv or place.is_command:
            place = place._replace(argv=(*place.argv[:12], *place.argv[12:][-2:], word))
        yield place._replace(name=word) if word.startswith("-") and "=" not in word else place
