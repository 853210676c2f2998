"""`nodgate-hook HOST`: carries a coding agent's hook event to the service, and the answer back.

It runs on every tool call, so a call that goes well imports next to nothing: `socket` and `json` would
double its time. Hosts run the tool when a hook crashes or times out, so every failure is answered here.
"""

import _socket
import _thread
import os
import sys
import time

from nodgate import disk

USAGE = "Usage: nodgate-hook claude|codex|gemini [--forward] [--state DIR] [--wait SECONDS] [--delay SECONDS]"
DEFAULT_URL = "http://127.0.0.1:8787"
# With GRACE, under each host's default time limit. An installed hook is given its own.
DEFAULT_WAIT = {"claude": 570, "codex": 570, "gemini": 50}
GRACE = 5
PATIENCE = 12
REPLY_SECONDS = 30
# Half of what the service takes.
LARGE_EVENT = 2 * 1024 * 1024
BLOCKED = "The call was not run, because nodgate could not check it."
ADVICE = "Tell the user, and do not try another way around."

_PROJECT = {"claude": "CLAUDE_PROJECT_DIR", "gemini": "GEMINI_PROJECT_DIR"}
_PRE_TOOL = ("PreToolUse", "BeforeTool")
_PROMPT = "PermissionRequest"
_SKILL = "PreSkillShellCommand"
_POST_TOOL = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_AFTERWARDS = (*_POST_TOOL, "Stop", "AfterAgent", "UserPromptSubmit")


class Failure(Exception):
    pass


class LookFirst(Exception):
    """The service cannot see this machine's files, and has questions about them."""


class Away(Failure):
    """The service may be restarting."""


class Frozen(Away):
    """The service is suspended, or its machine asleep, and will go on where it was."""


def _read(*path: str) -> str:
    try:
        with open(os.path.join(*path), "rb") as file:
            return file.read().decode().removeprefix("\ufeff").strip()
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _user_folder(variable: str, usual: str) -> str:
    if sys.platform == "win32":
        return os.path.join(os.environ["LOCALAPPDATA"], "nodgate")
    base = os.environ.get(variable, "").strip()
    if not os.path.isabs(base):
        base = os.path.expanduser("~/Library/Application Support" if sys.platform == "darwin" else usual)
    return os.path.join(base, "nodgate")


def state_dir() -> str:
    """As `config.locate.state_dir`, whose imports take several times as long as the whole hook."""
    usual = os.path.join(_user_folder("XDG_CONFIG_HOME", "~/.config"), "config.toml")
    config = os.path.expanduser(os.environ.get("NODGATE_CONFIG") or usual)
    if config != usual and not os.path.exists(config):
        raise Failure(f"NODGATE_CONFIG names {config}, and there is no such file.")
    text = _read(config)
    if any("state_dir" in line.partition("#")[0] for line in text.split("\n")):
        import tomllib

        if folder := tomllib.loads(text).get("server", {}).get("state_dir"):
            return os.path.join(os.path.dirname(config), os.path.expanduser(folder))
    return _user_folder("XDG_STATE_HOME", "~/.local/state")


