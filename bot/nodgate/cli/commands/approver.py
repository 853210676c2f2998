"""`nodgate approver`."""

from pathlib import Path

import click

from nodgate.cli import credentials
from nodgate.cli.common import (
    call,
    complain,
    print_json,
    print_result,
    print_table,
    tell,
)
from nodgate.cli.group import Group
from nodgate.cli.options import channel_option, config_option, json_option
from nodgate.cli.wording import columns, say, words
from nodgate.errors import NodgateError
from nodgate.protocol.accounts import ApproverInfo, Credential, Enrolment
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.wire import Nothing

group = Group("approver", help="The people who may decide.")

optional_name = click.argument("name", required=False, help="The approver's name.")
name_argument = click.argument("name", help="The approver's name.")


@group.command()
@optional_name
@config_option
@channel_option
@click.option("--id", "account", help="Their ID in the chat, in place of pairing.")
@click.option("--group", is_flag=True, help="Pair in a group, which then gets all cards.")
@click.option("--chat-id", help="The group's ID, in place of pairing.")
@click.option("--topic-id", help="A topic of that group, where the platform has them.")
def add(
    name: str | None,
    config: Path | None,
    channel: str | None,
    account: str | None,
    group: bool,
    chat_id: str | None,
    topic_id: str | None,
) -> None:
    """Pair a person or a group, whether or not the service is running."""
    from nodgate.cli.setup import people

    if not name and (account is not None or not (group or chat_id or topic_id)):
        raise click.UsageError(words("approver.which"))
    people.add(config, channel, name, account, group, (chat_id, topic_id))


@group.command()
@optional_name
@config_option
@click.option("--channel", help="Only on this platform. Default: a person goes from all.")
@click.option("--group", is_flag=True, help="Send cards to each approver's own chat again.")
def remove(name: str | None, config: Path | None, channel: str | None, group: bool) -> None:
    """Take away a person's right to decide, with their token and their votes on what still waits."""
    from nodgate.cli.setup import people

    if not (name or group):
        raise click.UsageError(words("approver.which"))
    people.remove(config, channel, name, group)


@group.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the approvers that the running service knows."""
    people = call("approvers", list[ApproverInfo])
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


@group.command()
@name_argument
@json_option
def token(name: str, as_json: bool) -> None:
    """Print a new token that decides as an approver. Someone with a chat approves that first."""
    issued = credentials.with_consent("approver_token", Credential, name=name)
    print_result(issued, issued.token, as_json)


@group.command()
@name_argument
@json_option
def invite(name: str, as_json: bool) -> None:
    """Print a one-time link that signs an approver in to the panel, where they can enrol an authenticator."""
    link = credentials.with_consent("invite_approver", SignInLink, name=name)
    credentials.print_link(link, as_json)
    tell(words("approver.invited"))
    if not link.approves:
        tell(words("approver.web_not_listed"))


@group.command()
@name_argument
@click.option("--otp", help="With your own token: the code of the authenticator that you replace.")
def authenticator(name: str, otp: str | None) -> None:
    """Enrol an approver's authenticator app by a QR code, in place of any other."""
    enrolment = credentials.with_consent("begin_enrolment", Enrolment, name=name, otp=otp)
    credentials.print_qr(enrolment.uri)
    say("approver.scan", name=name, secret=enrolment.secret)
    while True:
        try:
            call("confirm_enrolment", Nothing, name=name, otp=click.prompt(words("approver.first_code")))
        except NodgateError as error:
            if error.code != "wrong_code":
                raise
            complain(str(error))
        else:
            return say("approver.enrolled", name=name)
