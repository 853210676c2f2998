"""Runs git and find for a file check. Git starts nothing that a repository's config names."""

import os

from nodgate.disk import Disk, Slow

_GIT_SETTINGS = (
    *("core.fsmonitor=false", "safe.bareRepository=explicit", "log.showSignature=false"),
    *("log.diffMerges=separate", "diff.relative=false"),
)
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


class Failed(ValueError):
    """Its argument is the program's error output."""


def run(disk: Disk, folder: str, program: str, *words: str, given: str = "", end: str = "\0") -> list[str]:
    """The items that it prints, each of which closes with `end`."""
    if (key := (folder, given, program, *words)) not in disk.printed:
        disk.printed[key] = os.fsdecode(output(disk, folder, program, words, given))
    return disk.printed[key].split(end)[:-1]


def output(disk: Disk, folder: str, program: str, words: tuple[str, ...], given: str) -> bytes:
    if disk.quick:
        raise Slow
    import subprocess  # It would slow the hook's many file checks that run nothing.

    name = f"{program}.exe" if os.name == "nt" else program
    # Never one in the current folder, which an agent can write.
    places = (os.path.join(place, name) for place in os.get_exec_path() if os.path.isabs(place))
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting) if program == "git"]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("NODGATE_")}
    try:
        done = subprocess.run(
            [next(filter(os.path.isfile, places), ""), *settings, *words],
            cwd=folder,
            input=os.fsencode(given),
            capture_output=True,
            env=inherited | _ENVIRONMENT,
            timeout=disk.seconds_left(),
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    if done.returncode:
        raise Failed(done.stderr)
    return done.stdout
