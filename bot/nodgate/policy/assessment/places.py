"""Where a call's files are: in which project, in a scratch folder, or among the host's own."""

import os
import re
from collections.abc import Iterable, Sequence

from nodgate.disk import slashed, state
from nodgate.policy.call import Call
from nodgate.policy.files import Target
from nodgate.policy.shell.steps import Step

# A deeper tree is more likely somebody's work than a throwaway file. Kerberos keeps tickets there too.
_SCRATCH = re.compile(r"(?:/private)?(?:/var)?/tmp(?:/(?!krb5cc_|x509up_)[^./-][^/]*+){0,3}")
# Claude Code keeps each project's transcripts, memory and task output under its path, spelt with dashes.
_OF_A_HOST = re.compile(r"/(?:\.claude/projects|(?:tmp|T|Temp)/claude[^/]*+)/([^/]++)")
_SCRATCHPAD = re.compile(r".*/(?:tmp|T|Temp)/claude[^/]*+/[^/]++/[^/]++/scratchpad(?:/.*)?")
_MEMORY = re.compile(r"[^/]++/memory/[\w-]++\.md")
_OF_MANY_PROGRAMS = re.compile(
    r"|/(?:\.(?:config|cache|local(?:/share|/state)?|var(?:/app)?|claude|codex|gemini)|snap"
    r"|Library(?:/Application Support|/Caches|/(?:Group )?Containers)?|AppData(?:/[^/]++)?)"
)


def _beneath(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def _home() -> str:
    return slashed(os.path.expanduser("~"))


def holds_unrelated_data(folder: str) -> bool:
    """Whether it is home, or where programs keep their logins and history. Its subfolders are asked for."""
    return _beneath(folder, [_home()]) and bool(_OF_MANY_PROGRAMS.fullmatch(folder.removeprefix(_home())))


class Places:
    def __init__(self, workspaces: Sequence[str]) -> None:
        self._workspaces = workspaces

    def project(self, call: Call, step: Step | None) -> str | None:
        """None if it may run in several, or nobody knows where."""
        if not step:
            return self.project_at(call, call.cwd) or ""
        projects = {self.project_at(call, folder) for folder in step.folders}
        return projects.pop() if len(projects) == 1 else None

    def project_at(self, call: Call, path: str) -> str | None:
        if ("project", path) not in call.answers:
            found = call.files.project(path)
            call.answers["project", path] = self._project(*found[:2]) if found else None
        project: str | None = call.answers["project", path]
        return project

    def _project(self, folder: str, repository: str = "") -> str:
        workspace = max((w for w in self._workspaces if _beneath(folder, [w])), key=len, default=None)
        # A repository of dotfiles does not make one project of all that is in the home folder.
        if repository and repository != _home() and (not workspace or _beneath(repository, [workspace])):
            return repository
        if workspace:
            return "/".join(folder.split("/")[: workspace.rstrip("/").count("/") + 2])
        return folder

    def others(self, call: Call, step: Step | None, targets: Sequence[Target]) -> list[str]:
        """The other projects and folders that hold some of them."""
        if step and len(step.folders) == 1 and all(target.forms[0] in step.folders for target in targets):
            return []
        project = self.project(call, step)
        paths = {t.forms[-1] for t in targets if not project or not _beneath(t.forms[-1], [project])}
        if call.tool in ("Glob", "Grep") and len(paths) == 2 and max(paths).startswith(f"{min(paths)}/*"):
            paths = {min(paths)}  # Its pattern only chooses among the folder's files.
        return sorted({self.project_at(call, path) or path for path in paths})

    def around(self, call: Call, folder: str) -> list[str]:
        """The folders whose grant holds in this one too. None is a home folder, or holds a project."""
        if _OF_A_HOST.search(folder) or not self._is_loose(call, folder):
            return []
        names = folder.split("/")
        outermost = _home().count("/") + 2 if _beneath(folder, [_home()]) else 4
        above = ("/".join(names[:length]) for length in range(outermost, len(names)))
        return [parent for parent in above if not holds_unrelated_data(parent)]

    def _is_loose(self, call: Call, path: str) -> bool:
        return not _beneath(path, self._workspaces) and (call.files.project(path) or [])[1:] in (
            [],
            [_home()],
        )

    def in_workspaces(self, call: Call, targets: Iterable[Target]) -> bool:
        folders = self._workspaces or [*filter(None, [self.project_at(call, call.cwd), call.cwd])]
        return all(t.placed and t.known and all(_beneath(f, folders) for f in t.forms) for t in targets)

    def is_scratch(self, call: Call, target: Target) -> bool:
        """Whether it is a throwaway file: in the system's folder for those, or in the host's."""
        if not (target.placed and target.known):
            return False
        if all(map(_SCRATCHPAD.fullmatch, target.forms)):
            return not self.is_of_another_session(call, [target])
        if not all(map(_SCRATCH.fullmatch, target.forms)):
            return False
        path = target.forms[-1]
        if _beneath(path, [_home(), call.cwd or "/"]) or not self._is_loose(call, path):
            return False
        found = call.files.state(Target((path,)))
        return found != [state.OTHER] and not target.wild and not (target.search and found == [state.FOLDER])

    def are_memory(self, call: Call, targets: Sequence[Target]) -> bool:
        """Whether all are notes that Claude Code keeps for this very project."""
        folder = f"{_home()}/.claude/projects/"
        paths = [form if target.known else "" for target in targets for form in target.forms or [""]]
        are_notes = all(path.startswith(folder) and _MEMORY.fullmatch(path, len(folder)) for path in paths)
        return bool(paths) and are_notes and not self.is_of_another_session(call, targets)

    def is_of_another_session(self, call: Call, targets: Iterable[Target]) -> bool:
        """Whether one is among what the host keeps for another project."""
        paths = (f for t in targets for f in t.forms if "claude" in f and not _beneath(f, self._workspaces))
        if not (names := {name for path in paths for name in _OF_A_HOST.findall(path)[-1:]}):
            return False
        folders = (call.cwd, call.project or self.project_at(call, call.cwd))
        forms = (form for folder in folders if folder for form in call.files.target(folder).forms)
        return not names <= {re.sub(r"[^A-Za-z0-9]", "-", form) for form in forms}
