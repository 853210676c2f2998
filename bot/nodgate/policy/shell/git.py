"""Whether a git command prints what is in files, and how to find out in which."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from nodgate.disk import AND_MORE, git, normal
from nodgate.disk.repository import PLANTED
from nodgate.policy.files import Files, Search
from nodgate.policy.shell.usage import Usage, read, sought_by
from nodgate.policy.shell.words import Word

UNLISTED = Search(None, git="log")
# Where these print no content, a file that they name is only a name to them.
TAKE_NAMES = {"status", "log", "diff", "shortlog", "rev-list", "ls-tree"}
# To tell whether a submodule has changed, these run `git status` in it.
_ENTER_SUBMODULES = {"status", "diff", "diff-files", "diff-index", "describe", "submodule", "stash"}

# After one of these, the repository is no longer the one that was checked.
CHANGE_FILES = frozenset(
    "add stage commit checkout switch restore reset merge rebase cherry-pick revert pull fetch am "  # noqa: SIM905
    "apply".split()
)


def _named(options: str) -> frozenset[str]:
    return frozenset(options.split())


# Options of log, show and diff. With any other, the files cannot be listed.
_SUMMARY = _named(
    "--stat --numstat --shortstat --dirstat --compact-summary --summary --name-only --name-status --raw "
    "-s --no-patch --quiet"
)
_PATCH = _named("-p -u -U --patch --unified --patch-with-stat --patch-with-raw --binary --check -c --cc")
# These reveal what is in files by choosing commits.
_PICKAXE = {"-S", "-G"}
_SHAPE = _named(
    "-- -0 -1 -2 -3 -4 -5 -6 -7 -8 -9 -n --max-count --oneline --format --pretty --date --relative-date "
    "--decorate --no-decorate --abbrev --abbrev-commit --no-abbrev --no-abbrev-commit --source --parents "
    "--left-right --reverse --notes --no-notes --mailmap --use-mailmap --no-mailmap --color --no-color "
    "--color-words --word-diff --color-moved --no-color-moved -z -R -r -a -w -b -W --function-context "
    "--ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-cr-at-eol --ignore-blank-lines "
    "--minimal --patience --histogram --no-prefix --full-index --exit-code --no-ext-diff --no-textconv -M "
    "--find-renames --no-renames --no-commit-id --ignore-submodules --count --text --submodule "
    "--diff-algorithm --src-prefix --dst-prefix --stat-width --decorate-refs --no-show-signature --ours "
    "--theirs --base"
)
_FEWER = _named(
    "--grep --author --committer --since --until --after --before --skip --diff-filter --all-match "
    "--invert-grep -i -E -F -P --regexp-ignore-case --extended-regexp --fixed-strings --perl-regexp --graph "
    "--topo-order --date-order --author-date-order --left-only --right-only --cherry --cherry-pick "
    "--cherry-mark --min-parents --max-parents --relative --pickaxe-regex --exclude"
)
_OTHER_COMMITS = _named(
    "--not -g --walk-reflogs --reflog --boundary --merge --merge-base --no-walk --root --children --objects "
    "--simplify-merges --simplify-by-decoration --ancestry-path --full-diff -C --find-copies "
    "--find-copies-harder --show-signature"
)
_OF_SHORTLOG = {"-e", "-c", "--email", "--numbered"}
_SILENT = _SUMMARY | _SHAPE | _FEWER | _OTHER_COMMITS
_FOLLOWED = _SUMMARY | _SHAPE | _FEWER | _PATCH | _PICKAXE
_GIT = Word("git")
# A tag can point at a file, which this part of a format prints.
_RAW = re.compile(r"%\(\*?raw")
_LINES = re.compile(r"\d*+,[+-]?\d*+|\d{1,3}|[/:^].*")
_COUNT = re.compile(r"[0-9]{1,9}")


def prints(words: Sequence[Word], folder: str, files: Files) -> Search | None:
    """None if it prints nothing of any file, or only of those that it names.

    The words start at the subcommand.
    """
    usage = read([_GIT, *words])
    command, *rest = (operand.at - 1 for operand in usage.operands)
    name, options = words[command].text, usage.options
    if name == "stash" and rest and words[rest[0]].text in ("list", "show"):
        name = f"stash {words[rest.pop(0)].text}"
    if any(_RAW.search(word.text) for word in words):
        return UNLISTED
    if (kind := _kind(name, set(options))) is None:
        return _urls(name, words, options)
    taken = set(rest)
    operands = _expanded([w for at, w in enumerate(words) if at in taken or w.text == "--"], folder, files)
    values = {(option, value.text) for option in options for value in options[option]}
    unsure = ("--submodule", "diff") in values or any(value == "--" for _, value in values)
    if not kind or operands is None or unsure or usage.unsafe >= 0:
        return UNLISTED
    if name == "status":
        return _search(kind, [], [])
    if kind == "blame":  # Of an earlier commit, it prints the file as it was then.
        named = [word for word in operands if word != "--" and not _LINES.fullmatch(word)]
        return _search("log", [], [*named[:-1], "--", named[-1]]) if named[1:] else None
    if name == "cat-file":
        return _search(kind, [], operands[-1:])
    if name == "grep":
        if not {"-e", "-f"} & options.keys():  # The pattern comes first, perhaps after a `--`.
            operands = operands[2 if operands[:1] == ["--"] else 1 :]
        search = replace(_search(kind, [], operands), sought=sought_by(usage, 1))
        return UNLISTED if {"(", ")"} & {*operands} else search
    return _of_commits(kind, words, options, operands)


def _urls(name: str, words: Sequence[Word], options: dict[str, list[Word]]) -> Search | None:
    """A remote's URL may hold a token, and the reflog remembers the URL of a pull."""
    texts = [word.text.lower() for word in words[1:]]
    if name == "reflog" or (name == "log" and {"-g", "--walk-reflogs"} & options.keys()):
        return _search("reflog", [], [])
    prints_urls = (
        (name == "remote" and (options or {"get-url", "show"} & {*texts}))
        or (name == "config" and any(text.startswith(("remote.", "-l", "--l", "list")) for text in texts))
        or any("remotename" in text for text in texts)
    )
    return _search("remote", [], []) if prints_urls else None


