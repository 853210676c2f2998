"""The entries by which a preset rates an alarming effect."""

from collections.abc import Collection, Mapping

from nodgate.core.effects import ALARMING, risk_of
from nodgate.policy import presets
from nodgate.policy.assessment.assessor import RUNS_A_DOWNLOAD, Assessment, Assessor
from nodgate.policy.call import Call
from nodgate.policy.entries import Entry, PolicySettings, command_pattern
from nodgate.policy.rules import BUILT_IN, RULES, Hit, Matcher
from nodgate.policy.shell import edits
from nodgate.policy.shell.steps import Step

SECRET_RULES = ("coding.secrets", "coding.credentials", "coding.contents")


class Alarms:
    def __init__(self, settings: PolicySettings, assessor: Assessor, whys: Mapping[str, str]) -> None:
        self._disabled, self._assessor, self._whys = settings.disable, assessor, whys
        self._preset = next((name for name in ("coding", "common") if name in settings.presets), None)
        self._hits: dict[tuple[str, bool], Hit] = {}

    def of(self, call: Call, step: Step | None, hits: Collection[Hit] = ()) -> Hit | None:
        if self._preset != "coding" and (step or not self._preset):
            return None
        found = self._assessor.of(call, step)
        if found.effect not in ALARMING or (
            self._preset == "common" and self._assessor.is_alarming_by_name(call.tool)
        ):
            return None
        own = self._assessor.described(call, step).effect if step else None
        # What a wrapper starts has its own alarm.
        if step and step.inner and own not in ALARMING and found is not RUNS_A_DOWNLOAD:
            return None
        # Secret files have their own rule, but it knows only the hosts' tools.
        if found.effect == "secret" and (
            own != "secret" and not edits.only_records(step)
            if step
            else self._preset != "coding" or any(hit.matcher.name in SECRET_RULES for hit in hits)
        ):
            return None
        names = _names(found, step) if step else ()
        kept = [name for name in names if f"coding.{name}" not in self._disabled]
        if kept:
            return self._hit(kept[0], RULES, found)
        if names or f"{self._preset}.{found.effect}" in self._disabled or any(map(_is_meant, hits)):
            return None
        return self._hit(found.effect, BUILT_IN, found)

    def may_be_hidden(self, step: Step) -> bool:
        """Whether a variable could make it one of those with a name, as in `git $X`."""
        return self._preset == "coding" and any(
            command_pattern(text).occurs(step, ()) is None
            for name, (_, commands) in presets.NAMED_ALARMS.items()
            if f"coding.{name}" not in self._disabled
            for text in commands
        )

    def _hit(self, name: str, layer: int, found: Assessment) -> Hit:
        if (key := (name, found.critical)) not in self._hits:
            risk = risk_of(found.effect, found.critical)
            entry = Entry(
                policy="require_approval", risk_level=risk, allow_grants=False, why=self._whys.get(name)
            )
            self._hits[key] = Hit(Matcher(f"{self._preset}.{name}", entry, layer, (), preset=True), "exact")
        return self._hits[key]


def _is_meant(hit: Hit) -> bool:
    """Whether the user has said that the call may run."""
    matcher = hit.matcher
    lets_run = matcher.action == "allow" or bool(matcher.lets_run and matcher.commands)
    return hit.fit == "exact" and not matcher.preset and lets_run


def _names(found: Assessment, step: Step) -> Collection[str]:
    """Those under which it asks even where the user allows it."""
    if found is RUNS_A_DOWNLOAD:
        return ["download-and-run"]
    return [
        name
        for name, (effects, commands) in presets.NAMED_ALARMS.items()
        if found.effect in effects
        and any(command_pattern(text).occurs(inner, ()) for inner in step.with_inner() for text in commands)
    ] or ["drop-tables"] * (found.label == "drops")
