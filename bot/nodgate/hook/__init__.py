"""`nodgate-hook HOST`: carries a coding agent's hook event to the service, and the answer back.

It runs on every tool call, so a call that goes well imports next to nothing: `socket` and `json` would
double its time. Hosts run the tool when a hook crashes or times out, so every failure is answered here.
"""

import _thread
import os
import sys
import time

from nodgate import disk
from nodgate.hook import events
from nodgate.hook.connection import Away, Failure, FileCheck, Frozen, Service, json_object

USAGE = "Usage: nodgate-hook claude|codex|gemini [--forward] [--state DIR] [--wait SECONDS] [--delay SECONDS]"
# With GRACE, under each host's default time limit. An installed hook is given its own.
DEFAULT_WAIT = {"claude": 570, "codex": 570, "gemini": 50}
GRACE = 5
PATIENCE = 12
# A held stop keeps nobody waiting, and only a walk to the desk could bring it back.
STOP_PATIENCE = 600
# Half of what the service takes.
LARGE_EVENT = 2 * 1024 * 1024
BLOCKED = "The call was not run, because nodgate could not check it."
ADVICE = "Tell the user, and do not try another way around."

_PROJECT = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_PRE_TOOL = ("PreToolUse", "BeforeTool")
_PROMPT = "PermissionRequest"
_SKILL = "PreSkillShellCommand"
_POST_TOOL = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_STOP = ("Stop", "AfterAgent")
_TURNS = (*_STOP, "UserPromptSubmit", "BeforeAgent", "Interrupt")
_AFTERWARDS = (*_POST_TOOL, *_TURNS, "StopFailure", "Notification", "SessionEnd")


