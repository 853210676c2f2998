"""The `paths` of a rule."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from nodgate.core.once import Once
from nodgate.disk import AND_MORE, normal, slashed
from nodgate.disk.names import Names, choices, fold, simple_glob
from nodgate.policy.files import WILD, Files, Search, Target

WORKSPACE = "{workspace}"

_CACHED_NAMES = 256
_MAGIC = re.compile(r"[*?\[{]")


def spellings(path: str | Path) -> list[str]:
    """As it is written, and through its symlinks."""
    return sorted({normal(os.path.abspath(path)), slashed(os.path.realpath(path))})


def anchor(pattern: str, base: Path, workspaces: Sequence[str], broad: bool) -> Iterator[tuple[str, str]]:
    """The folders where a pattern starts, each with the glob below it. No folder stands for anywhere."""
    pattern = slashed(pattern) + ("**" if pattern.endswith("/") else "")
    if pattern.startswith(WORKSPACE):
        starts, pattern = workspaces, pattern.removeprefix(WORKSPACE).lstrip("/")
    elif pattern.startswith("**") or (
        broad and not pattern.startswith(("~", "./", "../")) and not os.path.isabs(pattern)
    ):
        yield "", pattern.removeprefix("**/")
        return
    else:
        starts, pattern = [str(base)], slashed(os.path.expanduser(pattern))
    parts = pattern.split("/")
    fixed = next((at for at, part in enumerate(parts) if _MAGIC.search(part)), len(parts))
    folder = "/".join(parts[:fixed]) or ("/" if pattern.startswith("/") else "")
    for start in starts:
        for root in spellings(os.path.join(start, folder)):
            yield root, "/".join(parts[fixed:])


@lru_cache(4096)
def _regex(globs: tuple[str, ...], broad: bool) -> re.Pattern[str]:
    """Made on first use, since importing the library and compiling a preset's globs are slow."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX
    regexes = [regex for text in globs for regex in glob.translate(text, flags=flags)[0]]
    # The library's groups have no names, so its regexes can be joined.
    return re.compile("|".join(regexes) or "(?!)", re.IGNORECASE if broad or os.name == "nt" else 0)


def _fixed_name(glob: str) -> str:
    """A name that every matching path has, or the empty one."""
    first = glob.partition("/")[0]
    return "" if _MAGIC.search(first) or "\\" in first else first


def _may_overlap(glob: str, other: str) -> bool:
    """Whether some name could match both. A shell's wildcard never matches a leading dot."""
    if other.startswith(".") and not glob.startswith("."):
        return False
    ours, theirs = WILD.split(fold(simple_glob(glob))), WILD.split(fold(simple_glob(other)))
    starts = theirs[0].startswith(ours[0]) or (len(theirs) > 1 and ours[0].startswith(theirs[0]))
    return starts and (theirs[-1].endswith(ours[-1]) or (len(theirs) > 1 and ours[-1].endswith(theirs[-1])))


class Globs:
    """Broad ones compare folded names, and take in whatever is beneath a folder that they match."""

    def __init__(self, anchored: Iterable[tuple[str, str]], broad: bool) -> None:
        self.anchored = sorted(set(anchored))
        self.roots = [root for root, _ in self.anchored if root]
        self._fold = broad or os.name == "nt"
        below: dict[str, list[str]] = {}
        anywhere: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        self._files: set[str] = set()
        names = []
        for root, glob in self.anchored:
            key, glob = (fold(root), fold(glob)) if self._fold else (root, glob)
            key = key.rstrip("/")
            stem = glob.removesuffix("/**")
            if glob == "**" or (broad and not glob):
                self._folders.add(key)
            elif not glob:
                self._files.add(key)
            elif broad and not root and "/" not in stem:
                names.append(stem)
            else:
                forms = [stem, f"{stem}/**"] if broad or stem != glob else [glob]
                if root:
                    below.setdefault(key, []).extend(forms)
                else:
                    anywhere.setdefault(_fixed_name(stem), []).extend(f"**/{form}" for form in forms)
        self._below = {f"{key}/": tuple(globs) for key, globs in below.items()}
        self._anywhere = {name: tuple(globs) for name, globs in anywhere.items()}
        self._broad, self._name_globs = broad, tuple(names)
        self._likely_names = Names(["*" if "\\" in name else simple_glob(name) for name in names])
        self._prefixes = tuple(f"{folder}/" for folder in self._folders)
        # The same folders are in every path, and a preset has hundreds of names to try on each.
        self._fits_a_name = lru_cache(_CACHED_NAMES)(self._fits) if names else None
        self.holds = lru_cache(_CACHED_NAMES)(self._holds)  # An agent comes back to the same files.
        self._segments = {s for root, glob in self.anchored for s in f"{root}/{glob}".split("/")} - {"", "**"}

    def _fits(self, name: str) -> bool:
        return name in self._likely_names and bool(_regex(self._name_globs, self._broad).fullmatch(name))

    def _holds(self, path: str) -> bool:
        path = path if path.startswith("/") or os.path.isabs(path) else f"/\0/{path}"
        key = fold(path) if self._fold else path
        if key.rstrip("/") in self._files or f"{key}/".startswith(self._prefixes):
            return True
        names = key.split("/")
        if self._fits_a_name and any(map(self._fits_a_name, names)):
            return True
        tried = [(self._anywhere[name], key) for name in self._anywhere.keys() & {"", *names}]
        tried += ((globs, key[len(root) :]) for root, globs in self._below.items() if key.startswith(root))
        return any(_regex(globs, self._broad).fullmatch(text) for globs, text in tried)

    def may_hold(self, glob: str, exclude: "Globs | None") -> bool:
        def excluded(part: str, segment: str) -> bool:
            """What fits both `id_rsa*` and `*.py` fits `id_rsa*.py`."""
            joins = segment.endswith("*") and glob.endswith(f"/{part}") and re.fullmatch(r"\*\.\w+", part)
            return bool(joins and exclude and exclude.holds(f"/\0/{segment}{part[1:]}"))

        wild = (part for part in glob.split("/") if WILD.search(part))
        return any(
            _may_overlap(part, segment) and not excluded(part, segment)
            for part in wild
            for segment in self._segments
        )

    def names(self) -> set[str]:
        """Every path that matches lies at or beneath one of these: a whole path, or a glob for one name."""
        names = set()
        for root, glob in self.anchored:
            for stem in (choice.removesuffix("/**") for choice in choices(glob)):
                last = simple_glob(stem.rpartition("/")[2])
                if root and stem in ("", "**"):
                    names.add(root)
                else:
                    names.add("*" if not last or "}" in last or "\\" in last else last)
        return names

    def may_lie_beneath(self, folder: str) -> bool:
        folder = fold(f"{folder.rstrip('/')}/")
        roots = ((fold(f"{root.rstrip('/')}/"), glob) for root, glob in self.anchored)
        return any(
            root.startswith(folder) or (glob and (root == "/" or folder.startswith(root)))
            for root, glob in roots
        )

    @Once
    def keys(self) -> set[str] | None:
        """Every path that matches has one of these among its `keys_of`. None if there are no such keys."""
        keys = set()
        for root, glob in self.anchored:
            parts = fold(f"{root}/{glob}").split("/")
            literal = [part for part in parts if part and not _MAGIC.search(part)]
            ending = re.fullmatch(r"\*(\.\w+)", parts[-1])
            if "{" in glob and "/" in glob.partition("{")[2].rpartition("}")[0]:
                return None
            if not (ending or literal):
                return None
            keys.add(ending[1] if ending else literal[-1])
        return keys or None


