"""The files from which systemd and launchd run the service."""

import plistlib
from dataclasses import dataclass
from pathlib import Path

LABEL = "nodgate"

_HARDENING = """\
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
# Not hidden, since the service checks files for callers that do not check their own.
ProtectHome=read-only
PrivateTmp=yes
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
"""


@dataclass
class Job:
    command: list[str]
    environment: dict[str, str]
    state_dir: Path
    user: str | None
    """Its own user, for the hardened form."""


def _quoted(word: object) -> str:
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n", ord("\r"): "\\r", ord("%"): "%%"}
    return f'"{str(word).translate(escapes)}"'


def systemd(job: Job) -> str:
    program, *arguments = job.command
    # Variables are expanded in the arguments, and not in the program's path.
    command = " ".join([_quoted(program), *(_quoted(word).replace("$", "$$") for word in arguments)])
    variables = "".join(
        f"Environment={_quoted(f'{name}={value}')}\n" for name, value in job.environment.items()
    )
    own_user = f"User={job.user}\nReadWritePaths={_quoted(job.state_dir)}\n{_HARDENING}" if job.user else ""
    return f"""\
[Unit]
Description=nodgate, approvals for AI agents
After=network.target
StartLimitIntervalSec=0

[Service]
ExecStart={command}
ExecReload=/bin/kill -HUP $MAINPID
Restart=on-failure
RestartSec=3
UMask=0077
LimitNOFILE=65536
{variables}{own_user}
[Install]
WantedBy={"multi-user" if job.user else "default"}.target
"""


def launchd(job: Job) -> str:
    plist = {
        "Label": LABEL,
        "ProgramArguments": job.command,
        "EnvironmentVariables": job.environment,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "Umask": 0o077,
        "SoftResourceLimits": {"NumberOfFiles": 10240},
        "StandardErrorPath": str(job.state_dir / "nodgate.log"),
    }
    return plistlib.dumps(plist | ({"UserName": job.user} if job.user else {})).decode()
