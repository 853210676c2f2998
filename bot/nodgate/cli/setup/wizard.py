"""`nodgate init`, step by step. Nothing is written until every question is answered."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodgate.cards.text import Text, plain, quote
from nodgate.channels import adapters
from nodgate.chat.setup import Setup
from nodgate.cli import wording
from nodgate.cli.common import complain
from nodgate.cli.setup import access, offers, people, workspaces
from nodgate.cli.setup.dialog import Dialog
from nodgate.cli.setup.workspaces import CODING, PRESETS
from nodgate.client.gate import Gate
from nodgate.config import language, load, locate
from nodgate.config.edit import APPROVAL, Draft
from nodgate.config.platforms import account_key
from nodgate.config.platforms.table import Tokens
from nodgate.config.settings import Settings
from nodgate.policy import presets

FIRST_APPROVER = "admin"
TEST_SECONDS = 600
LANGUAGE = (*APPROVAL, "notification", "language")


@dataclass
class Flags:
    """The options of `init`, by their names."""

    channel: str | None
    token: str | None
    approver: Sequence[str]
    language: str | None
    proxy: str | None
    api_url: str | None
    app_id: str | None
    chat_id: str | None
    topic_id: str | None
    listen: str | None
    preset: Sequence[str]
    workspace: Sequence[Path]
    test_card: bool
    hooks: bool | None
    service: bool | None
    yes: bool


def run(config: Path | None, flags: Flags) -> None:
    draft = Draft(config)
    before, fresh = draft.settings(), not draft.path.exists()
    if flags.language:
        wording.speak(language.named(flags.language))
    given = {LANGUAGE: flags.language, ("server", "listen"): flags.listen}
    draft.changes |= {key: value for key, value in given.items() if value is not None}
    dialog = Dialog(None, draft.settings().notification.language, prompts=not flags.yes)
    wording.speak(dialog.language)
    draft.check(PRESETS, [name for name in flags.preset if name != "none"])
    try:
        _language(draft, dialog, flags, fresh=fresh)
        platform = people.choose_platform(before, flags.channel, dialog)
        _fill_table(draft, platform, dialog, flags)
        named = _name_people(draft, platform, flags.approver)
        bot = adapters.setup(platform).connect(draft, dialog, flags.token)
        _pair(draft, platform, bot, dialog, named)
        _presets(draft, dialog, flags, offer=fresh)
    except (KeyboardInterrupt, EOFError):
        dialog.say("init.interrupted")
        raise SystemExit(130) from None
    settings = draft.save(token_files(draft, before, platform, bot.tokens))
    dialog.say("init.saved", path=draft.path)
    people.mention_namesakes(before, settings, platform, dialog)
    running = asyncio.run(access.apply(settings))
    faults = asyncio.run(people.unreachable(settings, platform, bot))
    warnings = load.warnings(settings) + settings.policy().warnings()
    for warning in [*workspaces.other_warnings(settings, warnings), *faults.values()]:
        complain(warning)
    if flags.test_card:
        try:
            asyncio.run(_test_card(settings, dialog))
        except KeyboardInterrupt:
            dialog.say("init.test_skipped")
    last = "init.next_running" if running else "init.next"
    try:
        offers.hooks(settings, dialog, flags.hooks)
        if not running and offers.service(settings, dialog, flags.service):
            last = "init.next_started"
    except (KeyboardInterrupt, EOFError):
        dialog.say("init.offers_skipped")
    found = draft.path == (locate.config_file() or locate.default_config())
    option = "" if found else f" --config {shlex.quote(str(draft.path))}"
    dialog.say(last, option=Text(option))


def token_files(draft: Draft, before: Settings, platform: str, tokens: Tokens) -> dict[Path, str]:
    """Have the config name a file for each token. Returns the files that have to be written."""
    files = {}
    for key, token in tokens.items():
        path, usual = before.platforms[platform].token_files[key], f"{platform}.{key.removesuffix('_file')}"
        if path is None:
            draft.changes[platform, key] = usual
        elif path.is_file() and path.read_bytes().strip() == token.encode():
            continue
        files[path or locate.beside(draft.path, usual)] = token + "\n"
    return files


def _fill_table(draft: Draft, platform: str, dialog: Dialog, flags: Flags) -> None:
    keys = type(draft.settings().platforms[platform]).model_fields
    for key, value in {"proxy": flags.proxy, "api_url": flags.api_url, "app_id": flags.app_id}.items():
        if value is None:
            continue
        if key not in keys:
            raise dialog.error("platform.no_flag", flag=Text("--" + key.replace("_", "-")))
        draft.set((platform, key), value)
    people.name_group(draft, platform, dialog, flags.chat_id, flags.topic_id)


def _name_people(draft: Draft, platform: str, flags: Sequence[str]) -> list[str]:
    """Takes the IDs that were given, and returns the names that came without one."""
    unpaired = []
    for name, has_id, account in (flag.partition("=") for flag in flags):
        if has_id:
            people.set_account(draft, platform, name, account)
        else:
            unpaired.append(name)
    return unpaired


def _language(draft: Draft, dialog: Dialog, flags: Flags, *, fresh: bool) -> None:
    if not flags.language and (fresh or "language" not in draft.settings().notification.model_fields_set):
        for chosen in dialog.choose("init.language", ["en", "zh"])[:1]:
            draft.changes[LANGUAGE] = dialog.language = chosen
            wording.speak(chosen)


def _pair(draft: Draft, platform: str, bot: Setup, dialog: Dialog, named: list[str]) -> None:
    """On a further platform the same people are paired, so that each keeps one vote."""
    settings = draft.settings()
    lists = [*settings.approval.chains.values(), *settings.approval.entries().values()]
    wanted = [name for entry in lists for name in (*entry.approvers, *entry.escalate_to)]
    if platform not in settings.platforms_in_use or not settings.accounts(platform):
        wanted += settings.approvers
    if not (named or wanted or settings.approvers):
        named = [FIRST_APPROVER]
    if bot.creator and not settings.accounts(platform):
        _offer_creator(draft, platform, bot.creator, dialog, list(dict.fromkeys(named or wanted)))
    faults = asyncio.run(people.unreachable(settings, platform, bot)) if dialog.prompts else {}
    for name in dict.fromkeys([*named, *wanted, *settings.approvers]):
        if ("approvers", name, account_key(platform)) in draft.changes:
            continue
        if name in faults:
            print(faults[name])
        missing = name in faults or (name in wanted and name not in settings.accounts(platform))
        if name in named or (missing and dialog.agrees("init.pair_now", name=name)):
            people.pair(draft, platform, bot, dialog, name)
    if not draft.settings().accounts(platform):
        raise dialog.error("pairing.nobody" if dialog.prompts else "pairing.needs_terminal")
    people.list_as_channel(draft, platform)


def _offer_creator(draft: Draft, platform: str, account: str, dialog: Dialog, names: list[str]) -> None:
    """Whoever made the bot needs no pairing code. Enter never picks one of several people."""
    if len(names) > 1:
        name = dialog.choose_one("init.creator_among", {n: plain(quote(n)) for n in names}, id=account)
    elif dialog.prompts:
        name = names[0] if dialog.agrees("init.creator", id=account, name=names[0]) else None
    else:
        name = None if draft.settings().approvers else names[0]
    if name:
        people.set_account(draft, platform, name, account)


def _presets(draft: Draft, dialog: Dialog, flags: Flags, *, offer: bool) -> None:
    """Only offered for a new file: an existing one keeps its policy."""
    chosen, present = flags.preset, draft.settings().approval.presets
    if offer and dialog.prompts and not chosen:
        dialog.say("init.presets")
        for number, (name, description) in enumerate(presets.available(dialog.language).items(), 1):
            print(f"  {number} {name}: {description}")
        chosen = dialog.choose("init.which_presets", [*presets.available(), "none"]) or [CODING]
    elif offer and not chosen and (flags.workspace or workspaces.present_repository()):
        chosen = [CODING]
    if chosen := [name for name in chosen if name != "none"]:
        draft.set(PRESETS, list(dict.fromkeys([*present, *chosen])))
    workspaces.add(draft, dialog, flags.workspace)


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
