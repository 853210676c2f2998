"""When an approver is on duty."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from nodgate.core import hours
from nodgate.policy.values import OneOrMany, Table


def _shift(text: str) -> str:
    hours.shift(text)
    return text


class OnCall(Table):
    hours: Annotated[tuple[Annotated[str, AfterValidator(_shift)], ...], OneOrMany] = ()
    """Without them, always."""
    timezone: Annotated[str, AfterValidator(lambda name: hours.zone(name.strip()).key)] | None = None

    @model_validator(mode="after")
    def _hours_have_a_zone(self) -> Self:
        if self.hours and not self.timezone:
            raise ValueError('hours need a timezone, such as "Asia/Shanghai" or "UTC"')
        return self

    def on_duty_until(self, now: int) -> int | None:
        """When the present shift ends, if there is one."""
        return hours.on_duty_until(self.hours, self.timezone, now) if self.timezone else None
