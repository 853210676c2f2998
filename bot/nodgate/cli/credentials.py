"""What the commands that hand out tokens, links and authenticators share."""

import re
from typing import Any, TypeVar

from nodgate.cli.common import call, failure, print_json, tell
from nodgate.cli.options import given_config
from nodgate.cli.wording import term, words
from nodgate.config import locate
from nodgate.core.request import Request
from nodgate.errors import NodgateError
from nodgate.protocol.panel import SignInLink

T = TypeVar("T")


def with_consent(operation: str, gives: type[T], /, **fields: Any) -> T:
    """If the service first asks somebody, this waits for their yes."""
    try:
        return call(operation, gives, **fields)
    except NodgateError as error:
        if not (card := error.code == "sent_for_approval" and re.search(r"#(\w+)", error.message)):
            raise
    request = call("get", Request, id=card[1])
    tell(words("approver.consent", code=request.code, people=", ".join(request.quorums[0].approvers)))
    while request.status == "pending":
        request = call("wait", Request, id=request.id)
    if request.status != "approved":
        raise failure("not_approved", "approver.no_consent", code=request.code, status=term(request.status))
    return call(operation, gives, **fields)


def print_link(link: SignInLink, as_json: bool) -> str:
    from nodgate.client import address

    base = link.public_url or address.find(None, None, given_config(), locate.OPERATOR_TOKEN_FILE).url
    url = f"{base}/sign-in#{link.code}"
    if as_json:
        print_json({"url": url, "expires_at": link.expires_at})
    else:
        print(url, flush=True)
    return url


def print_qr(text: str) -> None:
    import segno

    segno.make(text).terminal(compact=True)
