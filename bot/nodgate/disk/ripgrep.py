"""What the user's settings for ripgrep add to every search."""

import os

# The service may lack the variable that the agent's shell has, so the usual places count too.
_PLACES = (".ripgreprc", ".config/ripgreprc", ".config/ripgrep/config", ".config/ripgrep/ripgreprc")
_LETTERS = {"u": "--no-ignore --hidden", ".": "--hidden", "L": "--follow"} | dict.fromkeys(
    "ABCvU", "--context"
)
_SAME = {"--unrestricted": "-u", "--passthru": "-C", "--after-context": "-C", "--before-context": "-C"}


def options() -> set[str]:
    """Among them `--no-ignore`, `--hidden`, `--follow` and `--context`, if any option does as much."""
    files = [
        os.environ.get("RIPGREP_CONFIG_PATH", ""),
        *(os.path.expanduser(f"~/{name}") for name in _PLACES),
    ]
    found: set[str] = set()
    for file in filter(os.path.isfile, files):
        with open(file, errors="replace") as opened:
            for word in opened.read(65536).split("\n"):
                name = word.strip().partition("=")[0]
                name = "--no-ignore" if name.startswith("--no-ignore") else _SAME.get(name, name)
                letters = name[1:].partition("g")[0] if name[:1] == "-" and name[:2] != "--" else ""
                found.update([name], *(_LETTERS.get(letter, "").split() for letter in letters))
    return found
