"""`nodgate approver`."""

from typing import Annotated

import typer
from typer import Argument, Option

from nodgate.cli import credentials
from nodgate.cli.common import (
    Channel,
    Config,
    Json,
    call,
    complain,
    print_json,
    print_result,
    print_table,
    tell,
)
from nodgate.cli.wording import columns, say, words
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import ApproverInfo, Credential, Enrolment
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing

app = typer.Typer(name="approver", help="The people who may decide.", no_args_is_help=True)

Name = Annotated[str | None, Argument(help="The approver's name.")]
Listed = Annotated[str, Argument(help="The approver's name.")]


@app.command()
def add(
    name: Name = None,
    config: Config = None,
    channel: Channel = None,
    account: Annotated[str | None, Option("--id", help="Their ID in the chat, in place of pairing.")] = None,
    group: Annotated[bool, Option("--group", help="Pair in a group, which then gets all cards.")] = False,
    chat_id: Annotated[str | None, Option(help="The group's ID, in place of pairing.")] = None,
    topic_id: Annotated[
        str | None, Option(help="A topic of that group, where the platform has them.")
    ] = None,
) -> None:
    """Pair a person or a group, whether or not the service is running."""
    from nodgate.cli.setup import people

    if not name and (account is not None or not (group or chat_id or topic_id)):
        raise typer.BadParameter(words("approver.which"))
    people.add(config, channel, name, account, group, (chat_id, topic_id))


@app.command()
def remove(
    name: Name = None,
    config: Config = None,
    channel: Annotated[
        str | None, Option(help="Only on this platform. Default: a person goes from all.")
    ] = None,
    group: Annotated[bool, Option("--group", help="Send cards to each approver's own chat again.")] = False,
) -> None:
    """Take away a person's right to decide, with their token and their votes on what still waits."""
    from nodgate.cli.setup import people

    if not (name or group):
        raise typer.BadParameter(words("approver.which"))
    people.remove(config, channel, name, group)


@app.command("list")
def list_(config: Config = None, as_json: Json = False) -> None:
    """List the approvers that the running service knows."""
    people = call(config, "approvers", list[ApproverInfo])
    if as_json:
        print_json(people)
        return
    chats = sorted({platform for person in people for platform in person.accounts})
    rows = [
        (
            p.name,
            *(p.accounts.get(chat, "-") for chat in chats),
            words("general.yes") * p.has_token,
            words("general.yes") * p.has_authenticator,
            p.delegated_to or "",
        )
        for p in people
    ]
    name, *others = columns("approver.heading")
    heading = (name, *(f"{chat.upper()} ID" for chat in chats), *others)
    print_table(heading, rows, words("approver.none"))


@app.command()
def token(name: Listed, config: Config = None, as_json: Json = False) -> None:
    """Print a new token that decides as an approver. Someone with a chat approves that first."""
    issued = credentials.with_consent(config, "approver_token", Credential, name=name)
    print_result(issued, issued.token, as_json)


@app.command()
def invite(name: Listed, config: Config = None, as_json: Json = False) -> None:
    """Print a one-time link that signs an approver in to the panel, where they can enrol an authenticator."""
    link = credentials.with_consent(config, "invite_approver", SignInLink, name=name)
    credentials.print_link(config, link, as_json)
    tell(words("approver.invited"))
    if not link.approves:
        tell(words("approver.web_not_listed"))


@app.command()
def authenticator(
    name: Listed,
    otp: Annotated[
        str | None, Option(help="With your own token: the code of the authenticator that you replace.")
    ] = None,
    config: Config = None,
) -> None:
    """Enrol an approver's authenticator app by a QR code, in place of any other."""
    enrolment = credentials.with_consent(config, "begin_enrolment", Enrolment, name=name, otp=otp)
    credentials.print_qr(enrolment.uri)
    say("approver.scan", name=name, secret=enrolment.secret)
    while True:
        try:
            call(
                config,
                "confirm_enrolment",
                Nothing,
                name=name,
                otp=typer.prompt(words("approver.first_code")),
            )
        except NodgateError as error:
            if error.code != "wrong_code":
                raise
            complain(str(error))
        else:
            return say("approver.enrolled", name=name)