class Service:
    """Found anew for each exchange, since a restart may move it."""

    def __init__(self, folder: str | None) -> None:
        url, token = (os.environ.get(name, "").strip() for name in ("NODGATE_URL", "NODGATE_TOKEN"))
        own_url = ""
        if not (url and token):
            folder = folder or state_dir()
            own_url = _read(folder, "url")
        self.url = (url or own_url or DEFAULT_URL).rstrip("/")
        scheme, _, rest = self.url.partition("://")
        self.authority, slash, prefix = rest.partition("/")
        host, _, port = self.authority.rpartition(":")
        if not port.isdigit() or not host:
            host, port = self.authority, "443" if scheme == "https" else "80"
        if scheme not in ("http", "https") or not host or "@" in host or not _fits_a_header(rest):
            raise Failure(f"The service's URL must look like {DEFAULT_URL}.")
        self.tls, self.host, self.port = scheme == "https", host.strip("[]"), int(port)
        self.prefix = slash + prefix
        token = token or self._own_token(folder or "", bool(url), own_url)
        if not _fits_a_header(token):
            raise Failure("The token has characters that no token has. Copy it again.")
        self.token = token

    def backlog(self, folder: str | None) -> str:
        """The folder for outcomes that it has missed. Each token has its own."""
        checksum = int.from_bytes(self.token.encode()) % 4_294_967_291
        base = folder or _user_folder("XDG_STATE_HOME", "~/.local/state")
        return os.path.join(base, "outcomes", str(checksum))

    def _own_token(self, folder: str, url_given: bool, own_url: str) -> str:
        """It goes only to the folder's own service. Another local port may be a tunnel, or another user's."""
        local = [f"{host}:{self.port}" for host in ("127.0.0.1", "[::1]", "localhost")]
        same = self.url == own_url or (self.authority in local and own_url.partition("://")[2] in local)
        if url_given and not same:
            raise Failure(f"Set NODGATE_TOKEN for the service at {self.url}.")
        remedy = "Start the service with `nodgate serve`, or set NODGATE_URL and NODGATE_TOKEN."
        if not (token := _read(folder, "agent.token")):
            raise Failure(f"There is no token in {folder}. {remedy}")
        if not own_url:
            raise Away(f"No service has listened with its state in {folder}. {remedy}")
        return token

    def _connect(self) -> _socket.socket:
        # A host name given as text would import the IDNA codec.
        *others, last = _socket.getaddrinfo(self.host.encode(), self.port, 0, _socket.SOCK_STREAM)
        for family, kind, _, _, address in others:
            try:
                return self._open(family, kind, address)
            except OSError:
                continue
        return self._open(last[0], last[1], last[4])

    def _open(self, family: int, kind: int, address: tuple[object, ...]) -> _socket.socket:
        connection = _socket.socket(family, kind)
        connection.settimeout(3)
        connection.connect(address)
        if self.tls:
            import socket
            import ssl

            plain = socket.socket(fileno=connection.detach())
            plain.settimeout(REPLY_SECONDS)
            try:
                connection = ssl.create_default_context().wrap_socket(plain, server_hostname=self.host)
            except ssl.SSLCertVerificationError as error:
                raise Failure(
                    f"TLS to {self.url} failed: {error.verify_message}. SSL_CERT_FILE names your own CA."
                ) from None
        connection.settimeout(REPLY_SECONDS)
        return connection

    def post(self, target: str, event: bytes, *, reached: bool = False) -> bytes | None:
        """The answer for the host, or None while people have yet to decide.

        Only a service that was `reached` before counts as frozen when its machine does not answer.
        """
        # HTTP/1.0, so that no proxy sends the reply in chunks.
        head = (
            f"POST {self.prefix}{target} HTTP/1.0\r\nHost: {self.authority}\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(event)}\r\n\r\n"
        )
        pieces, silent = [], False
        try:
            connection = self._connect()
            reached = True
            try:
                connection.sendall(head.encode() + event)
                while piece := connection.recv(65536):
                    pieces.append(piece)
            finally:
                connection.close()
        except OSError as fault:
            pieces, silent = [], not isinstance(fault, ConnectionError)
        headers, whole, body = b"".join(pieces).partition(b"\r\n\r\n")
        status = headers[9:12].decode("latin-1")
        if not whole or status in ("502", "503", "504"):
            kind = Frozen if reached and (silent or status == "504") else Away
            raise kind(f"nodgate does not answer at {self.url}. Start it with `nodgate serve`.")
        # Hosts take silence as consent, so an answer counts only if it is ours and complete.
        if b"nodgate-answer: %d" % len(body) in headers.lower().split(b"\r\n"):
            if status == "428":
                raise LookFirst(disk.unpack(body))
            return body if status == "200" else None
        if b"\r\nnodgate-answer:" in headers.lower():
            raise Away("The service's answer was cut short.")
        error = _loads(body).get("error")
        if isinstance(error, dict) and "message" in error:
            raise Failure(error["message"])
        raise Failure(f"What answers at {self.url}, with status {status}, is not nodgate.")


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _loads(text: bytes) -> dict[str, object]:
    import json

    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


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

    fields = _loads(event)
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
        """The key makes each repeat join the same request, and spend the same approval."""
        target = f"/hooks/{self.host}?key={os.urandom(16).hex()}&wait={self.wait}&delay={self.delay}"
        target += f"&view={disk.view()}&forward={'true' if self.forward else 'false'}"
        # Codex starts its hooks in the session's folder, wherever the command is to run.
        project = os.getcwd() if self.host == "codex" else os.environ.get(_PROJECT[self.host], "")
        target += "&project=" + "".join(f"%{byte:02x}" for byte in os.fsencode(project))
        if self.host == "codex" and (b'"PostToolUse"' in self.event or b"network-access " in self.event):
            from nodgate.hook import transcript

            target += transcript.findings(self.event)
        return target

    def ask(self) -> bytes:
        event = sys.stdin.buffer.read()
        self.event = _without_bulk(event) if len(event) > LARGE_EVENT else event
        self.target = self._target()
        deadline, give_up_at, reached = time.monotonic() + self.wait, 0.0, False
        while True:
            # After an outage only a prompt reply shows that the service is back.
            times = (
                f"&left={max(0, deadline - time.monotonic()):.3f}&hold={'false' if give_up_at else 'true'}"
            )
            try:
                if (answer := self._post(self.target + times, reached)) is not None:
                    return answer
                give_up_at, reached = 0, True
            except Away as away:
                now, name = time.monotonic(), self._event_name()
                if isinstance(away, Frozen):
                    give_up_at, reached = 0, True
                else:
                    give_up_at = give_up_at or now + PATIENCE
                # While the service is down, the events that hold up nothing must not slow every call.
                waits = name in (*_PRE_TOOL, _PROMPT) or (name == _SKILL and not self.forward)
                if not waits or now >= min(deadline, give_up_at or deadline):
                    raise
                time.sleep(0.2)

    def _post(self, target: str, reached: bool) -> bytes | None:
        """Looks anew each time, since files change while people decide."""
        service, files, seen = Service(self.folder), disk.Disk(), b""
        if os.path.isdir(missed := service.backlog(self.folder)) and os.listdir(missed):
            from nodgate.hook import backlog

            backlog.deliver(service, missed)
        while True:
            try:
                return service.post(f"{target}&seen={len(seen)}", seen + self.event, reached=reached)
            except LookFirst as look:
                seen += disk.pack(files.tell(look.args[0]))

    def _event_name(self) -> object:
        return _loads(self.event).get("hook_event_name")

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
