"""The bot's commands."""

from collections.abc import Awaitable, Callable

from nodgate.cards import offers, sessions, status
from nodgate.cards.text import Text, code, join, quote
from nodgate.cards.text import spans as text_spans
from nodgate.chat import edits, layout, parse
from nodgate.chat.conversation import Conversation
from nodgate.chat.platform import Button
from nodgate.core.grants import Grant
from nodgate.core.request import RISK_RANK, Detail
from nodgate.errors import NodgateError
from nodgate.protocol.panel import SignInLink
from nodgate.protocol.status import ServiceStatus
from nodgate.protocol.trust import Levels, typed_pause
from nodgate.service.accounts import sign_in
from nodgate.service.requests import ledger, listing

Handler = Callable[[Conversation, str, str | None], Awaitable[None]]
"""Takes the words after the command, and the request whose card it replies to."""


async def _which(
    chat: Conversation, name: str, rest: str, replied_to: str | None, most: int
) -> tuple[list[str], str]:
    codes, text = parse.codes(rest, most)
    if not codes and not replied_to:
        chat.say(chat.t("reply.which", example=chat.typed(f"{name} k7m2qx")))
        await pending(chat, "", None)
    return codes or ([replied_to] if replied_to else []), text


async def _otp_in(chat: Conversation, rest: str, replied_to: str | None) -> tuple[str | None, str]:
    """Six digits stay in the comment only if the requests are known, and none takes a second factor."""
    otp, without = parse.otp(rest)
    if otp:
        named = parse.codes(without)[0] + ([replied_to] if replied_to else [])
        requests = list(filter(None, [await chat.find(reference) for reference in named]))
        if not requests or any(request.second_factor for request in requests):
            return otp, without
    return None, rest


def _voting(operation: str) -> Handler:
    async def vote(chat: Conversation, rest: str, replied_to: str | None) -> None:
        otp, rest = await _otp_in(chat, rest, replied_to) if operation == "approve" else (None, rest)
        codes, text = await _which(chat, operation, rest, replied_to, parse.MOST_CODES)
        # A comment may start with a word that could be a code, such as sha256. But in a reply to a card,
        # a mistyped code must not turn into an approval of that card.
        known = [n for n, reference in enumerate(codes, 1) if await chat.find(reference)]
        last = max(known, default=0)
        if text and last < len(codes) and (last or (replied_to and operation == "reject")):
            codes, text = await _which(chat, operation, rest, replied_to, last)
        results = []
        for reference in codes:
            note, request = parse.comment(text), otp and await chat.find(reference)
            if otp and request and request.second_factor:
                result = await chat.approve_with(reference, otp, note)
            else:
                result = await chat.decide(operation, reference, note=note)
            needs_code = len(codes) > 1 and reference not in result
            results.append(Text(f"{quote(reference)} {result}") if needs_code else result)
        if results:
            chat.say(join("\n", results))

    return vote


async def edit(chat: Conversation, rest: str, replied_to: str | None) -> None:
    # In a reply every word belongs to the new command, even one that looks like a code.
    codes, text = ([replied_to], rest) if replied_to else await _which(chat, "edit", rest, None, 1)
    for reference in codes:
        await edits.preview(chat, reference, text)


async def answer(chat: Conversation, rest: str, replied_to: str | None) -> None:
    codes, text = ([replied_to], rest) if replied_to else await _which(chat, "answer", rest, None, 1)
    for reference in codes:
        chat.say(await chat.decide("answer", reference, text=text))


async def pending(chat: Conversation, rest: str, replied_to: str | None) -> None:
    waiting = await listing.waiting_for(chat.ctx, chat.actor)
    waiting.sort(key=lambda request: -RISK_RANK[request.risk_level])
    if not waiting:
        return chat.say(chat.t("list.empty"))
    listed, limits = waiting[: layout.list_length(chat.limits)], chat.limits
    lines = [chat.renderer.line(await ledger.read_detail(chat.ctx.db, request)) for request in listed]
    beyond = len(waiting) - len(lines)
    return chat.replies.append(layout.list_message(limits, chat.t, lines, batch=False, beyond=beyond))


async def history(chat: Conversation, rest: str, replied_to: str | None) -> None:
    limit = min(int(rest), 15) if rest.isdecimal() and len(rest) < 6 and int(rest) else 10
    requests: list[Detail] = (await chat.do("browse", limit=limit, asked=True)).requests
    lines = [Text(f"{chat.renderer.line(r).text}\n    {status.summary(chat.t, r)[2:]}") for r in requests]
    chat.say(join("\n", [chat.t("list.history" if lines else "list.no_history"), *lines]))


