"""The README's picture is a real card at a phone's 40 columns. If it differs, this test draws it anew."""

import html
import re
import textwrap

import pytest

from nodgate.core import ids
from support.hooks import event, fire
from support.processes import ROOT
from support.world import ADMIN

pytestmark = pytest.mark.sqlite_only
COLUMNS, LINE, MARGIN, WIDTH = 40, 21, 14, 366
STYLE = (
    "text{font:14px ui-monospace,Menlo,'DejaVu Sans Mono',monospace;fill:#1c2430;white-space:pre}"
    ".code{fill:#1d5fa8}.label{font:11.5px system-ui,sans-serif;fill:#fff;text-anchor:middle}"
)


def rows(card):
    """Each is a list of its characters, with whether each is set as code."""
    is_code = [any(e.start <= n < e.end for e in card.entities) for n in range(len(card.text))]
    for line in re.finditer(r".+", card.text):
        position = line.start()
        for row in textwrap.wrap(line[0], COLUMNS, break_on_hyphens=False):
            position = card.text.index(row, position)
            yield list(zip(row, is_code[position:], strict=False))
            position += len(row)


def picture(card):
    shapes, y = [], MARGIN
    for row in rows(card):
        y += LINE
        marked = "".join(f"\0{html.escape(c)}\1" if is_code else html.escape(c) for c, is_code in row)
        spans = marked.replace("\1\0", "").replace("\0", '<tspan class="code">').replace("\1", "</tspan>")
        shapes.append(f'<text x="{MARGIN}" y="{y - 6}">{spans}</text>')
    shapes.insert(0, f'<rect width="{WIDTH}" height="{(y := y + MARGIN)}" rx="12" fill="#eef2f7"/>')
    for row in card.markup["inline_keyboard"]:
        width = (WIDTH + 4) / len(row)
        for n, button in enumerate(row):
            place = f'x="{n * width:.0f}" y="{y + 4}" width="{width - 4:.0f}" height="34"'
            middle, label = f'x="{(n + 0.5) * width - 2:.0f}" y="{y + 26}"', html.escape(button["text"])
            shapes += [
                f'<rect {place} rx="8" fill="#55708f"/>',
                f'<text class="label" {middle}>{label}</text>',
            ]
        y += 38
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"><style>{STYLE}</style>'
    return "\n".join([head, *shapes, "</svg>\n"])


async def test_the_picture_is_of_a_real_card(telegram, start, tmp_path, monkeypatch):
    monkeypatch.setattr(ids, "new_code", lambda: "k7m2qx")
    (shop := tmp_path / "shop").joinpath(".git").mkdir(parents=True)
    (shop / ".git/HEAD").write_text("ref: refs/heads/checkout-fix\n")
    world = await start(f'presets = ["coding"]\nworkspaces = ["{shop.as_posix()}"]', telegram=telegram)
    await fire(world, "claude", event("claude", "UserPromptSubmit", prompt="Fix the rounding in checkout"))
    call = {"command": "git push origin checkout-fix", "description": "Publishing the fix"}
    sent = event("claude", "forward", arguments=call, cwd=str(shop))
    hook = fire(world, "claude", sent, "--wait", 3480, env={"CLAUDE_PROJECT_DIR": str(shop)})
    card = await telegram.card(chat_id=ADMIN)
    drawn, file = picture(card), ROOT / "docs/card.svg"
    await world.operator.reject("k7m2qx")
    await hook
    before = file.read_text("utf-8") if file.exists() else ""
    if drawn != before:
        file.write_text(drawn, "utf-8")
    assert drawn == before
