"""`nodgate service install`, for Linux and macOS."""

import os
import pwd
import shlex
import sys
from pathlib import Path

import platformdirs

import nodgate
from nodgate.channels import adapters
from nodgate.cli.setup import units, wizard
from nodgate.config import load
from nodgate.config.edit import Draft
from nodgate.config.settings import Settings
from nodgate.errors import NodgateError

SYSTEMD_FOLDER, LAUNCHD_FOLDER = Path("/etc/systemd/system"), Path("/Library/LaunchDaemons")
_TRUST_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


def install(config: Path | None, user: str | None, manager: str, output: Path | None) -> None:
    account = _use_home_of(user) if user else None
    settings = load.load(config)
    if not settings.path:
        raise NodgateError("not_found", f"There is no config. Run `{_sudo_as(user)}nodgate init` first.")
    if account:
        _require_trusted_owners(account, settings.path)
    # -P keeps the current folder off the module path.
    command = [sys.executable, "-P", "-m", "nodgate", "serve", "--no-prompt", "--config", str(settings.path)]
    environment = {name: os.path.abspath(value) for name in _TRUST_VARIABLES if (value := os.getenv(name))}
    job = units.Job(command, environment, settings.server.state_dir, user)
    path, text, steps = _launchd(job) if manager == "launchd" else _systemd(job)
    try:
        _store_environment(settings)
        _make_state_dir(job.state_dir, account)
        (output or path).parent.mkdir(parents=True, exist_ok=True)
        (output or path).write_text(text, "utf-8")
    except OSError as error:
        remedy = " Run this with sudo." if user and os.geteuid() else ""
        raise NodgateError(
            "unavailable", f"{error.filename} cannot be written: {error.strerror}.{remedy}"
        ) from None
    then = f"Copy it to {path}, and start" if output else "Start"
    print(f"Wrote {output or path}. {then} the service with:")
    print("\n".join(f"  {step}" for step in steps))


def _sudo_as(user: str | None) -> str:
    return f"sudo -Hu {shlex.quote(user)} " if user else ""


def _use_home_of(user: str) -> pwd.struct_passwd:
    """From here on, the default folders and `~` are those of that user."""
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        create = f"sudo useradd --system --create-home --home-dir /var/lib/{user} {user}"
        raise NodgateError(
            "not_found", f"There is no user {user}. Create it (on Linux: `{create}`), or give --user."
        ) from None
    if account.pw_uid == 0:
        raise NodgateError("invalid_request", "The service needs none of root's rights. Give another --user.")
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        os.environ.pop(name, None)
    os.environ["HOME"] = account.pw_dir
    return account


def _require_trusted_owners(account: pwd.struct_passwd, config: Path) -> None:
    """A user of its own is no protection while somebody else can swap the service's code or its rules."""
    for path in (Path(sys.executable), Path(nodgate.__file__), config):
        for step in (path, *path.parents, path.resolve(), *path.resolve().parents):
            if step.stat().st_uid not in (0, account.pw_uid):
                raise NodgateError(
                    "forbidden",
                    f"{step} belongs to another user, who could change what the service does. "
                    "Install nodgate as root, such as in /opt/nodgate, and make the config with "
                    f"`{_sudo_as(account.pw_name)}nodgate init`.",
                )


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
        print(f"Stored from this shell's environment: {', '.join(stored)}.")


def _make_state_dir(folder: Path, account: pwd.struct_passwd | None) -> None:
    """The manager needs it before the first start."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(0o700)
        if account:
            os.chown(missing, account.pw_uid, account.pw_gid)


def _systemd(job: units.Job) -> tuple[Path, str, list[str]]:
    """Where the file goes, its text, and the commands that start the service."""
    folder = SYSTEMD_FOLDER if job.user else platformdirs.user_config_path("systemd") / "user"
    control = "sudo systemctl" if job.user else "systemctl --user"
    steps = [f"{control} daemon-reload", f"{control} enable --now {units.LABEL}"]
    linger = [] if job.user else ["loginctl enable-linger    # keeps it running after you log out"]
    return folder / f"{units.LABEL}.service", units.systemd(job), steps + linger


def _launchd(job: units.Job) -> tuple[Path, str, list[str]]:
    path = (LAUNCHD_FOLDER if job.user else Path.home() / "Library/LaunchAgents") / f"{units.LABEL}.plist"
    control = "sudo launchctl bootstrap system" if job.user else f"launchctl bootstrap gui/{os.getuid()}"
    return path, units.launchd(job), [f"{control} {shlex.quote(str(path))}"]
