"""A host's own guards, which nodgate never lifts by itself: sandbox, network, plan mode and project."""

import os
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path

from msgspec.structs import replace

from nodgate.core.once import Once
from nodgate.core.request import highest
from nodgate.core.verdict import Part, Verdict
from nodgate.policy import presets
from nodgate.policy.assessment.places import Places
from nodgate.policy.call import Call
from nodgate.policy.entries import PolicySettings
from nodgate.policy.files import Target
from nodgate.policy.paths import Paths
from nodgate.policy.rules import Hit
from nodgate.policy.shell import edits
from nodgate.policy.shell.steps import Step

ENTRY = "host-guard"
PLAN, REMOTE = "plan", "remote"

_CHANGE_NOTHING = frozenset(
    {"coding.read", "coding.look", "coding.bookkeeping", "coding.subagents", "coding.host-files"}
)
_RUN_BY_THEMSELVES = ("agent-settings", "agent-instructions", "toolchain", "git-repository")
_RUN_A_SCRIPT = ("source", ".", "sh", "python", "node", "bun", "ruby")
REASONS: Mapping[str, Mapping[str, str]] = {
    "en": {
        "sandbox": "A yes lets this run outside the agent's sandbox",
        "network": "A yes lets this through the agent's sandbox to the host {}",
        "plan": "A yes lets this change things although the agent is in plan mode",
        "remote": "A yes lets this act on a remote machine, whose files nodgate cannot see",
        "other": "A yes lifts a guard of the agent's host: {}",
        "project": "A yes lets this write or run outside the session's project, {}",
    },
    "zh": {
        "sandbox": "批准后，此调用将在智能体的沙箱之外运行",
        "network": "批准后，此调用可穿过智能体的沙箱访问主机 {}",
        "plan": "智能体处于计划模式；批准后，此调用仍可进行修改",
        "remote": "批准后，此调用将作用于远程机器，nodgate 无法查看其中的文件",
        "other": "批准后，将解除智能体宿主的一项防护：{}",
        "project": "批准后，此调用可在本会话的项目 {} 之外写入或运行",
    },
}


def _kind(lifts: str) -> str:
    if lifts.startswith("network:") and lifts.removeprefix("network:").strip():
        return "network"
    return lifts if lifts in ("sandbox", PLAN, REMOTE) else "other"


def _only_reads(hits: Iterable[Hit]) -> bool:
    return any(hit.fit == "exact" and hit.matcher.name in _CHANGE_NOTHING for hit in hits)


def _asks(verdict: Verdict) -> Verdict:
    """Whatever would have let it run is overridden."""
    risk = highest(verdict.risk, "medium")
    overridden = tuple(sorted({*verdict.overridden, verdict.entry}))
    return replace(verdict, action="ask", risk=risk, entry=ENTRY, why=None, budgets=(), overridden=overridden)


def _explained(verdict: Verdict, why: str, grantable: bool) -> Verdict:
    return replace(
        verdict,
        why=f"{why} · {verdict.why}" if verdict.why else why,
        parts=(Part(verdict.action, verdict.risk),),
        grantable=grantable,
        approves_on_timeout=False,
    )


def lifting(verdict: Verdict, hits: Iterable[Hit], lifts: str, language: str) -> Verdict:
    """The verdict on one part of a call that would lift a guard."""
    kind = _kind(lifts)
    if verdict.action == "deny" or (kind == PLAN and _only_reads(hits)):
        return verdict
    meant = any(h.fit == "exact" and h.matcher.action == "allow" and h.matcher.names_lifts for h in hits)
    if verdict.action == "level" or (verdict.action == "allow" and not meant):
        verdict = _asks(verdict)
    if kind in ("sandbox", "other"):
        verdict = replace(verdict, risk=highest(verdict.risk, "high"))
    why = REASONS[language][kind].format(lifts.removeprefix("network:") if kind == "network" else lifts)
    return _explained(verdict, why, verdict.grantable and kind == "network")


def confined(verdict: Verdict, targets: Iterable[Target], call: Call, language: str) -> Verdict:
    """The verdict on one part that a preset decided, for a session that is kept to a project."""
    changes = verdict.risk != "low" if verdict.action == "level" else verdict.entry not in _CHANGE_NOTHING
    if verdict.action not in ("allow", "level") or not changes:
        return verdict
    if in_project(targets, call):
        return verdict
    project = call.project or ""
    shown = project if len(project) <= 90 else f"…{project[-89:]}"
    return _explained(_asks(verdict), REASONS[language]["project"].format(shown), False)