def _search(kind: str, passed: list[str], operands: list[str]) -> Search:
    return Search((*(git.OPTION + o for o in passed), *(git.OPERAND + o for o in operands)), git=kind)


def _of_commits(
    kind: str, words: Sequence[Word], options: dict[str, list[Word]], operands: list[str]
) -> Search:
    """An option that is not passed on may only narrow what the command shows."""
    passed = [name for name in options if name not in _SHAPE and git.PASSED.fullmatch(name)]
    if any(options[name] for name in passed):
        return UNLISTED
    counts = [value.text for name in ("-n", "--max-count") for value in options.get(name, ())]
    counts += [text[1:] for text in takewhile("--".__ne__, (w.text for w in words)) if re.match(r"-\d", text)]
    counts += ["unsure"] * any(
        re.match(r"-\d", value.text) for values in options.values() for value in values
    )
    # With a count, `show` goes through history as `log` does, and shows merges too.
    walks = kind == "show" and (counts or "--skip" in options)
    if walks or (kind == "log" and {"-c", "--cc"} & options.keys()):
        kind, passed = "log", [*passed, "-m"]
    if counts and all(map(_COUNT.fullmatch, counts)) and options.keys().isdisjoint(_FEWER | _PICKAXE):
        passed.append(f"-{max(map(int, counts))}")
    only_picks = kind == "log" and not walks and options.keys().isdisjoint(_PATCH)
    return replace(_search(kind, passed, operands), sought=None if only_picks else ())


def _kind(command: str, options: set[str]) -> str | None:
    """The command that the disk is asked about. Empty if the files cannot be listed."""
    others = {name for name in options if not git.PASSED.fullmatch(name)}
    summary = bool(options & _SUMMARY) and others <= _SILENT
    match command:
        case "status":
            return "status" if any(name.startswith(("-v", "--v")) for name in options) else None
        case "blame":
            return command
        case "grep":
            return "" if any(name.startswith("--recurse") for name in options) else "grep"
        case "cat-file":
            return (
                None if options and options <= {"-t", "-s", "-e"} else "object" if options <= {"-p"} else ""
            )
        case "show" if summary:
            return "object"
        case "diff" | "stash show" if summary:
            return None
        case "log" if others <= _SILENT:
            return None
        case "stash show":
            return ""  # A setting can make it print the patch.
        case "log" | "show" | "diff":
            return command if others <= _FOLLOWED else ""
        case "shortlog":
            return None if others <= _SILENT | _OF_SHORTLOG else ""
        case "rev-list" | "reflog" | "stash list" | "whatchanged" | "diff-tree" | "diff-index" | "diff-files":
            return None if others <= _SILENT else ""
    return None


def _expanded(words: Sequence[Word], folder: str, files: Files) -> list[str] | None:
    """As git gets them. A file that a glob finds may have the name of a commit."""
    texts: list[str] = []
    for word in (each for written in words for each in written.alternatives()):
        if not word.known or (word.glob and ("[" in word.text or "**" in word.text) and "--" not in texts):
            return None
        if (names := files.expand(folder, word.text) if word.glob else []) is None or AND_MORE in names:
            return None
        texts += sorted(names) or [word.text]
    return texts


def may_do_more(usage: Usage, folder: str, files: Files) -> bool:
    """Whether it may start a program that another repository's settings name, or read whole folders."""
    if PLANTED in (files.repository(folder) or ()) or _diffs_folders(usage, folder, files):
        return True
    return usage.operands[0].word.text in _ENTER_SUBMODULES and bool(files.submodule_programs(folder))


def _diffs_folders(usage: Usage, folder: str, files: Files) -> bool:
    """Unless both are in the repository, `git diff a b` reads them whole, whatever git ignores."""
    command, *words = (operand.word for operand in usage.operands)
    if command.text != "diff":
        return False
    operands = _expanded(words, folder, files) or [
        each.text for word in words for each in word.alternatives()
    ]
    if len(operands) < 2:
        return False
    here = files.target(folder or os.path.abspath("/_")).forms[-1:]
    tops = here if (found := files.repository(folder)) is None else found
    paths = (normal(os.path.join(*here, operand)) for operand in operands[:2])
    return not (here and tops) or not all(f"{path}/".startswith(tops[0].rstrip("/") + "/") for path in paths)
