"""Notifies people through Apprise. Nothing is decided here, and a message is never edited."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nodgate.cards import escape, plain
from nodgate.cards.card import Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.text import Text, code, join, spans
from nodgate.delivery.errors import TryAgain, Undeliverable
from nodgate.delivery.pacing import Pacer, Rates
from nodgate.errors import ConfigError, install_extra
from nodgate.service.outbox.routing import url_address

LENGTH = 1800
TRIES = 6
RATES = Rates()

_KEY = "security.approval.notification.urls"
# Each service has its own markup, and not all can switch it off. Look-alikes make no mention, link or tag.
_INERT = str.maketrans("@<>[]`*&", "＠‹›［］ˋ∗＆")
_LINK = re.compile(r"(?<=:)/(?=/)|\.(?=[A-Za-z]{2})")


def _inert(shown: str) -> str:
    return _LINK.sub(lambda found: "∕" if found[0] == "/" else "․", shown.translate(_INERT))


def _words(text: Text) -> str:
    return plain.words(
        Text("".join(code(_inert(piece)) if is_code else piece for piece, is_code in spans(text)))
    )


def services(urls: Sequence[str]) -> dict[str, Any]:
    """By address. A fault names a URL by its place, since the URL holds a secret."""
    if not urls:
        return {}
    try:
        import apprise
    except ImportError:
        raise ConfigError(_KEY, [f"it needs Apprise; {install_extra('apprise')}"]) from None
    found = {url_address(url): apprise.Apprise(url) for url in urls}
    if unknown := [n for n, url in enumerate(urls, 1) if not found[url_address(url)]]:
        raise ConfigError(
            _KEY, [f"Apprise cannot use URL number {n}; see its list of services" for n in unknown]
        )
    return found


class Apprise:
    list_length = 25
    text_length = LENGTH

    def __init__(self, urls: Sequence[str], t: Catalogue, pacer: Pacer, public_url: str | None) -> None:
        self._public_url = public_url
        self._services = services(urls)
        self._t = t
        self.pacer = pacer
        self._failures: Counter[str] = Counter()

    def knows(self, address: str) -> bool:
        return address in self._services

    async def send_arguments(self, address: str, card: Card) -> bool:
        return False

    async def draw_card(self, address: str, message: str | None, card: Card, view: str) -> str:
        if message is None:
            blocks = [block._replace(text=_inert(block.text[:LENGTH])) for block in card.blocks[:20]]
            blocks = [block._replace(label=Text(_words(block.label))) for block in blocks]
            arguments = escape.shorten("\n".join(plain.block_lines(blocks)), LENGTH * 2 // 3)
            title, _, risk = _words(card.headline).partition("\n")
            rest = _words(join("\n", [card.status, card.warnings, card.body]))
            await self._send(address, title, f"{risk}\n{arguments}\n{rest}", f"/request?id={card.request.id}")
        return message or card.request.id

    async def draw_list(self, address: str, message: str | None, lines: Sequence[Line]) -> str:
        if message is None:
            title = self._t("list.waiting", count=len(lines))
            await self._send(
                address, title, "\n".join(escape.shorten(_words(line.text), 70) for line in lines), "/"
            )
        return message or lines[0].request.id

    async def send_text(self, address: str, text: Text) -> None:
        await self._send(address, "nodgate", _words(text))

    async def send_reply(self, address: str, reply: object) -> None:
        raise Undeliverable("nobody speaks to the bot there")

    async def _send(self, address: str, title: str, body: str, page: str = "") -> None:
        """Apprise does not say whether a failure is temporary, so a few in a row count as permanent."""
        notify = self._services[address].notify
        link = f"\n{self._public_url}{page}" if self._public_url and page else ""
        body = escape.shorten(body, LENGTH - len(link)) + link
        async with self.pacer.turn(address):
            sent = await asyncio.to_thread(notify, body, title, body_format="text")
        self._failures[address] = 0 if sent else (self._failures[address] + 1)
        if not sent:
            raise (Undeliverable if self._failures[address] >= TRIES else TryAgain)(
                "Apprise could not send it"
            )
