"""Whether a script runs the host, so that nobody types at it or replies to its stop. Few events say so."""

import os
import sys

from nodgate.hook.events import field, first_line, parse

# Codex's instructions stand in the same line.
_LONGEST_HEADER = 1024 * 1024


def runs(host: str, event: object) -> bool:
    if host == "claude":
        return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    return _runs_codex(event) if host == "codex" else _runs_gemini()


def _runs_codex(event: object) -> bool:
    if not isinstance(path := field(event, "transcript_path"), str):
        return "exec" in _command_of("codex")  # With --ephemeral.
    return field(parse(first_line(path, _LONGEST_HEADER)), "payload", "source") == "exec"


def _runs_gemini() -> bool:
    """By its own rule for running headless."""
    if not (words := _command_of("gemini")):
        return False
    if "true" in (os.environ.get("CI"), os.environ.get("GITHUB_ACTIONS")):
        return True
    if any(word.partition("=")[0] in ("-p", "--prompt") for word in words):
        return True
    streams = filter(os.path.exists, (f"/proc/{os.getppid()}/fd/{number}" for number in (0, 1)))
    return not all(os.readlink(stream).startswith(("/dev/pts/", "/dev/tty")) for stream in streams)


def _command_of(host: str) -> list[str]:
    """That of the process that started this hook, if it is the host. On Windows a shell stands between."""
    if sys.platform == "linux":
        words = first_line(f"/proc/{os.getppid()}/cmdline", 100_000).split("\0")
    elif sys.platform == "darwin":
        import subprocess

        listing = ["/bin/ps", "-ww", "-o", "args=", "-p", str(os.getppid())]
        words = os.fsdecode(subprocess.run(listing, capture_output=True).stdout).split()
    else:
        return []
    program = [word for word in words if not word.startswith("-")][:2]  # It may be a script of `node`.
    return words if any(os.path.basename(word).startswith(host) for word in program) else []
