"""The settings, as models of the config file."""

import re
import string
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nodgate.config import language, locate, platforms
from nodgate.config.fields import LocalPath, Positive, WebOrigin, url_with
from nodgate.config.platforms import Person, Platforms
from nodgate.config.platforms.table import PlatformSettings
from nodgate.core import autonomy, times
from nodgate.policy.engine import Policy
from nodgate.policy.entries import PolicySettings
from nodgate.policy.values import OneOrMany, Seconds, Table, Words, nearest, one_of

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


def _address(value: object) -> tuple[str, int] | None:
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if text.lower() == "false":
        return None
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]:|([\w.-]+):|:)?(\d{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise ValueError('must be "host:port", such as "127.0.0.1:8787", or false')
    return found[1] or found[2] or "127.0.0.1", int(found[3])


def _database(url: str) -> str:
    if not url.strip().startswith(("postgresql://", "postgres://")):
        raise ValueError('must be a URL that starts with "postgresql://"; leave it out for SQLite')
    return url.strip()


def _reminder(value: object) -> float:
    return 0 if value in (False, "0", "false") else times.seconds(value)


Share = Annotated[float, Field(ge=0, le=1)]
ChannelName = Annotated[str, one_of(*platforms.NAMES, "cli", "web")]
Language = Annotated[Literal["en", "zh"], one_of("en", "zh", aliases=language.ALIASES)]


class Server(Table):
    listen: Annotated[tuple[str, int] | None, BeforeValidator(_address)] = ("127.0.0.1", 8787)
    state_dir: LocalPath = Field(default_factory=locate.default_state_dir)
    database: Annotated[str, AfterValidator(_database)] | None = Field(default=None, repr=False)
    max_pending: Positive = 1000
    retention: Annotated[Seconds, Field(ge=times.MAX_SECONDS)] | None = None
    tls_cert: LocalPath | None = None
    tls_key: LocalPath | None = None
    public_url: Annotated[str, url_with("https", "http")] | None = None
    """How others reach the service through a proxy."""
    webhook_origins: Annotated[tuple[WebOrigin, ...], OneOrMany] = ()

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert; give both")
        return self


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
    show_task: bool = True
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


class Settings(Platforms):
    server: Server = Field(default_factory=Server)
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
        token_files = (file for table in self.platforms.values() for file in table.token_files.values())
        own = (
            config,
            self.server.state_dir,
            self.server.tls_key,
            *token_files,
            self.notification.template_dir,
        )
        own_paths = [path for path in own if path]
        return Policy(
            self.approval, base=config.parent, own_paths=own_paths, language=self.notification.language
        )

    @property
    def platforms_in_use(self) -> dict[str, PlatformSettings]:
        return {name: table for name, table in self.platforms.items() if name in self.notification.channels}

    def accounts(self, platform: str) -> dict[str, str]:
        """By approver, of those who have one there."""
        return {
            name: account for name, person in self.approvers.items() if (account := person.account(platform))
        }

    def accounts_of(self, approver: str) -> dict[str, str]:
        """By platform."""
        return {
            name: account for name in self.platforms if (account := self.approvers[approver].account(name))
        }

    def approver_of(self, platform: str, account: str) -> str | None:
        return next((name for name, theirs in self.accounts(platform).items() if theirs == account), None)

    def chats_of(self, approver: str) -> dict[str, str]:
        """Where that person's cards go, by platform."""
        person, in_use = self.approvers[approver], self.platforms_in_use
        return {name: chat for name, table in in_use.items() if (chat := table.group or person.account(name))}

    @property
    def has_hours(self) -> bool:
        return any(person.hours for person in self.approvers.values())

    def is_on_duty(self, approver: str, now: int) -> bool:
        person = self.approvers[approver]
        return not person.hours or person.on_duty_until(now) is not None

    def is_quiet(self, platform: str, address: str, now: int) -> bool:
        """Whether all whose cards go to that chat are off duty."""
        return self.has_hours and not any(
            self.chats_of(name).get(platform) == address and self.is_on_duty(name, now)
            for name, person in self.approvers.items()
            if person.account(platform)
        )

    def is_our_chat(self, platform: str, address: str) -> bool:
        """Whether the bot may speak of requests there."""
        table = self.platforms_in_use.get(platform)
        return table is not None and (address == table.group or address in self.accounts(platform).values())
