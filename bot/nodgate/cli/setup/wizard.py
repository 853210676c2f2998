"""`nodgate init`, step by step. Nothing is written until every question is answered."""

import asyncio
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from nodgate.cards.text import Text
from nodgate.cli.common import complain
from nodgate.cli.setup import access, people
from nodgate.cli.setup.connection import BadToken, Connection, Unreachable, shell_proxy, stored_token
from nodgate.cli.setup.dialog import Dialog
from nodgate.client.gate import Gate
from nodgate.config import load, locate
from nodgate.config.edit import APPROVAL, Draft
from nodgate.config.settings import TOKEN_VARIABLE, Settings
from nodgate.core.errors import ConfigError
from nodgate.policy import presets

TOKEN_FILE = "telegram.token"
FIRST_APPROVER = "admin"
TEST_SECONDS = 600
LANGUAGE = (*APPROVAL, "notification", "language")
PRESETS = (*APPROVAL, "presets")
PROXY, API_URL = ("telegram", "proxy"), ("telegram", "api_url")


@dataclass
class Flags:
    token: str | None
    approvers: list[str]
    language: str | None
    proxy: str | None
    api_url: str | None
    chat_id: int | None
    topic_id: int | None
    listen: str | None
    presets: list[str]
    workspaces: list[Path]
    test_card: bool
    prompts: bool


def run(config: Path | None, flags: Flags) -> None:
    draft = Draft(config)
    before, fresh = draft.settings(), not draft.path.exists()
    given = {
        LANGUAGE: flags.language,
        PROXY: flags.proxy,
        API_URL: flags.api_url,
        people.CHAT_ID: flags.chat_id,
        people.TOPIC_ID: flags.topic_id,
        ("server", "listen"): flags.listen,
    }
    draft.changes |= {key: value for key, value in given.items() if value is not None}
    draft.check(PRESETS, [name for name in flags.presets if name != "none"])
    dialog = Dialog(draft.settings().notification.language, prompts=flags.prompts)
    try:
        named = _name_people(draft, flags.approvers)
        _language(draft, dialog, offer=fresh and not flags.language)
        connection = _connect(draft, dialog, flags.token)
        _pair(draft, connection, named)
        _presets(draft, dialog, flags, offer=fresh)
    except (KeyboardInterrupt, EOFError):
        dialog.say("init.interrupted")
        raise SystemExit(130) from None
    settings = draft.save(token_file(draft, before, connection.token))
    dialog.say("init.saved", path=draft.path)
    running = asyncio.run(access.apply(settings))
    faults = asyncio.run(people.unreachable(settings, connection))
    for warning in [*load.warnings(settings), *faults.values()]:
        complain(warning)
    if flags.test_card:
        try:
            asyncio.run(_test_card(settings, dialog))
        except KeyboardInterrupt:
            dialog.say("init.test_skipped")
    found = draft.path == (locate.config_file() or locate.default_config())
    option = "" if found else f" --config {shlex.quote(str(draft.path))}"
    dialog.say("init.next_running" if running else "init.next", option=Text(option))


def token_file(draft: Draft, before: Settings, token: str) -> dict[Path, str]:
    """Have the config name a file with this token. Returns that file, if it has to be written."""
    path = before.telegram.token_file
    if path is None:
        draft.changes["telegram", "token_file"] = TOKEN_FILE
    elif path.is_file() and path.read_bytes().strip() == token.encode():
        return {}
    return {path or locate.beside(draft.path, TOKEN_FILE): token + "\n"}


def _name_people(draft: Draft, flags: list[str]) -> list[str]:
    """Takes the IDs that were given, and returns the names that came without one."""
    unpaired = []
    for name, has_id, number in (flag.partition("=") for flag in flags):
        if has_id:
            people.set_person(draft, name, int(number) if number.isdecimal() else number)
        else:
            unpaired.append(name)
    return unpaired


def _language(draft: Draft, dialog: Dialog, *, offer: bool) -> None:
    if offer or "language" not in draft.settings().notification.model_fields_set:
        for language in dialog.choose("init.language", ["en", "zh"])[:1]:
            draft.changes[LANGUAGE] = language
            dialog.speak(language)


def _token(dialog: Dialog, text: str | None) -> str:
    """From any text that holds one, such as the line in @BotFather's message."""
    while not (found := re.search(r"\d+:[\w-]+", text or "", re.ASCII)):
        if not dialog.prompts:
            raise dialog.error("init.not_a_token" if text else "init.no_token")
        dialog.say("init.not_a_token" if text else "init.botfather")
        text = dialog.ask_secret("init.token")
    return found[0]


