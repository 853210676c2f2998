"""The hook's command, for the shell that its host starts."""

import re
import shlex
import sys
from typing import Any

WINDOWS = sys.platform == "win32"

# For when the hook cannot even start. Every host blocks on status 2 with a reason.
_BLOCKED = "nodgate-hook failed, so the call was not run. Tell the user."
_OR_BLOCK = f" || {{ echo '{_BLOCKED}' >&2; exit 2; }}"
_POWERSHELL_OR_BLOCK = f"; if (-not $?) {{ [Console]::Error.WriteLine('{_BLOCKED}'); exit 2 }}"
_CALL = "& "
# PowerShell takes curly quotes for plain ones.
_QUOTE = "['\u2018-\u201b]"
_WORD = re.compile(rf"'((?:{_QUOTE}{{2}}|[^'])*+)'|(\S+)")


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w-]+", word) else "'" + re.sub(_QUOTE, r"\g<0>\g<0>", word) + "'"


def fields(words: list[str], host: str, *, or_block: bool) -> dict[str, Any]:
    """The fields that make a handler in the host's settings run these words."""
    if not WINDOWS:
        return {"command": shlex.join(words) + _OR_BLOCK * or_block}
    if host == "claude":
        # No quoting suits both Git Bash and PowerShell, and `args` needs neither. `onFailure` blocks.
        return {"command": words[0], "args": words[1:]}
    return {"command": _CALL + " ".join(map(_quoted, words)) + _POWERSHELL_OR_BLOCK * or_block}


def words(handler: dict[str, Any]) -> list[str]:
    """The reverse of `fields`. Raises ValueError."""
    if not isinstance(command := handler.get("command"), str):
        return []
    if isinstance(arguments := handler.get("args"), list):
        return [command, *map(str, arguments)]
    if not command.startswith(_CALL):
        return shlex.split(command.removesuffix(_OR_BLOCK))
    found = _WORD.findall(command.removeprefix(_CALL).removesuffix(_POWERSHELL_OR_BLOCK))
    return [bare or re.sub(f"{_QUOTE}({_QUOTE})", r"\1", quoted) for quoted, bare in found]
