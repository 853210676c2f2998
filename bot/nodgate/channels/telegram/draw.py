"""Cards and lists as Telegram's HTML and buttons. Others' text stands only in code, where no link forms."""

import html
from collections.abc import Iterable, Sequence
from itertools import groupby

from telegram import InlineKeyboardButton as Button
from telegram import InlineKeyboardMarkup as Keyboard

from nodgate.cards import escape, plain
from nodgate.cards.arguments import Block
from nodgate.cards.card import Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, clip, code, join, spans
from nodgate.cards.text import plain as unmarked
from nodgate.core.request import Request

MESSAGE_LENGTH = 4096
ARGUMENTS_LENGTH = 2400
MOST_BLOCKS = 12
PREVIEW_LENGTH = 600
MORE, CONFIRM = "more", "confirm:"

_LANGUAGES = {"command": "bash", "diff": "diff"}


def text_html(text: Text) -> str:
    escaped = ((html.escape(piece, quote=False), is_code) for piece, is_code in spans(text))
    return "".join(f"<code>{piece}</code>" if is_code else piece for piece, is_code in escaped)


def block_html(block: Block) -> str:
    label, text = text_html(block.label), html.escape(block.text, quote=False)
    if block.style == "path":
        return f"{label}: <code>{text}</code>"
    if language := _LANGUAGES.get(block.style):
        text = f'<code class="language-{language}">{text}</code>'
    return f"{label}\n<pre>{text}</pre>" if label else f"<pre>{text}</pre>"


def _length(blocks: Iterable[Block]) -> int:
    return sum(len(block.label) + len(block.text) + 3 for block in blocks)


def fits(blocks: Sequence[Block]) -> bool:
    return len(blocks) <= MOST_BLOCKS and _length(blocks) <= ARGUMENTS_LENGTH


def document_name(card: Card) -> str:
    return f"{card.request.name}.txt"


def document(card: Card) -> bytes:
    return (plain.card_text(card, details=True) + "\n").encode("utf-8-sig")


def _preview(blocks: Sequence[Block]) -> list[Block]:
    shown = blocks[:4]
    return [
        Block(clip(b.label, 60), b.style, escape.shorten(b.text, PREVIEW_LENGTH // len(shown))) for b in shown
    ]


def card_html(t: Catalogue, card: Card, face: str, mention: str = "") -> str:
    """Only a template's words and the context give way when the message is full."""
    request, whole = card.request, fits(card.blocks)
    more = card.pending and face == MORE
    blocks = card.blocks if whole else _preview(card.blocks)
    title = clip(card.title, 100, quotes=5)
    cut = None if whole else t("card.in_document", name=document_name(card))
    ending = [clip(card.warnings, 400, quotes=5), clip(card.status, 400, quotes=10)]
    if more:
        ending += [
            card.offer_terms,
            t("card.how_to_edit", command="/edit") if request.kind == "call" else Text(),
        ]
    if card.pending and request.kind == "question":
        ending.append(t("card.reply_to_answer"))
    elif card.pending and face.startswith(CONFIRM):
        ending.append(t("card.confirm"))
    if card.pending:
        names = ("answer" if request.kind == "question" else "approve", "reject")
        yes, no = (code(f"/{name}{mention} {request.code}") for name in names)
        ending.append(Text(f"{yes}   {no} {t('card.reason')}"))
    fixed = [card.headline, title, cut, *ending]
    room = MESSAGE_LENGTH - _length(blocks) - sum(len(unmarked(part)) + 1 for part in fixed if part) - 1
    body = clip(join("\n", [card.body, card.details if more else None]), room)
    top, bottom = join("\n", [card.headline, title]), join("\n", [cut, body, *ending])
    return "\n".join([text_html(top), *map(block_html, blocks), text_html(bottom)])


def card_buttons(t: Catalogue, card: Card, face: str) -> Keyboard | None:
    if not card.pending:
        return None

    def button(label: str, action: str, *rest: object) -> Button:
        return Button(label, callback_data=":".join(map(str, (action, card.request.code, *rest))))

    back, more = button(t("button.back"), "back"), button(t("button.more"), "more")
    if face.startswith(CONFIRM):
        # Not where Approve was, so that a double tap confirms nothing.
        return Keyboard([[back, button(t("button.confirm"), "confirm", face.removeprefix(CONFIRM))]])
    turn = back if face == MORE else more
    if card.request.kind == "question":
        choices = [[button(f"{n + 1}. {label}", "choose", n)] for n, label in enumerate(card.choices)]
        return Keyboard([*choices, [button(t("button.decline"), "reject"), turn]])
    # The first row stays the same on the other side, so that a second tap on More grants nothing.
    rows = [[button(t("button.approve"), "approve"), button(t("button.reject"), "reject"), turn]]
    for _, offers in groupby(card.offers if face == MORE else [], lambda offer: offer.scope):
        rows.append([button(offer.label, "grant", offer.scope, offer.seconds or "") for offer in offers])
    return Keyboard(rows)


def in_batch(request: Request, whole: bool) -> bool:
    return whole and request.status == "pending" and not request.needs_card


def list_message(
    t: Catalogue, lines: Sequence[Line], *, batch: bool, beyond: int = 0
) -> tuple[str, Keyboard | None]:
    waiting = [line.request.code or "" for line in lines if line.request.status == "pending"]
    title = t("list.title", count=len(waiting) + beyond) if waiting else t("list.done")
    covered = [batch and in_batch(line.request, line.whole) for line in lines]
    rows = [Text(line.text + " ☑" * marked) for line, marked in zip(lines, covered, strict=True)]
    text = join("\n", [title, *rows, t("list.more", count=beyond) if beyond else None])
    keyboard = [
        [Button(c, callback_data=f"open:{c}") for c in waiting[n : n + 4]] for n in range(0, len(waiting), 4)
    ]
    if count := sum(covered):
        keyboard.append([Button(t("button.approve_listed", count=count), callback_data="batch:")])
    return text_html(text), Keyboard(keyboard) if keyboard else None
