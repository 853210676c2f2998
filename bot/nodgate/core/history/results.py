"""What became of a request, in the one word by which lists, filters and charts all go."""

from typing import Literal, get_args

from nodgate.core.request import Request

Result = Literal[
    "unasked", "approved", "ran_locally", "failed", "never_ran", "denied", "expired", "cancelled", "waiting"
]
RESULTS: tuple[Result, ...] = get_args(Result)
REPLACED: Literal["replaced"] = "replaced"
"""An edit made a new request of it, which stands for both."""


def beyond_status(request: Request) -> Result | Literal["replaced"] | None:
    """The result, where the status does not tell it. Few have one, so the store indexes it cheaply."""
    if request.replaced_by:
        return REPLACED
    if request.outcome == "failed":
        return "failed"
    if request.ran_locally:
        return "ran_locally"
    return "never_ran" if request.voided else None


def by_status(request: Request) -> Result:
    if request.status == "approved":
        return "approved" if request.code else "unasked"
    return "waiting" if request.status == "pending" else request.status


def of(request: Request) -> Result | Literal["replaced"]:
    return beyond_status(request) or by_status(request)
