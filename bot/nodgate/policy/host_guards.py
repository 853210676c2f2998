"""A host's own guards, which nodgate never lifts by itself: sandbox, network, plan mode and project."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from nodgate.core.request import highest
from nodgate.core.verdict import Part, Verdict
from nodgate.policy.call import Call
from nodgate.policy.files import Target
from nodgate.policy.paths import Globs
from nodgate.policy.rules import Hit

ENTRY = "host-guard"
PLAN, REMOTE = "plan", "remote"

_CHANGE_NOTHING = frozenset({"coding.read", "coding.look", "coding.bookkeeping", "coding.subagents"})
_WHY: Mapping[str, Mapping[str, str]] = {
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


def _told(verdict: Verdict, why: str, grantable: bool) -> Verdict:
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
    why = _WHY[language][kind].format(lifts.removeprefix("network:") if kind == "network" else lifts)
    return _told(verdict, why, verdict.grantable and kind == "network")


def confined(verdict: Verdict, targets: Iterable[Target], call: Call, project: str, language: str) -> Verdict:
    """The verdict on one part that a preset decided, for a session that is kept to a project."""
    changes = verdict.risk != "low" if verdict.action == "level" else verdict.entry not in _CHANGE_NOTHING
    if verdict.action not in ("allow", "level") or not changes:
        return verdict
    folder = call.files.target(project)
    inside = Globs([(form, "**") for form in folder.forms if folder.placed], broad=False)
    if all(target.placed and target.known and all(map(inside.holds, target.forms)) for target in targets):
        return verdict
    shown = project if len(project) <= 90 else f"…{project[-89:]}"
    return _told(_asks(verdict), _WHY[language]["project"].format(shown), False)
