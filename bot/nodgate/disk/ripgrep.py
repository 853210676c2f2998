"""What the user's settings for ripgrep add to every search."""

import os

# The service may lack the variable that the agent's shell has, so the usual places count too.
_PLACES = (".ripgreprc", ".config/ripgreprc", ".config/ripgrep/config", ".config/ripgrep/ripgreprc")
NO_IGNORE, HIDDEN, FOLLOW, CONTEXT = "--no-ignore", "--hidden", "--follow", "--context"
# The options that do as much, by how they start.
_SPELLINGS = {
    NO_IGNORE: ("-u", "--unrestricted", NO_IGNORE),
    HIDDEN: ("-u", "--unrestricted", "-.", HIDDEN),
    FOLLOW: ("-L", FOLLOW),
    CONTEXT: ("-A", "-B", "-C", "-v", "-U", "--after", "--before", "--invert", "--multi", "--pass", CONTEXT),
}


def options() -> set[str]:
    """Those of the four that its settings have, in any spelling."""
    usual = (os.path.expanduser(f"~/{name}") for name in _PLACES)
    given: list[str] = []
    for file in filter(os.path.isfile, (os.environ.get("RIPGREP_CONFIG_PATH", ""), *usual)):
        with open(file, errors="replace") as opened:
            for word in map(str.strip, opened.read(65536).split("\n")):
                if word.startswith("--"):
                    given.append(word)
                elif word.startswith("-"):  # A glob may follow its letter.
                    given += (f"-{letter}" for letter in word[1:].partition("g")[0])
    return {option for option, starts in _SPELLINGS.items() if any(w.startswith(starts) for w in given)}
