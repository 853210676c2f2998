"""Every refusal has a stable code, the same through every interface."""

HTTP_STATUS = {
    "invalid_request": 400,
    "invalid_json": 400,
    "invalid_config": 400,
    "too_deep": 400,
    "too_long": 400,
    "unsupported_delivery_type": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "channel_not_listed": 403,
    "not_eligible": 403,
    "sent_for_approval": 403,
    "code_needed": 403,
    "wrong_code": 403,
    "locked_out": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "already_consumed": 409,
    "already_exists": 409,
    "already_running": 409,
    "already_terminal": 409,
    "already_voted": 409,
    "approval_expired": 409,
    "idempotency_conflict": 409,
    "instance_deleted": 409,
    "not_approved": 409,
    "not_confirmed": 409,
    "not_consumed": 409,
    "not_grantable": 409,
    "not_shown": 409,
    "outcome_conflict": 409,
    "stale": 409,
    "stopped": 409,
    "too_old": 409,
    "wrong_kind": 409,
    "too_large": 413,
    "webhook_verification_failed": 422,
    "look_first": 428,
    "too_many_pending": 429,
    "internal": 500,
    "unavailable": 503,
}


class NodgateError(Exception):
    """A refusal or a failure. The message names the cause and, where there is one, the remedy."""

    key: str | None = None
    """Names the message in templates/refusals, if a person can meet it in a chat or the panel."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.fields: dict[str, object] = {}

    def __str__(self) -> str:
        return self.message

    @property
    def http_status(self) -> int:
        return HTTP_STATUS.get(self.code, 500)


def refused(key: str, text: str, /, **fields: object) -> NodgateError:
    """An error that can be translated. Its key starts with its code. A tuple lists alternatives."""
    written = {name: " or ".join(v) if isinstance(v, tuple) else v for name, v in fields.items()}
    error = NodgateError(key.partition(".")[0], text.format_map(written))
    error.key, error.fields = key, fields
    return error


def install_extra(extra: str) -> str:
    """The remedy for a missing library. nodgate is on no registry, so its name could install a stranger's."""
    return f'install nodgate from its clone, as ".[{extra}]"'


class FileFactsNeeded(NodgateError):
    """The verdict depends on files, and the caller has offered to check them."""

    def __init__(self, questions: dict[str, list[str]]) -> None:
        super().__init__(
            "look_first", "Send the call again, with the answers to `questions` added to `seen`."
        )
        self.args = (questions,)
        self.questions = questions


class ConfigError(NodgateError):
    """All that is wrong with a configuration."""

    def __init__(self, source: object, faults: list[str]) -> None:
        super().__init__("invalid_config", "\n  - ".join([f"{source} cannot be used:", *faults]))
        self.args = (source, faults)
        self.faults = faults
