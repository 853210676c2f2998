"""Cards and lists as messages and buttons, within a platform's limits."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil

from nodgate.cards import escape, plain
from nodgate.cards.arguments import Block
from nodgate.cards.card import Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, clip, code, join, spans
from nodgate.cards.text import plain as unmarked
from nodgate.chat.platform import Button, Limits, Message
from nodgate.core.request import Request

MOST_BLOCKS = 12
MOST_CHARACTERS = 2400
PREVIEW_LENGTH = 600
MOST_LISTED = 25
# The views of a card, besides its first.
MORE, CONFIRM = "more", "confirm:"

# For the headline, the commands and the warnings. All else gives way.
_BESIDE_THE_ARGUMENTS = 700
_LINE_LENGTH = 140
_SLASH = re.compile(r"(?<![A-Za-z0-9/:])/(?=[a-z]{3})")


def _length(limits: Limits, parts: Sequence[Text | Block]) -> int:
    """With their line breaks and markup."""
    sizes = (len(p.label) + len(p.text) + 3 if isinstance(p, Block) else len(unmarked(p)) + 1 for p in parts)
    return sum(sizes) + limits.markup_length(Message(parts))


def fits(limits: Limits, blocks: Sequence[Block]) -> bool:
    """By the arguments alone, so that no later view or state needs a file that was never sent."""
    room = min(MOST_CHARACTERS, limits.message_length - _BESIDE_THE_ARGUMENTS)
    return len(blocks) <= min(MOST_BLOCKS, limits.code_spans // 8) and _length(limits, blocks) <= room


def list_length(limits: Limits) -> int:
    buttons = (limits.button_rows - 1) * limits.buttons_per_row
    return min(MOST_LISTED, limits.message_length // _LINE_LENGTH - 1, limits.code_spans, buttons)


class _Room:
    """What is left of a message. Whoever takes first has the first claim."""

    def __init__(self, limits: Limits, taken: Sequence[Text | Block] = ()) -> None:
        self._limits = limits
        self._left = limits.message_length + 1 - _length(limits, [part for part in taken if part])

    def take(self, text: Text, quotes: int, most: int | None = None) -> Text:
        """As much of its start as fits. Less text needs no more markup."""
        room = self._left - 1
        text = clip(text, min(most or room, room), quotes)
        text = clip(text, room - self._limits.markup_length(Message([text])), quotes)
        return text if text and self.take_whole(text) else Text()

    def take_whole(self, text: Text) -> bool:
        length = _length(self._limits, [text]) if text else 0
        if fitting := length <= self._left:
            self._left -= length
        return fitting


def with_prefix(limits: Limits, text: Text) -> Text:
    """Our words name commands as "/stop", which some apps would keep to themselves."""
    if limits.command_prefix == "/":
        return text
    return Text(
        "".join(
            code(piece) if is_code else _SLASH.sub(limits.command_prefix, piece)
            for piece, is_code in spans(text)
        )
    )


def text_message(limits: Limits, text: Text) -> Message:
    return Message([_Room(limits).take(text, limits.code_spans - 5)])


def grid(limits: Limits, buttons: Sequence[Button], width: int) -> list[Sequence[Button]]:
    """Rows of that width, or wider where the platform has too few. One row is left free."""
    width = min(limits.buttons_per_row, max(width, ceil(len(buttons) / (limits.button_rows - 1))))
    return [buttons[start : start + width] for start in range(0, len(buttons), width)][
        : limits.button_rows - 1
    ]


def document_name(card: Card) -> str:
    return f"{card.request.name}.txt"


def document(card: Card) -> bytes:
    return (plain.card_text(card, details=True) + "\n").encode("utf-8-sig")


def _preview(blocks: Sequence[Block]) -> list[Block]:
    shown = blocks[:4]
    room = PREVIEW_LENGTH // len(shown)
    return [Block(clip(b.label, min(60, room)), b.style, escape.shorten(b.text, room)) for b in shown]


def _without_repeats(limits: Limits, card: Card) -> list[Block]:
    """Drops what the headline, the buttons or a question itself show whole."""
    blocks = [block for block in card.blocks if not any(block is told for told in card.in_headline)]
    if not card.choices:
        return blocks
    whole = len(card.choices) < limits.button_rows and not any(label.endswith("…") for label in card.choices)
    is_in_question = len(blocks) > 1 and all(
        f"\n{row}" in blocks[0].text for row in blocks[-1].text.split("\n")
    )
    return blocks[:-1] if whole or is_in_question else blocks


def _how_to_answer(t: Catalogue, card: Card, view: str, commands: tuple[str, str]) -> Text:
    if not card.pending:
        return Text()
    hint = t("card.confirm") if view.startswith(CONFIRM) else None
    if card.request.kind == "question":
        hint = t("card.reply_to_instruct" if card.request.holds_stop else "card.reply_to_answer")
    return join("\n", [hint, Text(f"{code(commands[0])}   {code(commands[1])} {t('card.reason')}")])


def card_message(limits: Limits, t: Catalogue, card: Card, view: str, commands: tuple[str, str]) -> Message:
    """`commands` say yes and no. They, the headline and the arguments never give way in a full message."""
    request, whole = card.request, fits(limits, card.blocks)
    more = card.pending and view == MORE
    blocks = _without_repeats(limits, card) if whole else _preview(card.blocks)
    cut = Text() if whole else t("card.in_document", name=document_name(card))
    answering = _how_to_answer(t, card, view, commands)
    room = _Room(limits, [card.headline, *blocks, cut, answering])

    outcome = None if card.pending else room.take(card.status, 10, 400)
    warnings = room.take(card.warnings, 5, 400)
    terms = card.offer_terms if more else Text() if view.startswith(CONFIRM) else card.one_tap_terms
    if not room.take_whole(terms):  # No grant is offered without its terms.
        denials = [offer for offer in card.offers if offer.scope == "deny"]
        card, terms = replace(card, offers=denials, one_tap=None), Text()
    status = room.take(card.status, 10, 400) if card.pending else outcome
    title = room.take(card.title, 5, 100)
    editing = t("card.how_to_edit", command=f"{limits.command_prefix}edit")
    editing = editing if more and request.kind == "call" and room.take_whole(editing) else Text()
    body = room.take(join("\n", [card.body, card.details if more else None]), limits.code_spans * 3 // 10)

    bottom = join("\n", [cut, body, warnings, status, terms, editing, answering])
    buttons = _card_buttons(limits, t, card, view) if request.is_live else ()
    return Message([join("\n", [card.headline, title]), *blocks, bottom], buttons)


def _card_buttons(limits: Limits, t: Catalogue, card: Card, view: str) -> list[Sequence[Button]]:
    def button(label: str, action: str, *rest: object) -> Button:
        return Button(label, ":".join(map(str, (action, card.request.code, *rest))))

    if not card.pending:
        return [[button(t("button.withdraw"), "withdraw")]]

    def typing(*purposes: str) -> list[Button]:
        return [button(t(f"button.type_{p}"), "type", p) for p in purposes if limits.input_length]

    back, more = button(t("button.back"), "back"), button(t("button.more"), "more")
    if view.startswith(CONFIRM):
        # Not where Approve was, so that a double tap confirms nothing.
        return [[back, button(t("button.confirm"), "confirm", view.removeprefix(CONFIRM))]]
    turn = back if view == MORE else more
    if card.request.kind == "question":
        choices = [
            button(f"{n + 1}. " * (len(card.choices) > 1) + label, "choose", n)
            for n, label in enumerate(card.choices)
        ]
        no = t("button.let_stop" if card.request.holds_stop else "button.decline")
        return [*grid(limits, choices, 1), [*typing("answer"), button(no, "reject"), turn]]
    # The first row stays the same in the other view, so that a second tap on More grants nothing.
    first = [button(t("button.approve"), "approve"), button(t("button.reject"), "reject"), turn]
    if view == MORE:
        first += typing("reason", "edit") if card.request.kind == "call" else typing("reason")
    rows: list[Sequence[Button]] = [first]
    offered = card.offers if view == MORE else filter(None, [card.one_tap])
    for _, offers in groupby(offered, lambda offer: offer.scope):
        rows.append([button(offer.label, "grant", offer.scope, offer.seconds or "") for offer in offers])
    return rows


def in_batch(request: Request, whole: bool) -> bool:
    return whole and request.status == "pending" and not request.needs_card


def list_message(
    limits: Limits, t: Catalogue, lines: Sequence[Line], *, batch: bool, beyond: int = 0
) -> Message:
    waiting = [line.request.code or "" for line in lines if line.request.status == "pending"]
    title = t("list.title", count=len(waiting) + beyond) if waiting else t("list.done")
    covered = [batch and in_batch(line.request, line.whole) for line in lines]
    rows = [Text(line.text + " ☑" * marked) for line, marked in zip(lines, covered, strict=True)]
    text = join("\n", [title, *rows, t("list.more", count=beyond) if beyond else None])
    buttons = grid(limits, [Button(name, f"open:{name}") for name in waiting], 4)
    if count := sum(covered):
        buttons.append([Button(t("button.approve_listed", count=count), "batch:")])
    return Message([text], buttons)