def _connect(draft: Draft, dialog: Dialog, given: str | None) -> Connection:
    if proxy := shell_proxy(draft.settings().telegram):
        try:
            draft.set(PROXY, proxy)
            dialog.say("init.shell_proxy")
        except ConfigError:
            dialog.say("init.bad_shell_proxy")
    stored = stored_token(draft.settings().telegram)
    token = _token(dialog, given or stored)
    while True:
        if os.environ.get(TOKEN_VARIABLE, "").strip() and token != stored:
            raise dialog.error("init.variable_wins", variable=TOKEN_VARIABLE)
        connection = Connection(token, draft.settings().telegram, dialog)
        try:
            dialog.say("init.connected", bot=asyncio.run(connection.username()))
            return connection
        except (BadToken, Unreachable) as failure:
            if not dialog.prompts:
                raise
            print(failure)
            if isinstance(failure, BadToken):
                token = _token(dialog, dialog.ask_secret("init.token"))
            else:
                _another_way(draft, dialog)


def _another_way(draft: Draft, dialog: Dialog) -> None:
    for way in dialog.choose("init.another_way", ["proxy", "api_url", "direct"]):
        if way == "direct":
            draft.changes[PROXY] = None
            continue
        while address := dialog.ask(f"init.{way}"):
            try:
                draft.set(("telegram", way), address)
                break
            except ConfigError as error:
                complain(error.faults[0])


def _pair(draft: Draft, connection: Connection, named: list[str]) -> None:
    dialog = connection.dialog
    for name in named:
        people.pair(draft, connection, name)
    settings = draft.settings()
    lists = [*settings.approval.chains.values(), *settings.approval.entries().values()]
    wanted = dict.fromkeys(name for entry in lists for name in (*entry.approvers, *entry.escalate_to))
    faults = asyncio.run(people.unreachable(settings, connection)) if dialog.prompts else {}
    for name in wanted | dict.fromkeys(settings.approvers):
        if ("approvers", name, "telegram_id") in draft.changes:
            continue
        if name in faults:
            print(faults[name])
        unpaired = name not in settings.approvers or not settings.approvers[name].telegram_id
        if (name in faults or (unpaired and name in wanted)) and dialog.agrees("init.pair_now", name=name):
            people.pair(draft, connection, name)
    if not any(person.telegram_id for person in draft.settings().approvers.values()):
        people.pair(draft, connection, next(iter(settings.approvers), FIRST_APPROVER))
    people.use_telegram(draft)


def _presets(draft: Draft, dialog: Dialog, flags: Flags, *, offer: bool) -> None:
    """Only offered for a new file: an existing one keeps its policy."""
    chosen, folders, approval = flags.presets, flags.workspaces, draft.settings().approval
    if offer and dialog.prompts and not chosen:
        dialog.say("init.presets")
        for number, (name, description) in enumerate(presets.available(dialog.language).items(), 1):
            print(f"  {number} {name}: {description}")
        chosen = dialog.choose("init.which_presets", list(presets.available()))
    if chosen := [name for name in chosen if name != "none"]:
        draft.changes[PRESETS] = list(dict.fromkeys([*approval.presets, *chosen]))
    while (
        "coding" in chosen
        and not (folders or approval.workspaces)
        and (typed := dialog.ask("init.workspace"))
    ):
        if (folder := Path(os.path.expanduser(typed.strip("\"'")))).is_dir():
            folders = [folder]
        else:
            dialog.say("init.no_folder", path=folder)
    if folders:
        added = (os.path.abspath(os.path.expanduser(folder)) for folder in folders)
        draft.changes[(*APPROVAL, "workspaces")] = list(dict.fromkeys([*approval.workspaces, *added]))


async def _test_card(settings: Settings, dialog: Dialog) -> None:
    """A real request, so that the way back is tested too."""
    async with access.service(settings) as transport:
        gate, text = Gate(transport), dialog.words("init.test_text")
        lenient = settings.approval.default_policy == "auto_approve"
        request = await gate.submit(
            "test_card", {"message": text}, timeout=TEST_SECONDS, risk_level="high" if lenient else None
        )
        if request.status != "pending":
            await gate.notify(text)
            dialog.say("init.test_notice")
        elif not dialog.prompts:
            dialog.say("init.test_sent")
        else:
            dialog.say("init.test_waiting")
            if decision := await gate.wait(request):
                await decision.report("succeeded")
            answered = decision.cause == "person"
            dialog.say("init.test_answered" if answered else "init.test_unanswered", name=decision.approver)
