"""Claude Code's questions and plans, as questions to people."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from nodgate.api.hooks.dialects import Allow, Deny, Opinion
from nodgate.api.hooks.events import Event, convert
from nodgate.api.hooks.exchange import Exchange
from nodgate.core.request import Request
from nodgate.service.accounts import agents


class _Option(Struct):
    label: str
    description: str | None = None


class _Question(Struct, rename="camel"):
    question: str
    options: list[_Option] = []
    multi_select: bool = False


class _Questions(Struct):
    questions: Annotated[list[_Question], Meta(min_length=1, max_length=20)]


def is_interactive(event: Event) -> bool:
    """For these tools the host ignores an allow that does not give the arguments back."""
    return event.host.asks_questions and event.tool in ("AskUserQuestion", "ExitPlanMode")


async def applies(exchange: Exchange) -> bool:
    """An answer is no approval, so a tool that the policy forbids or reserves is judged as a call."""
    ctx, event = exchange.ctx, exchange.event
    if not is_interactive(event) or not ctx.settings.approval.enabled:
        return False
    agent = await agents.name_of(ctx, exchange.actor.name)
    verdict = ctx.policy.judge(event.tool, event.arguments, agent=agent, cwd=event.cwd)
    needs_more = verdict.risk == "critical" or verdict.quorums or verdict.second_factor
    return verdict.action != "deny" and not needs_more


async def ask(exchange: Exchange) -> Opinion | Request:
    """Gives the question if it got no answer."""
    result = await (_plan if exchange.event.tool == "ExitPlanMode" else _questions)(exchange)
    return replace(result, tool=exchange.event.tool) if isinstance(result, Request) else result


async def _ask_one(exchange: Exchange, number: int, text: str, choices: list[str]) -> Request:
    timeout = exchange.options.wait if exchange.forwarded else None
    request = await exchange.open("question", number, text=text, choices=choices, timeout=timeout)
    return await exchange.ended(request.id) if request.status == "pending" else request


async def _questions(exchange: Exchange) -> Opinion | Request:
    """One after another, so that a typed reply can mean only one of them."""
    arguments, answers = exchange.event.arguments, {}
    for number, asked in enumerate(convert(arguments, _Questions).questions):
        lines = [asked.question]
        if any(option.description for option in asked.options):
            described = (": ".join(filter(None, (o.label, o.description))) for o in asked.options)
            lines += [f"{place}. {option}" for place, option in enumerate(described, 1)]
        lines += [exchange.words("several")] * asked.multi_select
        request = await _ask_one(
            exchange, number, "\n".join(lines), [option.label for option in asked.options]
        )
        if request.answer is None:
            return request
        answers[asked.question] = request.answer
    return Allow({**arguments, "answers": answers})


async def _plan(exchange: Exchange) -> Opinion | Request:
    arguments, go = exchange.event.arguments, exchange.words("go_ahead")
    plan = str(arguments.get("plan") or arguments.get("planFilePath") or "")
    text = exchange.words("plan", plan=plan.lstrip("# \n"))  # Its title then shows on a lock screen.
    request = await _ask_one(exchange, 0, text, [go, exchange.words("keep_planning")])
    if request.answer is None:
        return request
    if request.answer.strip().casefold() == go.casefold():
        return Allow(arguments)
    return Deny(f"Stay in plan mode. {request.approver} read the plan and answered: {request.answer}")
