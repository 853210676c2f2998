"""Whether a git command prints what is in files, and how to find out in which."""

import os
import re
from collections.abc import Sequence

from nodgate.disk import AND_MORE, git, normal
from nodgate.policy.files import Files, Search
from nodgate.policy.shell.usage import Usage
from nodgate.policy.shell.words import Word

NO_TELLING = Search(None, git="log")


def _named(options: str) -> frozenset[str]:
    return frozenset(options.split())


# Options of log, show and diff. With any other, there is no telling.
_SUMMARY = _named(
    "--stat --numstat --shortstat --dirstat --compact-summary --summary --name-only --name-status --raw "
    "-s --no-patch --quiet"
)
_PATCH = _named("-p -u -U --patch --unified --patch-with-stat --patch-with-raw --binary --check")
# These tell what is in files by choosing commits.
_PICKAXE = {"-S", "-G"}
_SHAPE = _named(
    "-- -0 -1 -2 -3 -4 -5 -6 -7 -8 -9 -n --max-count --oneline --format --pretty --date --relative-date "
    "--decorate --no-decorate --abbrev --abbrev-commit --no-abbrev --no-abbrev-commit --source --parents "
    "--left-right --reverse --notes --no-notes --mailmap --use-mailmap --no-mailmap --color --no-color "
    "--color-words --word-diff --color-moved --no-color-moved -z -R -r -a -w -b -W --function-context "
    "--ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-cr-at-eol "
    "--ignore-blank-lines --minimal --patience --histogram --no-prefix --full-index --exit-code "
    "--no-ext-diff --no-textconv -M --find-renames --no-renames --no-commit-id --ignore-submodules "
    "--count"
)
_FEWER = _named(
    "--grep --author --committer --since --until --after --before --skip --diff-filter --all-match "
    "--invert-grep -i -E -F -P --regexp-ignore-case --extended-regexp --fixed-strings --perl-regexp "
    "--graph --topo-order --date-order --author-date-order --left-only --right-only --cherry "
    "--cherry-pick --cherry-mark --min-parents --max-parents --relative --pickaxe-regex"
)
_OTHER_COMMITS = _named(
    "--not -g --walk-reflogs --reflog --boundary --merge --merge-base --no-walk --root --children "
    "--objects --full-history --simplify-merges --simplify-by-decoration --ancestry-path --full-diff -C "
    "--find-copies --find-copies-harder --show-signature"
)
_OF_SHORTLOG = {"-e", "-c", "--email", "--numbered"}
_SILENT = _SUMMARY | _SHAPE | _FEWER | _OTHER_COMMITS
_FOLLOWED = _SUMMARY | _SHAPE | _FEWER | _PATCH | _PICKAXE | {"-L"}
_COUNT = re.compile(r"[0-9]{1,9}")


def prints(words: Sequence[Word], usage: Usage, folder: str, files: Files) -> Search | None:
    """None if it prints nothing of any file, or only of those that it names."""
    if not usage.operands:
        return None
    subcommand, *rest = usage.operands
    command, start = subcommand.word.text, subcommand.at
    if command == "stash" and rest[:1] and rest[0].word.text in ("list", "show"):
        command, start = f"stash {rest[0].word.text}", rest.pop(0).at
    before = {word.text for word in words[: subcommand.at]} - {word.text for word in words[subcommand.at :]}
    options = {name: values for name, values in usage.options.items() if name not in before}
    kind = _kind(command, set(options))
    if kind is None:
        return None
    taken = {operand.at for operand in rest}
    operands = _expanded(
        [word for at, word in enumerate(words) if at in taken or (at > start and word.text == "--")],
        folder,
        files,
    )
    as_value = any(value.text == "--" for values in options.values() for value in values)
    if not kind or operands is None or as_value or usage.unsafe >= 0:
        return NO_TELLING

    passed: list[str] = []
    if command == "status":
        operands = ["HEAD"]
    elif command == "cat-file":
        operands = operands[-1:]
    elif command == "grep":
        if {"(", ")"} & {*operands}:
            return NO_TELLING
        if not {"-e", "-f"} & options.keys():  # The pattern comes first, perhaps after a `--`.
            operands = operands[2 if operands[:1] == ["--"] else 1 :]
    elif kind != "object":
        passed = [name for name in options if name not in _SHAPE and git.PASSED.fullmatch(name)]
        if any(options[name] for name in passed):
            return NO_TELLING
        if lines := options.get("-L"):
            if (
                len(lines) > 1
                or "--" in operands
                or lines[0].text.count(":") != 1 + (lines[0].text[0] == ":")
            ):
                return NO_TELLING
            passed, operands = [*passed, "--follow"], [*operands, "--", lines[0].text.rpartition(":")[2]]
        elif options.keys().isdisjoint(_FEWER | _PICKAXE):
            passed += _count(words[start:], options)
    return Search((*(git.OPTION + o for o in passed), *(git.OPERAND + o for o in operands)), git=kind)


def _kind(command: str, options: set[str]) -> str | None:
    """The command that the disk is asked about. Empty if there is no telling."""
    others = {name for name in options if not git.PASSED.fullmatch(name)}
    summary = bool(options & _SUMMARY) and others <= _SILENT
    match command:
        case "status":
            return "diff" if any(name.startswith(("-v", "--v")) for name in options) else None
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
        case "log" | "show" | "diff" | "stash show":
            return command.split()[0] if others <= _FOLLOWED else ""
        case "shortlog":
            return None if others <= _SILENT | _OF_SHORTLOG else ""
        case "rev-list" | "reflog" | "stash list" | "whatchanged" | "diff-tree" | "diff-index" | "diff-files":
            return None if others <= _SILENT else ""
    return None


def _count(words: Sequence[Word], options: dict[str, list[Word]]) -> list[str]:
    """At least as many commits as it shows."""
    counts = [value.text for name in ("-n", "--max-count") for value in options.get(name, ())]
    for word in words:
        if word.text == "--":
            break
        counts += [word.text[1:]] if re.match(r"-\d", word.text) else []
    return [f"-{max(map(int, counts))}"] if counts and all(map(_COUNT.fullmatch, counts)) else []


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


def diffs_folders(usage: Usage, folder: str, files: Files) -> bool:
    """Unless both are in the repository, `git diff a b` reads them whole, whatever git ignores."""
    operands = usage.operands
    if len(operands) < 3 or operands[0].word.text != "diff":
        return False
    here = files.target(folder or os.path.abspath("/_")).forms[-1:]
    tops = here if (found := files.repository(folder)) is None else found
    paths = (normal(os.path.join(*here, o.word.text)) for o in operands[1:3])
    return not (here and tops) or not all(f"{path}/".startswith(tops[0].rstrip("/") + "/") for path in paths)
