"""Finds the service and posts an event to it, on a bare socket."""

import _socket
import os
import sys

DEFAULT_URL = "http://127.0.0.1:8787"
REPLY_SECONDS = 30


class Failure(Exception):
    pass


class FileCheck(Exception):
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
        headers, separator, body = b"".join(pieces).partition(b"\r\n\r\n")
        status = headers[9:12].decode("latin-1")
        if not separator or status in ("502", "503", "504"):
            kind = Frozen if reached and (silent or status == "504") else Away
            raise kind(f"nodgate does not answer at {self.url}. Start it with `nodgate serve`.")
        # Hosts take silence as consent, so an answer counts only if it is ours and complete.
        if b"nodgate-answer: %d" % len(body) in headers.lower().split(b"\r\n"):
            if status == "428":
                raise FileCheck(body)
            return body if status == "200" else None
        if b"\r\nnodgate-answer:" in headers.lower():
            raise Away("The service's answer was cut short.")
        error = json_object(body).get("error")
        if isinstance(error, dict) and "message" in error:
            raise Failure(error["message"])
        raise Failure(f"What answers at {self.url}, with status {status}, is not nodgate.")


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def json_object(text: bytes) -> dict[str, object]:
    import json

    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
