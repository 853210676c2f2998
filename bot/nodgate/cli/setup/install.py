"""`nodgate service install`, for Linux and macOS."""

import os
import pwd
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import platformdirs

import nodgate
from nodgate.channels import adapters
from nodgate.cli.common import failure
from nodgate.cli.setup import units, wizard
from nodgate.cli.wording import say, words
from nodgate.config import load
from nodgate.config.edit import Draft
from nodgate.config.settings import Settings

SYSTEMD_FOLDER, LAUNCHD_FOLDER = Path("/etc/systemd/system"), Path("/Library/LaunchDaemons")
_TRUST_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class _Unit(NamedTuple):
    path: Path
    text: str
    steps: list[list[str]]
    """The commands that start the service."""


def _is_launchd(manager: str | None) -> bool:
    return manager == "launchd" if manager else sys.platform == "darwin"


def install(config: Path | None, user: str | None, manager: str | None, output: Path | None) -> None:
    account = _use_home_of(user) if user else None
    settings = load.load(config)
    if not settings.path:
        raise failure("not_found", "service.no_config", sudo=_sudo_as(user))
    if account:
        _require_trusted_owners(account, settings.path)
    unit = _unit(settings, user, manager)
    _write(settings, unit, output, account)
    say("service.copy_and_start" if output else "service.start", output=output, path=unit.path)
    for step in unit.steps:
        print(f"  {shlex.join(step)}")
    if not (user or _is_launchd(manager)):
        print(f"  {words('service.linger')}")


def can_start(settings: Settings) -> bool:
    """Whether this user has a service manager, and in it no service of another config or installation."""
    unit = _unit(settings, None, None)
    if unit.path.exists() and unit.path.read_bytes() != unit.text.encode():
        return False
    domain = ["launchctl", "print", f"gui/{os.getuid()}"]
    return _fault(domain if _is_launchd(None) else ["systemctl", "--user", "show-environment"]) is None


def start(settings: Settings) -> None:
    """As this user's own service."""
    _write(settings, unit := _unit(settings, None, None), None, None)
    say("service.wrote", path=unit.path)
    for step in unit.steps:
        if (fault := _fault(step)) is not None:
            raise failure("unavailable", "service.not_started", command=shlex.join(step), cause=fault)


def _fault(command: list[str]) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stderr.strip() if done.returncode else None


def _unit(settings: Settings, user: str | None, manager: str | None) -> _Unit:
    # -P keeps the current folder off the module path.
    command = [sys.executable, "-P", "-m", "nodgate", "serve", "--no-prompt", "--config", str(settings.path)]
    environment = {name: os.path.abspath(value) for name in _TRUST_VARIABLES if (value := os.getenv(name))}
    job = units.Job(command, environment, settings.server.state_dir, user)
    return _launchd(job) if _is_launchd(manager) else _systemd(job)


def _write(settings: Settings, unit: _Unit, output: Path | None, account: pwd.struct_passwd | None) -> None:
    try:
        _store_environment(settings)
        _make_state_dir(settings.server.state_dir, account)
        (output or unit.path).parent.mkdir(parents=True, exist_ok=True)
        (output or unit.path).write_text(unit.text, "utf-8")
    except OSError as error:
        key = "service.cannot_write" if account and os.geteuid() else "general.cannot_write"
        raise failure("unavailable", key, path=error.filename, cause=error.strerror) from None


def _sudo_as(user: str | None) -> str:
    return f"sudo -Hu {shlex.quote(user)} " if user else ""


def _use_home_of(user: str) -> pwd.struct_passwd:
    """From here on, the default folders and `~` are those of that user."""
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        create = f"sudo useradd --system --create-home --home-dir /var/lib/{user} {user}"
        raise failure("not_found", "service.no_user", user=user, command=create) from None
    if account.pw_uid == 0:
        raise failure("invalid_request", "service.root")
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        os.environ.pop(name, None)
    os.environ["HOME"] = account.pw_dir
    return account


def _require_trusted_owners(account: pwd.struct_passwd, config: Path) -> None:
    """A user of its own is no protection while somebody else can swap the service's code or its rules."""
    for path in (Path(sys.executable), Path(nodgate.__file__), config):
        for step in (path, *path.parents, path.resolve(), *path.resolve().parents):
            if step.stat().st_uid not in (0, account.pw_uid):
                raise failure("forbidden", "service.untrusted", path=step, sudo=_sudo_as(account.pw_name))


def _store_environment(settings: Settings) -> None:
    """Copies settings from this shell's environment into the config, since a service lacks them."""
    draft = Draft(settings.path)
    files: dict[Path, str] = {}
    for platform, table in settings.platforms_in_use.items():
        if any(os.environ.get(variable, "").strip() for variable in table.TOKEN_VARIABLES.values()):
            files |= wizard.token_files(draft, settings, platform, table.tokens())
        draft.changes.update(adapters.setup(platform).from_environment(settings).items())
    if os.environ.get("XDG_STATE_HOME") and "state_dir" not in settings.server.model_fields_set:
        draft.changes["server", "state_dir"] = str(settings.server.state_dir)
    if draft.changes or files:
        draft.save(files)
        stored = [".".join(key) for key in draft.changes] + [str(path) for path in files]
        say("service.stored", names=", ".join(stored))


def _make_state_dir(folder: Path, account: pwd.struct_passwd | None) -> None:
    """The manager needs it before the first start."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(0o700)
        if account:
            os.chown(missing, account.pw_uid, account.pw_gid)


def _systemd(job: units.Job) -> _Unit:
    folder = SYSTEMD_FOLDER if job.user else platformdirs.user_config_path("systemd") / "user"
    control = ["sudo", "systemctl"] if job.user else ["systemctl", "--user"]
    steps = [[*control, "daemon-reload"], [*control, "enable", "--now", units.LABEL]]
    return _Unit(folder / f"{units.LABEL}.service", units.systemd(job), steps)


def _launchd(job: units.Job) -> _Unit:
    path = (LAUNCHD_FOLDER if job.user else Path.home() / "Library/LaunchAgents") / f"{units.LABEL}.plist"
    sudo, domain = (["sudo"], "system") if job.user else ([], f"gui/{os.getuid()}")
    return _Unit(path, units.launchd(job), [[*sudo, "launchctl", "bootstrap", domain, str(path)]])
