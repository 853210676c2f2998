"""The settings, as models of the config file."""

import os
import re
import string
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from nodgate.config import locate
from nodgate.core import autonomy, times
from nodgate.policy.engine import Policy
from nodgate.policy.entries import PolicySettings
from nodgate.policy.values import OneOrMany, Seconds, Table, Whole, Words, nearest, one_of

TOKEN_VARIABLE = "NODGATE_TELEGRAM_TOKEN"
PLACEHOLDERS = (
    "tool_name",
    "risk_level",
    "code",
    "request_id",
    "agent",
    "session_id",
    "cwd",
    "reason",
    "context_summary",
    "arguments",
    "rule",
    "expires_in",
)
_CHINESE = dict.fromkeys(("zh_cn", "zh_hans", "cn", "chinese", "中文"), "zh")
_ENGLISH = dict.fromkeys(("en_us", "en_gb", "english"), "en")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return locate.beside((info.context or {}).get("path"), path)


def _address(value: object) -> tuple[str, int] | None:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if text.lower() == "false":
        return None
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]:|([\w.-]+):|:)?(\d{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise ValueError('must be "host:port", such as "127.0.0.1:8787", or false')
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _url(*schemes: str) -> AfterValidator:
    def read(url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:  # Its message would quote a part of the password.
            raise ValueError(
                "has no readable host and port; in a password, write / # ? as %2F %23 %3F"
            ) from None
        if parts.scheme not in schemes or not parts.hostname or port == 0:
            raise ValueError("must be a URL that starts with " + " or ".join(f"{s}://" for s in schemes))
        return url.strip().rstrip("/")

    return AfterValidator(read)


def _database(url: str) -> str:
    if not url.strip().startswith(("postgresql://", "postgres://")):
        raise ValueError('must be a URL that starts with "postgresql://"; leave it out for SQLite')
    return url.strip()


def _telegram_id(value: object) -> object:
    if isinstance(value, str) and re.fullmatch(r"@?[A-Za-z]\w+", value.strip()):
        raise ValueError(
            "must be the numeric ID, since a username can change hands; the bot tells it on /start"
        )
    return value


def _reminder(value: object) -> float:
    return 0 if value in (False, "0", "false") else times.seconds(value)


LocalPath = Annotated[Path, AfterValidator(_beside_config)]
TelegramId = Annotated[Whole, BeforeValidator(_telegram_id)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[Whole, Field(gt=0)]
ChannelName = Annotated[Literal["telegram", "cli", "web"], one_of("telegram", "cli", "web")]
Language = Annotated[Literal["en", "zh"], one_of("en", "zh", aliases=_CHINESE | _ENGLISH)]


class Server(Table):
    listen: Annotated[tuple[str, int] | None, BeforeValidator(_address)] = ("127.0.0.1", 8787)
    state_dir: LocalPath = Field(default_factory=locate.default_state_dir)
    database: Annotated[str, AfterValidator(_database)] | None = Field(default=None, repr=False)
    max_pending: Positive = 1000
    retention: Annotated[Seconds, Field(ge=times.MAX_SECONDS)] | None = None
    tls_cert: LocalPath | None = None
    tls_key: LocalPath | None = None
    public_url: Annotated[str, _url("https", "http")] | None = None
    """How others reach the service through a proxy."""

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert; give both")
        return self


class Telegram(Table):
    token_file: LocalPath | None = None
    api_url: Annotated[str, _url("https", "http")] = "https://api.telegram.org"
    proxy: Annotated[str, _url("http", "https", "socks5", "socks5h")] | None = Field(default=None, repr=False)
    chat_id: TelegramId | None = None
    topic_id: Positive | None = None

    @model_validator(mode="after")
    def _topic_has_group(self) -> Self:
        if self.topic_id and not self.chat_id:
            raise ValueError("topic_id needs the chat_id of its group")
        return self

    @property
    def thread_id(self) -> int | None:
        """Links name the General topic 1, but Telegram takes messages for it only with no thread."""
        return None if self.topic_id == 1 else self.topic_id

    def token(self) -> str:
        """Raises ValueError, which never quotes the token."""
        token, source = os.environ.get(TOKEN_VARIABLE, ""), TOKEN_VARIABLE
        if not token.strip() and self.token_file:
            source = str(self.token_file)
            try:
                token = self.token_file.read_text("utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise ValueError(f"the bot's token cannot be read from {source}: {cause}") from None
        elif not token.strip():
            raise ValueError(f"the bot has no token; set {TOKEN_VARIABLE}, or token_file")
        token = token.strip().strip("\"'")
        if not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
            raise ValueError(f"{source} does not hold a bot's token; @BotFather gives one like 12345:AbC…")
        return token


class Person(Table):
    telegram_id: Annotated[TelegramId, Field(gt=0)] | None = None


def _placeholders(text: str) -> str:
    for _, name, style, conversion in string.Formatter().parse(text):
        if name is not None and (name not in PLACEHOLDERS or style or conversion):
            hint = nearest(name, PLACEHOLDERS) or f"; the names are {', '.join(PLACEHOLDERS)}"
            raise ValueError(f"{{{name}}} is not a plain placeholder{hint}")
    return text


class Wording(Table):
    title: Annotated[str, AfterValidator(_placeholders)] | None = None
    body: Annotated[str, AfterValidator(_placeholders)] | None = None


class Notification(Table):
    channels: Annotated[tuple[ChannelName, ...], OneOrMany] = ("cli",)
    language: Language = "en"
    template_dir: LocalPath | None = None
    urls: Words = Field(default=(), repr=False)
    template: Wording = Wording()


class Promotion(Table):
    enabled: bool = True
    executions: Positive = 50
    success_rate: Share = 0.95
    override_rate: Share = 0.05
    demote_after_failures: Positive = 3


class Approval(PolicySettings):
    enabled: bool = True
    level: Annotated[int, BeforeValidator(autonomy.level_number)] = 3
    remind_before: Annotated[float, BeforeValidator(_reminder)] = 60
    promotion: Promotion = Promotion()
    notification: Notification = Notification()


class Security(Table):
    approval: Approval = Approval()


class Settings(Table):
    server: Server = Field(default_factory=Server)
    telegram: Telegram = Telegram()
    approvers: dict[str, Person] = {}
    security: Security = Security()
    _path: Path | None = None

    def model_post_init(self, context: Any) -> None:
        self._path = (context or {}).get("path")

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def approval(self) -> Approval:
        return self.security.approval

    @property
    def notification(self) -> Notification:
        return self.security.approval.notification

    def policy(self) -> Policy:
        config = self.path or locate.default_config()
        own = (config, self.server.state_dir, self.telegram.token_file, self.notification.template_dir)
        own_paths, language = [path for path in own if path], self.notification.language
        return Policy(self.approval, base=config.parent, own_paths=own_paths, language=language)

    def approver_of(self, telegram_id: int) -> str | None:
        return next((n for n, person in self.approvers.items() if person.telegram_id == telegram_id), None)

    def chat_of(self, approver: str) -> str | None:
        """Where that person's cards go."""
        chat = self.telegram.chat_id or self.approvers[approver].telegram_id
        return str(chat) if chat and "telegram" in self.notification.channels else None

    def chats(self) -> set[str]:
        """The only chats in which the bot speaks of requests."""
        ids = [self.telegram.chat_id, *(person.telegram_id for person in self.approvers.values())]
        return {str(chat) for chat in ids if chat}
