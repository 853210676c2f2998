"""Who else on this machine could read the service's secrets or change its rules."""

import os
import re
import shlex
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from nodgate.chat.setup import Finding
from nodgate.cli.wording import words
from nodgate.config import locate
from nodgate.config.settings import Settings

_WRITE, _ANY = 0o022, 0o077
_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@|password=")


def file_modes(settings: Settings) -> Iterator[Finding]:
    if sys.platform == "win32":
        yield Finding("files", "warning", words("doctor.windows_files"))
        return
    config, server, tables = settings.path, settings.server, settings.platforms.values()
    has_secrets = (
        _PASSWORD.search(f"{[table.model_dump() for table in tables]} {server.database}")
        or settings.notification.urls
    )
    forbidden: dict[Path | None, int] = {
        config and config.parent: _WRITE,
        settings.notification.template_dir: _WRITE,
        config: _ANY if has_secrets else _WRITE,
        **{file: _ANY for table in tables for file in table.token_files.values()},
        server.tls_key: _ANY,
        server.state_dir: _ANY,
        **dict.fromkeys([*server.state_dir.glob("*.token"), *server.state_dir.glob("*.db*")], _ANY),
    }
    sound = True
    for path, bits in forbidden.items():
        mode = path.stat().st_mode if path and os.path.exists(path) else 0
        # In a sticky folder, nobody can replace another's file.
        if mode & bits and not (bits == _WRITE and stat.S_ISDIR(mode) and mode & stat.S_ISVTX):
            sound = False
            can, drop = "writable" if mode & _WRITE else "readable", "w" if bits == _WRITE else "rwx"
            remedy = f"chmod go-{drop} {shlex.quote(str(path))}"
            yield Finding("files", "fault", words(f"doctor.{can}", path=path, command=remedy))
    if sound:
        yield Finding("files", "ok", words("doctor.private"))


def shared_user(settings: Settings) -> Finding:
    """Under sudo, the caller is the one who ran sudo."""
    folder, shared = settings.server.state_dir, True
    if sys.platform != "win32":
        owner = folder.stat().st_uid if os.path.exists(folder) else os.geteuid()
        shared = int(os.environ.get("SUDO_UID") or os.geteuid()) in (owner, 0)
    if not shared:
        return Finding("user", "ok", words("doctor.own_user"))
    return Finding("user", "warning", words("doctor.shared_user", file=locate.OPERATOR_TOKEN_FILE))
