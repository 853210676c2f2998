"""The little that the hook itself reads from an event."""

# `json` imports `re`, which would double the hook's time.
import _json
import os

from nodgate.disk import repository


class _Plain:
    strict, object_hook, object_pairs_hook = True, None, None
    parse_float, parse_int, parse_constant = float, int, float


_scan = _json.make_scanner(_Plain)  # type: ignore[arg-type]


def field(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def parse(text: object) -> object:
    try:
        return _scan(text.decode() if isinstance(text, bytes) else str(text), 0)[0]
    except Exception:  # Without `json`, the scanner's errors are of no fixed type.
        return None


def first_line(path: str, longest: int = 1000) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # Opening a pipe would wait for ever.
        return ""
    with open(path, "rb") as file:
        return file.readline(longest).decode(errors="replace").strip()


def checkout(event: object) -> tuple[str, str]:
    """The name of the event's repository, and its branch. Being only shown, they need no git."""
    cwd = field(event, "cwd")
    try:
        if not isinstance(cwd, str) or not os.path.isabs(cwd) or not (top := repository.top_of(cwd)):
            return "", ""
        elsewhere = first_line(f"{top}/.git").removeprefix("gitdir: ")  # As for a worktree.
        head = first_line(os.path.join(top, elsewhere or ".git", "HEAD"))
    except (OSError, ValueError):
        return "", ""
    branch = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:8]
    return os.path.basename(top), branch
