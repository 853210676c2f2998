"""The few forms of command whose changes to files are known in full."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from nodgate.disk import git, state
from nodgate.policy.files import Files, Search, Target
from nodgate.policy.shell import usage
from nodgate.policy.shell.steps import Step
from nodgate.policy.shell.words import Word

_FLAGS = {"mkdir": "pv", "touch": "", "tee": "a", "cp": "fnv", "mv": "fnv", "rm": "fvrR"}
_USUAL_MODES = (("+x",), ("u+x",), ("755",), ("644",))
_BUILD_FOLDER = re.compile(
    r"node_modules|dist|build|out|target|coverage|htmlcov|__pycache__|.*\.egg-info"
    r"|\.(?:next|nuxt|svelte-kit|astro|turbo|vite|parcel-cache|venv|tox|(?:pytest|mypy|ruff)_cache)"
)
_GIT_FLAGS = {
    "add": {"-A", "-u", "-v", "--all", "--update", "--"},
    "commit": {"-a", "-q", "-s", "--all", "--quiet", "--signoff", "--allow-empty", "--"},
}
_MESSAGE = re.compile(r"-[aqs]*m|--message")


class Edit(NamedTuple):
    written: Sequence[Target] = ()
    """Every path that it makes, changes or removes."""
    lost: Sequence[Target] = ()
    """Those of them whose content is gone afterwards."""
    moves: bool = False


def of_files(step: Step, files: Files) -> Edit | None:
    """None unless it is such a form. Its redirects are left out."""
    name = step.texts[0] if step.texts else ""
    if name == "sed":
        return _in_place(step, files)
    if name == "mkdir":  # Some shells leave braces as they are.
        step = replace(
            step, words=(words := _with_braces_spelt_out(step)), texts=tuple(w.text for w in words)
        )
    if (paths := _operands(step)) is None:
        return None
    targets = _placed(paths, step, files)
    if name in ("mkdir", "touch"):
        return Edit(targets)
    if name == "tee":
        if not are_ordinary(targets, files):
            return None
        return Edit(targets, () if "-a" in step.usage.options else targets)
    sources = targets if name == "rm" else _placed(paths[:-1], step, files)
    # A folder can hold any file, and a symlink leads elsewhere once it is moved.
    if not sources or any(files.state(target) != [state.FILE] for target in sources):
        return None
    if name == "rm":
        return Edit(targets, targets)
    # Whether the last is a folder may change within the line.
    inside = [os.path.join(paths[-1], os.path.basename(path)) for path in paths[:-1]]
    if len(set(inside)) < len(inside):
        return None
    made = _placed(inside if paths[-1].endswith("/") else [paths[-1], *inside], step, files)
    return Edit(made + sources * (name == "mv"), made, name == "mv")


def kept_whole(step: Step, files: Files) -> Sequence[Target] | None:
    """The files of a command that is not known in full, but loses nothing that `Edit` could not."""
    name, texts = step.texts[0] if step.texts else "", step.texts[1:]
    if name in ("mkdir", "rmdir", "touch") or (name == "chmod" and texts[:1] in _USUAL_MODES):
        return step.targets
    if name == "sed" and texts[:1] == ("-i",):
        rest = [word for word in step.words[2:] if word.text]
        return step.targets if usage.read([Word("sed"), *rest]).unsafe < 0 and not step.unsafe_files else None
    paths = _operands(step, "fnvrRpa") if name in ("cp", "mv") else None
    if not paths or len(paths) != 2 or os.path.basename(paths[0]) in ("", "."):
        return None
    made = _placed([paths[1], os.path.join(paths[1], os.path.basename(paths[0]))], step, files)
    is_new = all(files.state(target) in ([state.MISSING], [state.FOLDER]) for target in made) and all(
        files.state(target) == [state.MISSING] for target in made[len(made) // 2 :]
    )
    return [*step.targets, *made] if is_new else None


def removes_nothing(step: Step, files: Files) -> bool:
    paths = _operands(step, "fv") if step.texts[:1] == ("rm",) else None
    return paths is not None and all(files.state(t) == [state.MISSING] for t in _placed(paths, step, files))


def clears_build_folders(step: Step, files: Files) -> bool:
    """Whether it is an `rm` of nothing but what a build makes anew, and git ignores."""
    paths = _operands(step) if step.texts[:1] == ("rm",) else None
    return paths is not None and all(
        len(target.forms) == 1
        and _BUILD_FOLDER.fullmatch(os.path.basename(target.forms[0]))
        and _is_disposable(target, files)
        for target in _placed(paths, step, files)
    )


def _is_disposable(target: Target, files: Files) -> bool:
    found = files.state(target, state.IGNORED)
    # Git cannot vouch for a missing folder, and `build` or `out` may be anyone's name.
    is_a_tools_own = os.path.basename(target.forms[0]).startswith((".", "_", "node_"))
    return found == [state.FOLDER, state.IGNORED] or (found == [state.MISSING] and is_a_tools_own)


def are_ordinary(targets: Sequence[Target], files: Files) -> bool:
    """Whether what is written to them lands nowhere else, as it would through a link or a named pipe."""
    return all(files.state(target) in ([state.FILE], [state.MISSING]) for target in targets)


def loses_work(targets: Sequence[Target], files: Files) -> bool:
    """Whether writing over them may lose what git cannot bring back."""
    safe = ([state.MISSING], [state.FOLDER], [state.FILE, state.COMMITTED])
    return any(files.state(target, state.COMMITTED) not in safe for target in targets)


def only_records(step: Step) -> bool:
    """Whether it is a git command that leaves the work tree as it is, and opens no editor."""
    return _recorded(step) is not None


def staged(step: Step, files: Files) -> dict[str, Target]:
    """The files with a guarded name that such a command puts into git, and whence. AND_MORE, if unsure."""
    paths, subcommand = _recorded(step), step.usage.operands[0].word.text
    takes_new = subcommand == "add" and not {"-u", "--update"} & {*step.usage.options}
    edited = Search(
        tuple(git.OPERAND + w for w in ("--", *(paths or ()))), git="add" if takes_new else "diff"
    )
    found: dict[str, Target] = {}
    for folder in step.folders if paths is not None else ():
        found |= dict.fromkeys(files.searched(folder, edited) if paths else (), Target(()))
        if subcommand == "commit":
            in_index = Search((f"{git.OPTION}--cached",), git="diff")
            found |= dict.fromkeys(files.searched(folder, in_index), Target((folder,), search=in_index))
    return found


def _recorded(step: Step) -> list[str] | None:
    """Git's patterns for the files that it takes from the work tree."""
    if step.texts[:1] != ("git",) or step.usage.unsafe >= 0 or not step.usage.operands:
        return None
    subcommand, *words = step.words[step.usage.operands[0].at :]
    texts = [word.text for word in words]
    if any(word.glob for word in words) and subcommand.text != "add":
        return None
    if (subcommand.text, *texts[:1]) in (("switch", "-c"), ("checkout", "-b")):
        return [] if len(texts) == 2 and not texts[1].startswith("-") else None
    has_message, rest, paths = False, iter(texts), []
    takes_message = subcommand.text == "commit" and "--" not in texts
    for text in rest:
        if takes_message and (_MESSAGE.fullmatch(text) or text == "-F"):
            value = next(rest, None)
            if value is None or (text == "-F" and value != "-"):
                return None
            has_message = True
        elif not text.startswith("-"):
            paths.append(text)
        elif text not in _GIT_FLAGS.get(subcommand.text, ()):
            return None
    if subcommand.text == "add":
        return paths if paths and not any(word.glob for word in words) else [":/"]
    if not has_message:
        return None
    return [":/"] if {"-a", "--all"} & {*step.usage.options} else paths


