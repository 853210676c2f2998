"""Where a text stands in a call's arguments, which says how to read it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nodgate.disk.secrets import names
from nodgate.disk.secrets.names import Secrecy
from nodgate.disk.secrets.values import Span

_PATH_KEYS = ("file_path", "path", "notebook_path", "filePath", "filename", "target_file", "file")
_VALUE_KEYS = ("value", "Value")
_NAME_KEYS = ("name", "key", "Name", "Key", "secret_name", "secret")
# The keys beside a bare `secret` or `token`, and its tool's name, may tell the thing itself from its name.
_BESIDE_VALUE = ("user", "username", "login", "email", "client_id", "clientId", "key_id", "algorithm")
_BESIDE_NAME = ("value", "secret_value", "secretValue", "version", "vault", "amount", "chain", "chain_id")
_TAKES_VALUE = {
    "login",
    "signin",
    "authenticate",
    "connect",
    "sign",
    "verify",
    "encrypt",
    "decrypt",
    "webhook",
}
_TAKES_NAME = {"swap", "transfer", "buy", "sell", "price", "balance"}
_PICKS = {"get", "read", "describe", "access", "delete", "remove", "destroy", "rotate", "restore", "disable"}
CONTEXT_KEYS = (*_PATH_KEYS, *_NAME_KEYS, *_BESIDE_VALUE, "kind")
_CONTENT = re.compile(
    r"(?:old|new|file|insert)_?(?:str(?:ing)?|text|source|content)|contents?|text|data|body|replacement", re.I
)
_COMMAND = re.compile(r"commands?|cmd|command_?line|script|-[a-z]{0,2}c", re.I)
_SHELL_FILE = re.compile(
    r"(?:\.(?:(?:ba|z|k)?sh|envrc(?:\.\w+)?|(?:ba|z|k)shrc|zshenv|(?:z|bash_)?profile)|\.ssh/rc)$"
)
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
    bare: Secrecy = Secrecy.LIKELY
    """What the call makes of a bare `secret` or `token`."""
    number: float | None = None
    """The JSON number that it spells, if it is one."""
    later: tuple[str, ...] = ()
    """The next words of its argument vector."""

    def at(self, fields: Mapping[str, Any], key: str) -> "Place":
        """The place of one field of an object that stands here."""
        path = next((fields[k] for k in _PATH_KEYS if isinstance(fields.get(k), str)), self.path)
        in_secret = self.in_secret or (key in ("data", "stringData") and fields.get("kind") == "Secret")
        argv = (str(fields.get("command"))[:80],) if key in ("args", "argv") else ()
        name = _name_in(fields, key)
        bare = Secrecy.LIKELY
        if key in _VALUE_KEYS:
            bare = Secrecy.SURE  # It has a name already.
            is_stored = "secret" in fields or "secret_name" in fields or "secret" in self.tool.lower()
            name = "secret" if is_stored and names.secrecy(name) < Secrecy.SURE else name
        elif names.secrecy(key) == Secrecy.LIKELY:
            bare = _bare_secrecy(self.tool, fields, key)
        return Place(name, path, self.secret_file, self.tool, in_secret, argv, bare)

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
        return bool(self.path and names.SOURCE_FILE.search(self.path[-8:]))


NOWHERE = Place()
Find = Callable[[str, Place], Iterator[Span]]
"""Looks for secrets in a text that another holds."""


def is_secret_file(path: str) -> bool:
    return bool(_SECRET_FILE.search(path[-64:]))


def _name_in(fields: Mapping[str, Any], key: str) -> str:
    """What a field is called. In {"name": "DB_PASSWORD", "value": …}, that is said beside it."""
    if key not in _VALUE_KEYS:
        return key
    given = (fields.get(beside) for beside in _NAME_KEYS)
    return next((name for name in given if isinstance(name, str)), key)


def _bare_secrecy(tool: str, fields: Mapping[str, Any], key: str) -> Secrecy:
    said, value = set(names.words(tool[-80:])), fields.get(key)
    picks = said & _PICKS and said & {"secret", "secrets", "token"}
    if picks or said & _TAKES_NAME or any(beside in fields for beside in _BESIDE_NAME):
        return Secrecy.LIKELY if isinstance(value, str) and " " in value else Secrecy.UNLESS_NAMED
    is_value = said & _TAKES_VALUE or any(beside in fields for beside in _BESIDE_VALUE)
    return Secrecy.SURE if is_value else Secrecy.LIKELY


def _may_be_secret(number: float, place: Place) -> bool:
    """A short number under `token` is a count or an id."""
    secrecy = names.secrecy(place.name, place.bare)
    return place.in_secret or secrecy >= Secrecy.SURE or (secrecy == Secrecy.LIKELY and number >= 100_000)


def map_text(value: Any, change: Callable[[str, Place], Any], place: Place = NOWHERE) -> Any:
    """A JSON value with each string, key and secret number changed, given its place."""
    if isinstance(value, str):
        return change(value, place)
    if type(value) in (int, float) and _may_be_secret(value, place):
        spelt = change(str(value), place._replace(number=value))
        return value if spelt == str(value) else spelt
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


def with_numbers(typed: Any, original: Any, show: Callable[[str, Place], str], place: Place) -> Any:
    """What a person typed, with each mask that `show` gave to a number of the original as that number."""
    numbers: dict[tuple[str, str], float] = {}

    def note(text: str, at: Place) -> str:
        if at.number is not None and (shown := show(text, at)) != text:
            numbers[at.name, shown] = at.number
        return text

    map_text(original, note, place)
    return map_text(typed, lambda text, at: numbers.get((at.name, text), text), place)


def _item_places(items: Sequence[Any], place: Place) -> Iterator[Place]:
    """An option names the value after it."""
    said = [item[:80] if isinstance(item, str) else "" for item in items]
    yield place._replace(later=tuple(said[1:4])) if place.argv else place
    for at, word in enumerate(said):
        if place.argv or place.is_command:
            argv = (*place.argv[:12], *place.argv[12:][-2:], word)
            place = place._replace(argv=argv, later=tuple(said[at + 2 : at + 5]))
        yield place._replace(name=word) if word.startswith("-") and "=" not in word else place