def _shortened(value: object, room: int = 30_000) -> object:
    """To `room` characters in all. An outcome shows at the two ends of a text, or in the outer fields."""
    if isinstance(value, dict):
        keys = [key for key in value if len(key) < 50][: min(50, room // 100)]
        return {key: _shortened(value[key], room // len(keys) - 50) for key in keys}
    if isinstance(value, str) and len(value) > room:
        return f"{value[: room * 5 // 6]}\n{value[-room // 6 :]}"
    return [] if isinstance(value, list) else value


def _without_bulk(event: bytes) -> bytes:
    import json

    fields = json_object(event)
    if fields.get("hook_event_name") not in _AFTERWARDS:
        return event
    fields = {key: value if key == "tool_input" else _shortened(value) for key, value in fields.items()}
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


class Invocation:
    def __init__(self, arguments: list[str]) -> None:
        """Raises LookupError or ValueError."""
        self.forward = "--forward" in arguments
        self.host, *rest = (word for word in arguments if word != "--forward")
        options = dict(zip(rest[::2], rest[1::2], strict=True))
        self.wait = float(options.pop("--wait", DEFAULT_WAIT[self.host]))
        self.delay = float(options.pop("--delay", 0))
        self.folder = options.pop("--state", None)
        if options or not 0 < self.wait <= 7 * 86400:
            raise ValueError
        self.event, self.target = b"", ""
        self._answering = _thread.allocate_lock()

    def _target(self) -> str:
        """The key makes each repeat join the same request, and consume the same approval."""
        target = f"/hooks/{self.host}?key={os.urandom(16).hex()}&wait={self.wait}&delay={self.delay}"
        target += f"&view={disk.filesystem_id()}&forward={'true' if self.forward else 'false'}"
        # Codex starts its hooks in the session's folder, wherever the command is to run.
        project = os.getcwd() if self.host == "codex" else os.environ.get(_PROJECT[self.host], "")
        event = events.parse(self.event)
        repository, branch = events.checkout(event)
        for name, text in (("project", project), ("repository", repository), ("branch", branch)):
            target += f"&{name}=%{os.fsencode(text).hex('%')}" if text else ""
        if events.field(event, "hook_event_name") in _TURNS:
            from nodgate.hook import scripts

            target += "&scripted=true" * scripts.runs(self.host, event)
        if self.host == "codex" and (b'"PostToolUse"' in self.event or b"network-access " in self.event):
            from nodgate.hook import transcript

            target += transcript.findings(event)
        return target

    def ask(self) -> bytes:
        event = sys.stdin.buffer.read()
        self.event = _without_bulk(event) if len(event) > LARGE_EVENT else event
        self.target = self._target()
        deadline, give_up_at, reached = time.monotonic() + self.wait, 0.0, False
        held = False
        while True:
            # After an outage only a prompt reply shows that the service is back.
            times = (
                f"&left={max(0, deadline - time.monotonic()):.3f}&hold={'false' if give_up_at else 'true'}"
            )
            try:
                if (answer := self._post(self.target + times + "&again=true" * held, reached)) is not None:
                    return answer
                give_up_at, reached, held = 0, True, True
            except Away as away:
                now, name = time.monotonic(), self._event_name()
                if isinstance(away, Frozen):
                    give_up_at, reached = 0, True
                else:
                    give_up_at = give_up_at or now + (STOP_PATIENCE if name in _STOP else PATIENCE)
                # While the service is down, the events that hold up nothing must not slow every call.
                waits = held or name in (*_PRE_TOOL, _PROMPT) or (name == _SKILL and not self.forward)
                if not waits or now >= min(deadline, give_up_at or deadline):
                    raise
                time.sleep(0.2)

    def _post(self, target: str, reached: bool) -> bytes | None:
        """Checks the files each time, since they change while people decide."""
        service, files, facts = Service(self.folder), disk.Disk(), b""
        if os.path.isdir(missed := service.backlog(self.folder)) and os.listdir(missed):
            from nodgate.hook import backlog

            backlog.deliver(service, missed)
        while True:
            try:
                return service.post(f"{target}&seen={len(facts)}", facts + self.event, reached=reached)
            except FileCheck as check:
                questions = {key: words or [] for key, words in disk.unpack(check.args[0]).items()}
                facts += disk.pack(files.answer_all(questions))

    def _event_name(self) -> object:
        return json_object(self.event).get("hook_event_name")

    def watch(self) -> None:
        """Answers before the host's limit, whatever hangs: the input, a name lookup or the service."""
        time.sleep(self.wait + GRACE)
        self.fail(Away("The service gave no answer in time."))

    def fail(self, error: BaseException) -> None:
        import json

        name = self._event_name()
        cause = str(error) if isinstance(error, Failure) else f"The hook failed: {error!r}."
        if name in _POST_TOOL and isinstance(error, Away) and self.target:
            from nodgate.hook import backlog

            backlog.keep(self.folder, f"{self.target}&left=0", _without_bulk(self.event))
        if name not in _PRE_TOOL and (self.forward or name in (_PROMPT, *_AFTERWARDS)):
            return self.finish(b"", f"nodgate: {cause}")
        reason = f"{BLOCKED} {cause} {ADVICE}"
        denial: dict[str, object] = {"decision": "deny", "reason": reason}
        if name == "PreToolUse" or (name != "BeforeTool" and self.host != "gemini"):
            decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            name = _SKILL if name == _SKILL else "PreToolUse"
            denial = {"hookSpecificOutput": {"hookEventName": name, **decision}}
        return self.finish(json.dumps(denial).encode())

    def finish(self, answer: bytes, complaint: str = "") -> None:
        """Only the first to get here answers."""
        self._answering.acquire()
        status = 2
        try:
            if complaint:
                print(ascii(complaint)[1:-1], file=sys.stderr, flush=True)
            sys.stdout.buffer.write(answer)
            sys.stdout.buffer.flush()
            status = 0
        finally:
            os._exit(status)


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        return print(USAGE)
    try:
        invocation = Invocation(sys.argv[1:])
    except (LookupError, ValueError):
        print(USAGE, file=sys.stderr)
        sys.exit(2)  # Every host blocks the call on this status.
    try:
        _thread.start_new_thread(invocation.watch, ())
        return invocation.finish(invocation.ask())
    except BaseException as error:
        return invocation.fail(error)
