"""Makes cards, list lines and notices from the templates and the catalogue."""

import logging
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from nodgate.cards import arguments, controls, diffs, escape, headline, offers, status
from nodgate.cards.arguments import Block
from nodgate.cards.card import RISK_ICONS, STAGE_ICONS, Card, Line
from nodgate.cards.catalogue import Catalogue
from nodgate.cards.escape import Masker
from nodgate.cards.text import Text, code, join, quote
from nodgate.config import locate
from nodgate.config.settings import Notification
from nodgate.core.history import pruning
from nodgate.core.identity import FILE_NAMES
from nodgate.core.notice import Notice
from nodgate.core.request import Detail
from nodgate.core.request_fields import Origin
from nodgate.errors import ConfigError

log = logging.getLogger(__name__)

_UUID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}", re.IGNORECASE)
_TEMPLATES = ("title", "body", "details")
_SAMPLE = Detail(
    id="0",
    agent_id="0",
    agent="agent",
    tool="tool",
    digest="0",
    risk_level="low",
    created_at=0,
    deadline_at=1000,
    status="pending",
    code="k7m2qx",
    session_id="session",
    cwd="/",
    arguments={"name": "value"},
    reason="reason",
    context_summary="summary",
    context={"name": "value"},
)


def _environment(*folders: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        # Whatever a template prints is taken for an agent's words, unless it comes from the catalogue.
        finalize=jinja2.pass_context(lambda _, value: quote(value, 4000)),
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def _shipped_environment() -> jinja2.Environment:
    """Shared, so that its templates are compiled once."""
    return _environment(locate.shipped("templates"))


class Renderer:
    def __init__(self, settings: Notification) -> None:
        """Raises ConfigError for a template that does not work."""
        folder, shipped = settings.template_dir, locate.shipped("templates")
        if folder and not folder.is_dir():
            raise ConfigError("security.approval.notification.template_dir", [f"{folder} is not a folder"])
        self.t = Catalogue(settings.language, folder)
        self._wording = settings.template.model_dump()
        self._shipped = _shipped_environment()
        self._own = _environment(folder, shipped) if folder else self._shipped
        known = [f"{name}.j2" for name in _TEMPLATES]
        for path in folder.rglob("[!.]*.j2") if folder else ():
            place = path.relative_to(folder or "").parts
            if len(place) == 1 or (place[0] == "cards" and path.name not in known):
                raise ConfigError(path, [f"it overrides nothing; the folder cards takes {', '.join(known)}"])
        for name in _TEMPLATES if folder else ():
            try:
                self._own.get_template(f"cards/{name}.j2").render(self._variables(_SAMPLE, 0))
            except Exception as error:
                where = f"line {error.lineno}: " if isinstance(error, jinja2.TemplateSyntaxError) else ""
                raise ConfigError(f"{folder}/cards/{name}.j2", [f"{where}{error}"]) from None

    def _variables(self, request: Detail, now: int) -> dict[str, Any]:
        t, pending = self.t, request.status == "pending"
        masker, reason, given = arguments.masker_for(request), request.reason or "", request.context or {}
        context = "\n".join(arguments.field(given, key, masker) for key in given)
        origin, session = request.origin or {}, request.session_id or ""
        return {
            **{name: quote(origin.get(name), 100) for name in Origin.__annotations__},
            "named_agent": quote(request.agent, 60) if request.agent != "default" else Text(),
            "named_session": Text() if request.origin or _UUID.search(session) else quote(session, 60),
            "own_rule": status.entry(t, request.entry) if request.entry != "default_policy" else Text(),
            "t": t,
            "pending": pending,
            "kind": request.kind,
            "tool_name": quote(request.tool),
            "risk_level": t(f"risk.{request.risk_level}"),
            "does": Text(escape.line(request.does or "", 80)),
            "code": Text(request.code or ""),
            "request_id": code(request.id),
            "agent": quote(request.agent, 60),
            "session_id": quote(request.session_id, 60),
            "cwd": quote(request.cwd),
            "reason": quote(request.reason, 300),
            "full_reason": code(escape.visible(reason)) if len(reason) > 300 else Text(),
            "context_summary": code(escape.visible(request.context_summary or "")),
            "context": code(context),
            "arguments": code(arguments.brief(request)[0]),
            "rule": status.entry(t, request.entry),
            "digest": code(request.logged_digest[:16]),
            "claimed_risk": t(f"risk.{request.claimed_risk}") if request.claimed_risk else Text(),
            "has_rollback": request.has_rollback,
            "expires_in": t.duration(request.deadline_at - now) if pending else Text("—"),
        }

    def _part(self, name: str, variables: dict[str, Any]) -> Text:
        if (wording := self._wording.get(name)) is not None:
            return Text(wording.format_map({key: value or "—" for key, value in variables.items()}))
        try:
            return Text(self._own.get_template(f"cards/{name}.j2").render(variables).strip())
        except Exception as error:
            log.error(
                "The template cards/%s.j2 failed, so the shipped one is used: %s", name, type(error).__name__
            )
            return Text(self._shipped.get_template(f"cards/{name}.j2").render(variables).strip())

    def card(self, request: Detail, now: int) -> Card:
        """Takes time in proportion to the request's size."""
        t, variables = self.t, self._variables(request, now)
        menu, terms = offers.menu(t, request)
        one_tap, one_tap_terms = offers.one_tap(t, request)
        blocks = self.blocks(request, arguments.masker_for(request))
        top = headline.of(t, request, blocks)
        return Card(
            request=request,
            headline=top.text,
            in_headline=top.covers,
            title=self._part("title", variables),
            blocks=blocks,
            body=self._part("body", variables),
            warnings=status.warnings(t, request, now),
            status=status.status(t, request, now),
            details=self._part("details", variables),
            choices=[escape.line(choice, 40) for choice in request.choices],
            offers=menu,
            offer_terms=terms,
            one_tap=one_tap,
            one_tap_terms=one_tap_terms,
        )

    def blocks(self, request: Detail, masker: Masker) -> list[Block]:
        t, given = self.t, request.arguments
        if request.pruned:
            found = [Block(t("card.pruned"), "text", pruning.MARK, ours=True)]
        elif request.kind == "question":
            choices = (f"{n}. {masker.show_on_one_line(c)}" for n, c in enumerate(request.choices, 1))
            found = [
                Block(Text(), "text", masker.show(given["text"])),
                Block(t("card.choices"), "text", "\n".join(choices), ours=True),
            ]
        elif request.kind == "promotion":
            found = [block._replace(ours=True) for block in self._promotion(given)]
        elif request.kind == "control":
            found = controls.blocks(t, given)
        elif request.kind == "identity":
            found = [Block(quote(FILE_NAMES[given["document"]]), "diff", diffs.shown(given["diff"], masker))]
        else:
            found = arguments.blocks(given, masker, arguments.place_of(request))
        if request.kind == "call":
            tool = masker.show_on_one_line(request.tool)
            found += [Block(t("card.tool"), "path", tool, ours=True)] if len(tool) > 60 else []
            found += [Block(t("card.cwd"), "path", masker.show_on_one_line(request.cwd or ""), ours=True)]
        return [block for block in found if block.text]

    def _promotion(self, given: dict[str, Any]) -> list[Block]:
        t = self.t
        levels = {"old_level": t.level(given["from_level"]), "level": t.level(given["to_level"])}
        counts = {name: given[name] for name in ("executions", "successes", "failures", "overrides")}

        def examples(key: str) -> str:
            return "\n".join(escape.line(example) for example in given[key])

        return [
            Block(t("promotion.change", **levels), "text", t("promotion.record", **counts)),
            Block(
                t("promotion.rejected", count=given["would_run_rejected"]),
                "text",
                examples("rejected_examples"),
            ),
            Block(t("promotion.would_run", count=given["would_run"]), "text", examples("examples")),
        ]

    def line(self, request: Detail) -> Line:
        shown, whole = arguments.summary(request)
        icon = RISK_ICONS[request.risk_level] if request.status == "pending" else STAGE_ICONS[request.stage]
        return Line(request, join(" ", [Text(icon), Text(request.code or ""), code(shown)]), whole)

    def notice(self, notice: Notice, request: Detail | None, now: int) -> Text:
        t = self.t
        fields: dict[str, object] = dict(notice.fields)
        for name, value in notice.fields.items():
            if name in ("who", "name"):
                fields[name] = Text(value)
            elif name == "text":
                fields[name] = code(escape.shorten(escape.visible(str(value)), 3500))
            elif name == "duration":
                fields[name] = t.duration(int(value))
            elif name.endswith("level"):
                fields[name] = t.level(int(value))
        if request:
            by_rule = request.cause == "rule"
            fields |= {
                "icon": Text(RISK_ICONS[request.risk_level]),
                "agent": quote(request.agent, 40),
                "call": code(arguments.brief(request, 1500 if notice.kind == "handed_over" else 120)[0]),
                "cause": status.entry(t, request.entry) if by_rule else t.cause(request.cause),
                "code": Text(request.code or ""),
                "id": code(request.id),
                "status": status.summary(t, request),
                "reason": quote(request.reason or "—", 500),
                "percent": Text(f"{(request.confidence or 0) * 100:g}"),
                "duration": t.duration(request.deadline_at - now),
            }
        unnamed = notice.kind == "message" and fields["agent"] == "default"
        return t("notice.unnamed_message" if unnamed else f"notice.{notice.kind}", **fields)