def _with_braces_spelt_out(step: Step) -> list[Word]:
    words = []
    for word in step.words:
        choices = word.alternatives()
        words += (
            [word] if choices == [word] or word.home else [*choices, Word(word.text, glob="*" in word.text)]
        )
    return words


def _operands(step: Step, flags: str | None = None) -> list[str] | None:
    flags = flags or (_FLAGS.get(step.texts[0]) if step.texts else None)
    if flags is None or any(word.glob or word.home for word in step.words):
        return None
    paths = list(step.texts[1:])
    while paths and paths[0].startswith("-") and paths[0][1:] and not paths[0][1:].strip(flags):
        del paths[0]
    return paths if paths and all(_is_path(path) for path in paths) else None


def _is_path(text: str) -> bool:
    # `mkdir -p a/../b` makes `a` too. To zsh, `=name` is the path of that program.
    climbs = ".." in re.sub(r"^(?:\.\./)*", "", f"{text}/").split("/")
    return bool(text) and text[0] not in "-=" and not climbs


def _placed(paths: Sequence[str], step: Step, files: Files) -> list[Target]:
    return [files.target(os.path.join(folder, path)) for path in paths for folder in sorted(step.folders)]


def _in_place(step: Step, files: Files) -> Edit | None:
    texts = list(step.texts[1:])
    if texts[:1] != ["-i"] or any(word.glob or word.home for word in step.words):
        return None
    # Other systems' sed takes the word after -i for a suffix, and so a file's name for the script.
    # To GNU's, an empty suffix is the script, and the script a file's name.
    if (texts[1:2] == [""]) == files.exists("/proc/version"):
        return None
    rest = texts[2:] if texts[1:2] == [""] else texts[1:]
    script, *paths = rest[rest[:1] in (["-E"], ["-e"]) :] or [""]
    if not paths or not all(map(_is_path, [script, *paths])):
        return None
    targets = _placed(paths, step, files)
    reads_only = usage.read([Word("sed"), Word(script)]).unsafe < 0
    is_saved = all(files.state(t, state.COMMITTED) == [state.FILE, state.COMMITTED] for t in targets)
    return Edit(targets) if reads_only and is_saved else None
