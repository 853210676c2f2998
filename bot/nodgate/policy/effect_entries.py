"""The entries that a preset adds for a call's effect, and the effect that its rules on files imply."""

from collections.abc import Iterable, Sequence

from nodgate.core.effects import ALARMING, Effect, risk_of
from nodgate.policy.assessment import Assessment
from nodgate.policy.entries import Entry
from nodgate.policy.rules import BUILT_IN, RULES, Hit, Matcher

UNKNOWN, SHELL_EDIT = "coding.unknown", "coding.shell-edit"

_IMPLIED: dict[str, Effect] = {
    "built-in": "privilege",
    "coding.secrets": "secret",
    "coding.credentials": "secret",
    **dict.fromkeys(
        (f"coding.{name}" for name in ("recursive-delete", "force-push", "discard-work")), "destroy"
    ),
    "coding.infrastructure": "destroy",
    "coding.drop-tables": "destroy",
}


class EffectEntries:
    def __init__(self, preset: str, disabled: Sequence[str], unclear: str) -> None:
        def hit(name: str, layer: int, entry: Entry) -> Hit:
            return Hit(Matcher(name, entry, layer, (), preset=True), "exact")

        self._alarms = {
            (effect, critical): hit(
                f"{preset}.{effect}",
                BUILT_IN,
                Entry(policy="require_approval", risk_level=risk_of(effect, critical), allow_grants=False),
            )
            for effect in ALARMING
            for critical in (False, True)
            if f"{preset}.{effect}" not in disabled
        }
        asks = Entry(policy="require_approval", allow_grants=False, on_timeout="deny", why=unclear)
        self.unknown = hit(UNKNOWN, RULES, asks)._replace(fit="unknown")
        self.edit = hit(SHELL_EDIT, RULES, Entry(policy="auto_approve"))

    def alarm(self, effect: Effect, critical: bool, hits: Iterable[Hit]) -> Hit | None:
        """None where the user has said that the call may run."""
        for matcher, fit, _ in hits:
            is_meant = matcher.action == "allow" or (matcher.lets_run and matcher.commands)
            if fit == "exact" and not matcher.preset and is_meant:
                return None
        return self._alarms.get((effect, critical))


def implied(found: Assessment, hits: Iterable[Hit]) -> Assessment:
    """Raised by the red rules of `coding`, which also know what is in files."""
    effects = {
        _IMPLIED.get(matcher.name, "privilege")
        for matcher, fit, _ in hits
        if fit != "unknown"
        and matcher.name.startswith(("coding.", "built-in"))
        and matcher.entry.risk_level in ("high", "critical")
    }
    return found if found.effect in ALARMING or not effects else Assessment(max(effects))