def in_project(targets: Iterable[Target], call: Call) -> bool:
    folder = call.files.target(call.project or "")
    inside = tuple(os.path.normcase(f"{form.rstrip('/')}/") for form in folder.forms if folder.placed)
    return all(
        target.placed
        and target.known
        and all(os.path.normcase(f"{f}/").startswith(inside) for f in target.forms)
        for target in targets
    )


@cache
def _readers() -> set[tuple[str, ...]]:
    return {tuple(command.split()) for command in presets.coding_rule("look")["commands"]}


def written_by(step: Step, call: Call) -> list[Target]:
    """Any file of a command that is not known to only read, but for the script that it runs."""
    redirected = [target for target, _ in step.redirects]
    name, words = step.usage.name, step.words
    is_known = len(step.texts) == len(words) and not step.assignments
    if is_known and _readers() & {step.texts[:1], step.texts[:2]} and not step.has_unsafe_words:
        return redirected
    if edits.only_records(step) or (name == "git" and step.only_names):
        return redirected + [call.files.target(folder) for folder in step.folders]
    # To git, HEAD is a commit.
    targets = [t for t in step.targets if name != "git" or not "".join(t.forms).endswith("/HEAD")]
    if step.literal and edits.clears_build_folders(step, call.files):  # What is gone starts nothing.
        parents = (t.forms[0].removesuffix("/node_modules") for t in targets if t.forms)
        return [*redirected, *map(call.files.target, parents)]
    if name in _RUN_A_SCRIPT and step.texts[1:] and step.texts[1][:1] != "-" and not words[1].glob:
        scripts = {call.files.target(os.path.join(folder, step.texts[1])) for folder in step.folders}
        return redirected + ([] if len(words) == 2 else [t for t in targets if t not in scripts])
    if name in ("cp", "mv", "ln", "install") and len(targets) > 1:
        names = {os.path.basename(form) for target in targets for form in target.forms[:1]}
        targets += [call.files.target(f"{form}/{name}") for form in targets[-1].forms for name in names]
    return targets


class Writes:
    """Those that no grant covers, whatever the presets: outside the project, or to what runs by itself."""

    def __init__(self, settings: PolicySettings, places: Places) -> None:
        self._disabled, self._coding, self._places = settings.disable, "coding" in settings.presets, places
        self._guarding = lru_cache(1024)(lambda path: [r[1:] for r in self._rules if r[0].hold(path)])

    @Once
    def _rules(self) -> list[tuple[Paths, str | None, bool]]:
        """Each with its question for the disk, and whether it is for prose."""
        names = (name for name in _RUN_BY_THEMSELVES if f"coding.{name}" not in self._disabled)
        return [
            (Paths(rule["paths"], Path(), (), broad=True), rule.get("inspect"), "risk_level" not in rule)
            for name in names
            for rule in presets.coding_rules(name)
            if "@edit" in rule["tools"]
        ]

    def are_guarded(self, call: Call, step: Step | None, only_reads: bool = False) -> bool:
        """Unless it `only_reads`, a tool that nobody knows may write any file that it names."""
        if ("guarded", step) not in call.answers:
            call.answers["guarded", step] = self._are_guarded(call, step, only_reads)
        return bool(call.answers["guarded", step])

    def _are_guarded(self, call: Call, step: Step | None, only_reads: bool) -> bool:
        kind = presets.tool_kind(call.tool)
        if step:
            targets = [target for inner in step.with_inner() for target in written_by(inner, call)]
        elif kind == "edit":
            targets = call.targets() or []
        else:
            targets = [] if only_reads or kind else [*(call.targets() or ()), *call.other_targets]
        # `coding` lets a person grant edits of one file of instructions, or of the project's memory.
        grants_prose = self._coding and kind == "edit" and not step
        placed = () if grants_prose and self._places.are_memory(call, targets) else targets
        if call.project and not in_project((t for t in placed if not self._places.is_scratch(call, t)), call):
            return True
        if step and step.usage.name == "mkdir" and not step.redirects:
            return False
        checks_files = "coding.started-files" not in self._disabled
        return any(
            any(
                not check or call.files.inspect(check, form, target)
                for check, is_prose in self._guarding(form)
                if not (is_prose and grants_prose)
            )
            or (
                checks_files
                and target.placed
                and call.files.inspect("started", form, Target(())) is not False
            )
            for target in dict.fromkeys(targets)
            for form in target.forms
        )