def keys_of(targets: Sequence[Target]) -> set[str] | None:
    """The names and endings in their paths. None if they may reach other paths too."""
    if any(not target.placed or target.wild or target.search for target in targets):
        return None
    names = {name for target in targets for form in target.forms for name in fold(form).split("/")}
    return names | {name[name.rindex(".") :] for name in names if "." in name}


class Paths:
    """Patterns, less those that start with `!`. With only those, everything else."""

    def __init__(self, patterns: Sequence[str], base: Path, workspaces: Sequence[str], broad: bool) -> None:
        def globs(written: list[str], broad: bool) -> Globs:
            return Globs((pair for text in written for pair in anchor(text, base, workspaces, broad)), broad)

        wanted = [text for text in patterns if not text.startswith("!")]
        unwanted = [text[1:] for text in patterns if text.startswith("!")]
        self.include = globs(wanted, broad) if wanted else None
        self.exclude = globs(unwanted, not broad) if unwanted else None

    def hold(self, path: str) -> bool:
        included = not self.include or self.include.holds(path)
        return included and not (self.exclude and self.exclude.holds(path))

    def cover(self, targets: Iterable[Target], files: Files, recursive: bool) -> bool:
        """Whether all of them match, for certain."""
        return all(
            target.placed
            and target.known
            and (not self.include or all(map(self.include.holds, target.forms)))
            and (not self.exclude or reaches(target, self.exclude, None, files, recursive) is False)
            for target in targets
        )

    def touch(
        self, targets: Iterable[Target], files: Files, recursive: bool, inspect: str | None = None
    ) -> bool | None:
        """Whether any of them matches, and passes the inspection. None if that cannot be told."""
        answer: bool | None = False
        for target in targets:
            found = reaches(target, self.include, self.exclude, files, recursive, inspect)
            if found:
                return True
            answer = None if found is None else answer
        return answer


def reaches(
    target: Target,
    include: Globs | None,
    exclude: Globs | None,
    files: Files,
    recursive: bool = True,
    inspect: str | None = None,
) -> bool | None:
    def matches(path: str) -> bool:
        return (not include or include.holds(path)) and not (exclude and exclude.holds(path))

    if not target.placed and (not include or (exclude and exclude.roots)):
        return None
    sure = target.known and (target.placed or not (include and include.roots))
    searched = _searched(target, include, files) if recursive and target.search else ()
    for path in chain(target.forms, searched):
        if path == AND_MORE:
            sure = False
        elif matches(path):
            if inspect and not (found := files.inspect(inspect, path, target)):
                sure = sure and found is not None
                continue
            if target.listed or path != target.forms[0]:
                files.reached.setdefault((include, exclude), path)
            return True
    unlisted = target.wild and not inspect and include and include.may_hold(target.forms[0], exclude)
    return False if sure and not unlisted else None


def _searched(target: Target, include: Globs | None, files: Files) -> Iterator[str]:
    search = target.search or Search()
    for folder in (form for form in target.forms if _worth_a_check(form, search, include, files)):
        roots = include.roots if include and not search.git else ()
        beneath = [root for root in roots if fold(root).startswith(fold(f"{folder.rstrip('/')}/"))]
        if search.words == ():  # What copies or moves a whole folder can also create files beneath it.
            yield from beneath
        for path in files.searched(folder, search):
            if path == AND_MORE:
                yield from (*beneath, AND_MORE)
            else:
                yield from (files.target(path).forms or [AND_MORE]) if search.follows else [path]


def _worth_a_check(folder: str, search: Search, include: Globs | None, files: Files) -> bool:
    if search.follows or not include:
        return search.follows
    tops = files.repository(folder) if search.git else None
    return any(map(include.may_lie_beneath, [folder, *(tops or ())[:1]]))
