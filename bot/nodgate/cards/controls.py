"""The card of a change that loosens the gate, or of a credential that the operator would hand out."""

from typing import Any

from nodgate.cards import diffs, escape
from nodgate.cards.arguments import Block
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, plain, quote


def blocks(t: Catalogue, given: dict[str, Any]) -> list[Block]:
    change, masker = given["change"], escape.Masker()
    levels = {name: t.level(change[name]) for name in ("old_level", "level") if name in change}
    named = {key: change.get(key) for key in ("agent", "call", "name")}
    what, who = t(f"control.{change['kind']}", **named, **levels), Text(given["by"])
    channel = given.get("channel")
    asker = t("control.asked", who=who, channel=Text(channel)) if channel else t("control.asks", who=who)
    return [
        Block(asker, "text", plain(what), ours=True),
        *(Block(quote(name), "diff", diffs.shown(diff, masker)) for name, diff in change.get("diffs", ())),
    ]
