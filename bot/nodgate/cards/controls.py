"""The card of a change that loosens the gate, asked for on a channel that may not approve."""

from typing import Any

from nodgate.cards import diffs, escape
from nodgate.cards.arguments import Block
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, plain, quote


def blocks(t: Catalogue, given: dict[str, Any]) -> list[Block]:
    change, masker = given["change"], escape.Masker()
    levels = {name: t.level(change[name]) for name in ("old_level", "level") if name in change}
    what = t(f"control.{change['kind']}", agent=change.get("agent"), call=change.get("call"), **levels)
    asker = t("control.asked", who=Text(given["by"]), channel=Text(given["channel"]))
    return [
        Block(asker, "text", plain(what), ours=True),
        *(Block(quote(name), "diff", diffs.shown(diff, masker)) for name, diff in change.get("diffs", ())),
    ]