async def grants(chat: Conversation, rest: str, replied_to: str | None) -> None:
    t, now = chat.t, chat.ctx.db.now()
    live: list[Grant] = await chat.do("grants")
    lines, buttons = [], []
    room, spans = chat.limits.message_length - 100, chat.limits.code_spans - 5
    for grant in live[: layout.list_length(chat.limits) * 4 // 5]:
        left = (
            t("grant.for", duration=t.duration(grant.expires_at - now))
            if grant.expires_at
            else t("grant.forever")
        )
        until = join(" · ", [t("grant.session") if grant.session_id else None, left])
        scope, name = t(f"grant.{grant.scope}"), Text(grant.id)
        what = offers.covers(t, grant)
        line = t("grant.line", id=name, agent=quote(grant.agent, 30), scope=scope, what=what, until=until)
        # An effect grant may take several lines' room, and a message must not be cut short of a button.
        room -= len(line)
        spans -= len(text_spans(line)) // 2
        if room < 0 or spans < 0:
            break
        lines.append(line)
        buttons.append(Button(t("grant.revoke", id=name), f"revoke:{grant.id}"))
    more = t("list.more", count=len(live) - len(lines)) if len(live) > len(lines) else None
    chat.say(join("\n", [*lines, more]) or t("grant.none"), layout.grid(chat.limits, buttons, 2))


def _numbers(levels: Levels) -> list[int]:
    return [levels.default, *(agent.record.level for agent in levels.agents)]


async def level(chat: Conversation, rest: str, replied_to: str | None) -> None:
    t = chat.t
    levels: Levels = await chat.do("levels")
    if rest:
        *agent, wanted = rest.rsplit(None, 1)
        await chat.do("set_level", level=parse.folded(wanted), agent=agent[0] if agent else None)
        if _numbers(await chat.do("levels")) != _numbers(levels):
            return  # A change is announced to everyone.
    lines = [
        t(
            "reply.agent_level",
            agent=quote(agent.name, 40),
            level=t.level(agent.record.level),
            executions=agent.record.executions,
            successes=agent.record.successes,
            overrides=agent.record.overrides,
        )
        for agent in levels.agents[: layout.list_length(chat.limits)]
    ]
    if beyond := len(levels.agents) - len(lines):
        lines.append(t("list.more", count=beyond))
    default = t("reply.default_level", level=t.level(levels.default))
    chat.say(join("\n", [default, t("reply.level_usage", example=chat.typed("level NAME 4")), *lines]))


async def delegate(chat: Conversation, rest: str, replied_to: str | None) -> None:
    if not rest:
        example, undo = chat.typed("delegate NAME 2h"), chat.typed("delegate off")
        return chat.say(chat.t("reply.delegate_usage", example=example, undo=undo))
    name, *duration = rest.split(None, 1)
    await chat.do(
        "delegate", to=None if name.lower() == "off" else name, duration=duration[0] if duration else 3600
    )
    return None


async def pause(chat: Conversation, rest: str, replied_to: str | None) -> None:
    """Whoever types this wants caution now, so a time that cannot be read pauses until `/resume`."""
    try:
        await chat.do("pause", duration=typed_pause(rest))
    except NodgateError as refusal:
        chat.say(await chat.explain(refusal))
        await chat.do("pause")


def _plain(operation: str) -> Handler:
    """For an operation that takes nothing, and announces itself."""

    async def perform(chat: Conversation, rest: str, replied_to: str | None) -> None:
        await chat.do(operation)

    return perform


async def service_status(chat: Conversation, rest: str, replied_to: str | None) -> None:
    t = chat.t
    now: ServiceStatus = await chat.do("status")
    modes = [t(f"reply.is_{mode}") for mode in ("stopped", "paused", "watching") if getattr(now, mode)]
    line = t(
        "reply.status",
        count=now.pending,
        level=t.level(now.level),
        seq=now.audit_seq,
        head=code(now.audit_head),
    )
    chat.say(join("\n", [*modes, line, sessions.overview(t, await chat.do("sessions"), chat.ctx.db.now())]))


async def web(chat: Conversation, rest: str, replied_to: str | None) -> None:
    server = chat.ctx.settings.server
    if parse.folded(rest) == "off":
        await chat.ctx.write(sign_in.end_chat_links, chat.actor)
        chat.say(chat.t("reply.web_off"))
    elif chat.actor.address != chat.account:
        chat.say(chat.t("reply.web_private", example=chat.typed("web")))
    elif not (base := server.public_url or chat.ctx.url):
        chat.say(chat.t("reply.web_closed"))
    else:
        link: SignInLink = await chat.do("sign_in_link")
        said = chat.t("reply.web", url=Text(f"{base}/sign-in#{link.code}"), example=chat.typed("web off"))
        local = None if server.public_url else chat.t("reply.web_local")
        chat.say(join("\n", [said, local, None if link.approves else chat.t("reply.web_not_listed")]))


async def explain_commands(chat: Conversation, rest: str, replied_to: str | None) -> None:
    lines = [Text(f"{code(chat.typed(name))} {chat.t('command.' + name)}") for name in COMMANDS]
    chat.say(join("\n", [chat.t("reply.help"), *lines]))


COMMANDS: dict[str, Handler] = {
    "pending": pending,
    "approve": _voting("approve"),
    "reject": _voting("reject"),
    "edit": edit,
    "answer": answer,
    "history": history,
    "grants": grants,
    "level": level,
    "delegate": delegate,
    "pause": pause,
    "stop": _plain("stop"),
    "resume": _plain("resume"),
    "away": _plain("away"),
    "back": _plain("back"),
    "status": service_status,
    "web": web,
    "help": explain_commands,
}
