"""What a call's effect adds to the entries that match it, and how far a grant from it reaches."""

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from nodgate.core import tool_names
from nodgate.core.effects import ALARMING, Effect
from nodgate.core.verdict import Reach
from nodgate.policy import host_guards
from nodgate.policy.assessment.alarms import SECRET_RULES, Alarms
from nodgate.policy.assessment.assessor import Assessment, Assessor
from nodgate.policy.assessment.places import Places
from nodgate.policy.call import COMMAND, Call
from nodgate.policy.entries import Entry, PolicySettings
from nodgate.policy.files import Target
from nodgate.policy.index import Hits, Index
from nodgate.policy.own import OwnFiles
from nodgate.policy.rules import RULES, Hit, Matcher
from nodgate.policy.shell import edits
from nodgate.policy.shell.steps import Step

UNKNOWN, SHELL_EDIT, OUTSIDE = "coding.unknown", "coding.shell-edit", "coding.outside"

_TOPIC = re.compile(r".*/\.claude/(?!projects/|worktrees/)[^/]++")
_FILTER = re.compile(r"[gmn]?awk\b|(?:perl|ruby) -[al0]*+[np](?!i| -i)|python[\d.]*+ -m json\.tool")
_EDIT_TOOLS = ("Write", "Edit", "apply_patch", "write_file", "replace")


