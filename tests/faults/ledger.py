"""The oracle: what the clients did and were told, kept apart from the service and compared at the end."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

YESES_NEEDED = {"read": 0, "deploy": 1, "release": 2}
"""By tool. Any other never runs."""

_VERDICT = re.compile(r"(Too late for )?#(\w{6}):? \S+ (Approved|Rejected|Expired|Cancelled)")
_STATUS = {"Approved": "approved", "Rejected": "denied", "Expired": "expired", "Cancelled": "cancelled"}
_COUNTED = re.compile(r"Your vote on #(\w{6}) is counted")
_BATCH_SUCCESS = re.compile(r"Approved [1-9]")


@dataclass(slots=True)
class Call:
    name: str
    tool: str
    arguments: dict
    ids: set = field(default_factory=set)
    """Each that the service has acknowledged."""
    statuses: set = field(default_factory=set)
    """Each ending that the agent or a person was told."""
    runs: int = 0
    outcome: str | None = None
    """Acknowledged."""
    lapsed: bool = False


@dataclass(slots=True)
class Answers:
    """By code, since that is all that a person sees."""

    yeses: set = field(default_factory=set)
    """Who has sent one, whether or not it arrived."""
    noes: set = field(default_factory=set)
    counted: set = field(default_factory=set)
    """Whose vote was acknowledged."""
    verdicts: set = field(default_factory=set)
    successes: int = 0
    """How many taps, commands and calls were told that they had decided it."""
    withdrawn: bool = False
    """Whether someone was told that they had withdrawn its approval."""


class Ledger:
    def __init__(self):
        self.calls = {}
        self.answers = defaultdict(Answers)
        self.taps = {}
        """Who made each tap."""
        self.late_taps = set()
        self.heads = {}
        self.counts = Counter()
        self.broken = []

    def expect(self, holds, promise, about):
        if not holds:
            self.broken.append(f"{promise}: {about}")

    def run(self, call, code, arguments):
        """The tool runs. A yes that is sent only later does not count."""
        call.runs += 1
        self.counts["ran"] += 1
        yeses = self.answers[code].yeses if code else ()
        self.expect(len(yeses) >= YESES_NEEDED.get(call.tool, 99), "A run without a yes", call)
        self.expect(call.runs == 1, "An approval was consumed twice", call)
        self.expect(arguments == call.arguments, "Other arguments were approved", call)

    def decided(self, code, status, by):
        answers = self.answers[code]
        answers.verdicts.add(status)
        answers.counted.add(by)
        answers.successes += 1
        self.expect(answers.successes == 1, "Two answers were told that they had decided", (code, answers))

    def withdrew(self, code):
        self.counts["withdrawn"] += 1
        self.answers[code].withdrawn = True

    def replied(self, text, tap=None):
        """Whatever the bot says, in a message or in answer to a tap."""
        verdict, counted = _VERDICT.match(text), _COUNTED.match(text)
        if tap in self.late_taps:
            success = counted or _BATCH_SUCCESS.match(text) or (verdict and not verdict[1])
            self.expect(not success, "A finished card answered a tap with success", text)
            self.counts["late taps answered"] += 1
        # A message, unlike the answer to a tap, is sent twice when its receipt is lost.
        if verdict and (verdict[1] or not tap):
            self.answers[verdict[2]].verdicts.add(_STATUS[verdict[3]])
        elif verdict and "withdrew the approval" in text:
            self.withdrew(verdict[2])
        elif verdict:
            self.counts["decided by a tap"] += 1
            self.decided(verdict[2], _STATUS[verdict[3]], self.taps[tap])
        elif counted and tap:
            self.answers[counted[1]].counted.add(self.taps[tap])

    def compare(self, stored, events):
        """With all the requests and events that the service holds once everything has ended."""
        by_name, stories = defaultdict(list), defaultdict(Counter)
        for request in stored:
            by_name[request.session_id].append(request)
            self.counts[f"ended {request.stage}"] += 1
        for event in events:
            stories[event.request_id][event.type] += 1
            if event.type == "requested" and (data := json.loads(event.data))["status"] != "pending":
                stories[event.request_id].update([data["status"], *["consumed"] * ("consumed" in data)])
        hashes = {event.seq: event.hash for event in events}
        for seq, head in self.heads.items():
            self.expect(hashes.get(seq) == head, "The audit log lost a head that it had shown", seq)
        self.expect(by_name.keys() <= self.calls.keys(), "A request that nobody made", "see the history")
        for call in self.calls.values():
            found = by_name[call.name]
            self.expect(len(found) <= 1, "One call made two requests", call)
            self.expect(call.ids <= {request.id for request in found}, "A request was lost", call)
            for request in found:
                self._compare_one(call, request, stories[request.id])

    def _compare_one(self, call, request, story):
        answers = self.answers.get(request.code) or Answers()
        about, status, consumed = (call, answers, request), request.status, request.consumed_at is not None
        voters = {vote.approver for vote in request.votes}
        for holds, promise in (
            (request.pruned or request.arguments == call.arguments, "A request changed"),
            (status != "pending" and not request.unconsumed, "A request outlived its deadline"),
            (call.statuses | answers.verdicts <= {status}, "A decision was lost"),
            (answers.counted <= voters, "A vote was lost"),
            (
                all(v.approver in (answers.yeses if v.approve else answers.noes) for v in request.votes),
                "A vote that nobody cast",
            ),
            (
                status != "approved" or len(answers.yeses) >= YESES_NEEDED.get(call.tool, 99),
                "An approval without a yes",
            ),
            (call.runs <= consumed, "The consumption of an approval was lost"),
            (consumed <= call.runs, "An approval was consumed, and its agent never told"),
            (not (answers.withdrawn and consumed), "A withdrawn approval was consumed"),
            (request.withdrawn_by in (None, *answers.noes), "A withdrawal that nobody made"),
            (not (call.lapsed and consumed), "A lapsed approval came back"),
            (call.outcome in (None, request.outcome), "An outcome was lost"),
            (
                (story["requested"], story[status], story["consumed"]) == (1, 1, consumed)
                and sum(story[ending] for ending in _STATUS.values()) == 1
                and story["succeeded"] + story["failed"] == bool(request.outcome),
                "The audit log disagrees",
            ),
        ):
            self.expect(holds, promise, about)
