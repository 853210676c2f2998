"""Globs on names. Whatever is called `may` errs towards a match."""

from nodgate.disk import BY_CONTENT


def composed(text: str) -> str:
    """An accent may be part of its letter or follow it, and to macOS both are one name."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def fold(text: str) -> str:
    """The form in which what restricts compares: whatever the case, and however accents are written."""
    return text.lower() if text.isascii() else composed(composed(text).casefold())


def is_wild(glob: str) -> bool:
    return "*" in glob or "?" in glob or "[" in glob


def fits(name: str, glob: str) -> bool:
    """Exactly, as `fnmatchcase`. Stars alone need no `re`, which takes the hook half its time to import."""
    if "?" in glob or "[" in glob:
        from fnmatch import fnmatchcase

        return fnmatchcase(name, glob)
    if "*" not in glob:
        return name == glob
    start, *middle, end = glob.split("*")
    at = len(start)
    for piece in middle:
        if (at := name.find(piece, at)) < 0:
            return False
        at += len(piece)
    return name.startswith(start) and name[at:].endswith(end)


def simple_glob(name: str) -> str:
    """A glob of stars and question marks that matches at least what this one does, in any dialect."""
    for opening, closing in ("[]", "{}"):
        if closing in name.partition(opening)[2]:
            name = f"{name.partition(opening)[0]}*{name.rpartition(closing)[2]}"
    return name


def choices(glob: str) -> list[str]:
    """The globs that one with a pair of braces stands for."""
    start, _, rest = glob.partition("{")
    inside, closed, end = rest.partition("}")
    if not closed or "[" in glob or glob.count("{") + glob.count("}") > 2:
        return [glob]
    return [start + choice + end for choice in inside.split(",")]


def may_be(name: str, glob: str) -> bool:
    """In any case. In some locales `?` is a byte, not a character."""
    return fits(fold(name), fold(simple_glob(glob).replace("?", "*")))


def may_choose(glob: str, path: str) -> bool:
    """Whether a glob of grep, ripgrep or an ignore file could match the path."""
    *folders, name = fold(path).split("/")
    for choice in choices(glob):
        *parts, last = fold(simple_glob(choice.rstrip("/"))).split("/")
        if may_be(name, last) and all(part in folders for part in parts if part.isalnum()):
            return True
    return "\\" in glob


class Names:
    """What a policy guards: whole paths, and globs for a name in any folder."""

    def __init__(self, guarded: list[str]) -> None:
        self.by_content = BY_CONTENT in guarded
        self._paths = tuple(fold(f"{path.rstrip('/')}/") for path in guarded if "/" in path)
        self._last = {path[:-1].rpartition("/")[2] for path in self._paths}
        globs = {fold(glob.replace("?", "*")) for glob in guarded if "/" not in glob}
        self._globs = [glob for glob in globs if is_wild(glob)]
        self._whole = globs.difference(self._globs)
        # Most names differ from every glob in their start or end, which is quick to test.
        ends = [(glob.partition("*")[0], glob.rpartition("*")[2]) for glob in map(simple_glob, self._globs)]
        self._starts = tuple(start for start, end in ends if len(start) > len(end))
        self._ends = tuple(end for start, end in ends if len(start) <= len(end))

    def _fits_a_glob(self, name: str) -> bool:
        may_fit = name.endswith(self._ends) or name.startswith(self._starts)
        return name in self._whole or (may_fit and any(fits(name, glob) for glob in self._globs))

    def __contains__(self, name: str) -> bool:
        return (name := fold(name)) in self._last or self._fits_a_glob(name)

    def among(self, top: str, paths: list[str]) -> list[str]:
        """Those of the paths from a top folder that lie at or beneath something guarded."""
        folded = [fold(path) for path in paths]
        fitting = set(filter(self._fits_a_glob, set("/".join(folded).split("/"))))
        top = fold(top)
        return [
            path
            for path, key in zip(paths, folded, strict=True)
            if f"{top}/{key}/".startswith(self._paths) or not fitting.isdisjoint(key.split("/"))
        ]