class EffectEntries:
    def __init__(
        self,
        settings: PolicySettings,
        index: Index,
        by_name: Mapping[str, Matcher],
        assessor: Assessor,
        places: Places,
        own_files: OwnFiles,
        whys: Mapping[str, str],
    ) -> None:
        self._index, self._assessor, self._places, self._own_files = index, assessor, places, own_files
        self._coding, self.alarms = "coding" in settings.presets, Alarms(settings, assessor, whys)
        self._look, self._outside = by_name.get("coding.look"), by_name.get(OUTSIDE)
        asks = Entry(policy="require_approval", allow_grants=False, on_timeout="deny", why=whys["unclear"])
        self._unknown = Hit(Matcher(UNKNOWN, asks, RULES, (), preset=True), "unknown")
        self.edit = Hit(Matcher(SHELL_EDIT, Entry(policy="auto_approve"), RULES, (), preset=True), "exact")
        self._shell_may_edit = (
            "coding.edit" in by_name
            and SHELL_EDIT not in settings.disable
            and not any(self._is_watched(tool, settings) for tool in _EDIT_TOOLS)
        )

    def _is_watched(self, tool: str, settings: PolicySettings) -> bool:
        """Whether the user's settings for it say more than a path can show."""
        return (
            tool_names.folded(tool) in map(tool_names.folded, settings.chains)
            or not all(hit.matcher.preset or _is_free(hit) for hit in self._index.plan(tool).always)
            or any(
                m.restricts and not m.preset and (m.rule.mentions or "args" in (m.rule.when or ""))
                for m in self._index.matchers_of(tool)
            )
        )

    def placed(self, hits: Hits, call: Call, step: Step | None) -> Hits:
        """With what `coding` makes of a place, beyond what its patterns can say."""
        if not self._coding:
            return hits
        targets = [t for inner in step.with_inner() for t in inner.targets] if step else call.targets() or ()
        names = {hit.matcher.name for hit in hits}
        outside = {Hit(self._outside, "broad")} if self._outside else set()
        if not names.isdisjoint(("coding.read", "coding.look")):
            if self._places.is_of_another_session(call, targets):
                return (
                    frozenset(h for h in hits if h.matcher.name not in ("coding.read", "coding.look"))
                    | outside
                )
        elif "coding.agent-instructions" in names and not step and self._places.are_memory(call, targets):
            return frozenset(hit for hit in hits if hit.matcher.name != "coding.edit-outside")
        elif (
            outside
            and "coding.edit-outside" in names
            and all(self._places.is_scratch(call, t) for t in targets)
        ):
            return frozenset(hit for hit in hits if hit.matcher.name != "coding.edit-outside") | outside
        if (
            step
            and "coding.agent-settings" in names
            and (edits.only_records(step) or not host_guards.written_by(step, call))
        ):
            return frozenset(
                h for h in hits if h.matcher.name != "coding.agent-settings" or h.matcher.entry.risk_level
            )
        return hits

    def applied(self, hits: Hits, call: Call, step: Step | None) -> tuple[Hits, Assessment]:
        found = self._assessor.of(call, step)
        # Running a file that holds a key does not print it, but a filter does.
        if found.effect in ("run", "install") and not (step and _is_a_filter(step)):
            hits = frozenset(hit for hit in hits if hit.matcher.name != "coding.contents")
        # A variable, or a folder that nobody sees, is no sign of a secret. It still asks.
        doubts = {hit for hit in hits if hit.fit == "unknown" and hit.matcher.name.startswith("coding.")}
        if doubts or (step and len(step.texts) < len(step.words) and self.alarms.may_be_hidden(step)):
            hits = hits - doubts | {self._unknown}
        if found.written or found.is_known_edit:
            hits, found = self._as_write(hits, found, call, step)
        if alarm := self.alarms.of(call, step, hits):
            hits |= {alarm}
        return hits, found if found.effect in ALARMING else _implied(hits) or found

    def _as_write(
        self, hits: Hits, found: Assessment, call: Call, step: Step | None
    ) -> tuple[Hits, Assessment]:
        """A command that writes a file is judged as `Write` is."""
        of_write = [self._hits_of("Write", call, target) for target in dict.fromkeys(found.written)]
        in_scratch = [each for each in of_write if self._coding and _names(each) == {OUTSIDE}]
        of_write = [each for each in of_write if each not in in_scratch]
        barring = {h for each in of_write for h in each if h.matcher.restricts and h.matcher.conditional}
        are_free = self._shell_may_edit and all(each and all(map(_is_free, each)) for each in of_write)
        keeps_secrets = step and step.only_names and _names(barring) <= {*SECRET_RULES}
        if barring and step and (step.usage.name == "mkdir" or keeps_secrets) and not step.redirects:
            # An empty folder runs nothing and an empty file holds no secret, so neither is cause for alarm.
            return hits, found._replace(
                reach=None, is_local=found.is_local and all(h.matcher.preset for h in barring)
            )
        if barring and not any(_is_free(hit) and not hit.matcher.preset for hit in hits):
            hits |= {hit for hit in barring if hit.matcher.preset and hit.fit != "unknown"}
        # A grant to read a host is none to write a file.
        if barring or (found.written and not are_free and found.effect in ("fetch", "install", "change")):
            return hits, found._replace(reach=None, is_local=False)
        if step and found.is_known_edit and are_free and not in_scratch and self._may_edit(found, call, step):
            hits |= {self.edit}
        return hits, found if are_free or found.effect == "run" else found._replace(is_local=False)

    def _hits_of(self, tool: str, call: Call, target: Target) -> Hits:
        """Those of `Read` or `Write` for this file."""
        path = target.forms[0] if target.forms else ""
        other = Call(tool, {"file_path": path}, call.variables["agent"], call.cwd, call.files, call.lifts)
        other.variables = call.variables | other.variables
        other.answers["targets",] = [target]
        plan = self._index.plan(tool)
        if plan.names_effect:
            other.variables["effect"] = self._assessor.of(other, None).effect
        named = {self._own_files.hit} if self._own_files.touched([target], call.files) else set()
        return self.placed(plan.always | plan.hits(other, "", None) | named, other, None)

    def _may_edit(self, found: Assessment, call: Call, step: Step) -> bool:
        if step.assignments or (call.project and not host_guards.in_project(found.written, call)):
            return False
        # Under a new name, a file would escape the user's rules on reading it.
        copied = step.targets if step.usage.name in ("cp", "mv") else ()
        if not all(h.matcher.preset or _is_free(h) for t in copied for h in self._hits_of("Read", call, t)):
            return False
        if self._assessor.described(call, step).effect != "read" or step.texts[:2] == ("sed", "-i"):
            return True
        # Only what would run without its redirect.
        return bool(self._look and self._look.fit(call, COMMAND, replace(step, plain=True)))

    def reaches(
        self, found: Assessment, hits: Hits, call: Call, step: Step | None
    ) -> tuple[Reach | None, str, tuple[tuple[Effect, Reach], ...]]:
        """Its own, that in words, and those of other grants that cover it.

        A grant never passes an entry that its own call did not meet.
        """
        met = [
            hit
            for hit in hits
            if hit.matcher.restricts and (hit.matcher.conditional or not hit.matcher.preset)
        ]
        if (found.reach is None and not found.is_local) or any(
            hit.fit == "unknown" or (hit.matcher.rule.paths and not hit.matcher.preset) for hit in met
        ):
            return None, "", ()
        if (project := self._places.project(call, step)) is None:
            return None, "", ()
        rules, shown = sorted(_names(met) - {OUTSIDE}), found.shown
        if "coding.agent-instructions" in rules:
            files = sorted({_instructions(target.forms[-1]) for target in call.targets() or ()})
            rules, shown = rules + files, ", ".join(path.removeprefix(f"{project}/") for path in files)
        wider: list[tuple[Effect, Reach]] = [("run", (project, *rules))] * found.is_local
        if found.folder and found.reach == (found.folder,):
            wider += (("fetch", (project, f, *rules)) for f in self._places.around(call, found.folder))
        if found.reach is None:
            return None, "", tuple(wider)
        own = (project, *found.reach, *rules)
        return own, shown, tuple(pair for pair in wider if pair != (found.effect, own))


def _is_a_filter(step: Step) -> bool:
    return any(_FILTER.match(" ".join((s.usage.name or "", *s.texts[1:3]))) for s in step.with_inner())


def _instructions(path: str) -> str:
    """A file of instructions is granted by itself, and notes with the rest of their folder."""
    notes, _, _ = path.rpartition("/")
    notes = found[0] if (found := _TOPIC.match(notes)) else notes
    return notes if "/.claude/" in notes and "/worktrees/" not in notes else path


def _names(hits: Iterable[Hit]) -> set[str]:
    return {hit.matcher.name for hit in hits}


def _is_free(hit: Hit) -> bool:
    """Whether it allows, and neither counts nor reports."""
    entry = hit.matcher.entry
    return hit.matcher.action == "allow" and not (entry.budget or entry.notify or entry.chain)


def _implied(hits: Hits) -> Assessment | None:
    """By the red rules of `coding`, which also know what is in files."""
    red = _names(
        hit
        for hit in hits
        if hit.fit != "unknown"
        and hit.matcher.entry.risk_level in ("high", "critical")
        and hit.matcher.name.startswith(("coding.", "built-in"))
    )
    return Assessment("privilege" if red.isdisjoint(SECRET_RULES) else "secret") if red else None
