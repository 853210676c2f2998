"""Targets that are plain functions. Each is made in a scratch folder, and checks one text at a time."""

import json
import re
import shlex
import unicodedata
from contextlib import asynccontextmanager, suppress

from nodgate import NodgateError
from nodgate.cards import change, escape
from nodgate.cards.renderer import Renderer
from nodgate.channels.telegram import markup
from nodgate.channels.telegram.platform import LIMITS
from nodgate.chat import layout, parse
from nodgate.chat.platform import Message as ChatMessage
from nodgate.config import load
from nodgate.config.settings import Notification
from nodgate.core.effects import ALARMING
from nodgate.core.request import Detail
from nodgate.policy.effects import EXACT, Effects, label_text
from nodgate.protocol import wire
from nodgate.text import jsonvalue, secrets
from support import read_back, telegram_cards, telegram_text
from support.telegram import Message


def json_object(text):
    try:
        value, _ = wire.encode(jsonvalue.loads(text))
    except NodgateError:
        return None
    return value if isinstance(value, dict) else None


@asynccontextmanager
async def command_text(folder):
    async def check(text):
        simple = unicodedata.normalize("NFKC", text).lower()
        assert len(parse.folded(text)) == len(text)
        if command := parse.command(text):
            assert simple.lstrip().startswith("/") and text.rstrip().endswith(command.rest)
        codes, rest = parse.codes(text)
        assert len(set(codes)) == len(codes) <= parse.MOST_CODES and text.rstrip().endswith(rest)
        assert all(code in parse.folded(text) and code.isascii() for code in codes)
        assert text.endswith(parse.comment(text) or "")

    yield check


_JOINER = re.compile(r"(?<=[^\x00-\x7f])[\u200c\u200d](?=[^\x00-\x7f])")
_PASSES_FOR_A_SPACE = re.compile(r"(?:[!-~]|⟦secret[ \d]*⟧)\u3000+[!-~]")


def is_visible(shown):
    """Wide spaces and joiners are ordinary in some scripts."""
    return _JOINER.sub("", shown).replace("\n", "").replace("\u3000", "").isprintable()


@asynccontextmanager
async def masks(folder):
    """The first line is the key under which the rest stands."""

    async def check(given):
        name, _, text = given.partition("\n")
        pieces = secrets.split(text, name)
        assert "".join(pieces) == text
        for place in (name, "command", secrets.Place("content", name, secret_file=True)):
            for hidden in secrets.split(text, place)[1::2]:
                assert hidden and hidden.isprintable(), "A mask hides a line break or a control."
                if place == "command" and not set(text) & set("'\"\\<"):
                    assert not set(hidden) & set(";|&>()` "), "A mask hides shell syntax."
        shown = (masker := escape.Masker()).show(text, name)
        for each in (shown, escape.visible(text)):
            assert is_visible(each) and not _PASSES_FOR_A_SPACE.search(each)
        if len(pieces) == 1:
            assert read_back.unescape(masker.restore(shown)) == text

    yield check


@asynccontextmanager
async def cards(folder):
    """A JSON object is the arguments, and any other text a command. It is all that the agent says, too."""
    renderer = Renderer(Notification())
    usual = {"id": "1", "agent_id": "1", "agent": "builder", "tool": "run", "digest": "0", "code": "k7m2qx"}
    usual |= {"risk_level": "high", "created_at": 0, "deadline_at": 1, "status": "pending", "entry": "rule"}

    def drawn(card, view=""):
        return telegram_cards.drawn(renderer.t, card, view)

    async def check(text):
        arguments = json_object(text) or {"command": text}
        call = Detail(**usual, arguments=arguments)
        card = renderer.card(call, 0)
        # The reader of cards knows no list of edits.
        if secrets.mask_value(arguments) == arguments and "edits" not in arguments:
            sent = json.loads(jsonvalue.dumps(arguments))
            assert read_back.from_document(Message(1, 1, "", [], document=layout.document(card))) == sent
            assert not layout.fits(LIMITS, card.blocks) or read_back.from_card(drawn(card)) == sent
        said = dict.fromkeys(("tool", "reason", "session_id", "cwd", "context_summary", "on_behalf_of"), text)
        wordy = Detail(**usual | said, arguments=arguments, context=arguments)
        shown = drawn(renderer.card(wordy, 0), layout.MORE)
        assert {entity.type for entity in shown.entities} <= {"code", "pre"}
        assert is_visible(shown.text)
        telegram_text.parse(markup.as_html(ChatMessage([renderer.line(wordy).text])), "HTML")
        change.read(Detail(**usual, arguments={"command": "ls", "token": "abc12345"}), text)

    yield check


ALLOWED = ("ls", "echo", "cat", "git status")
_INERT = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^ \t\n;&|()])#[^\n]*""", re.DOTALL)
# Its end word is quoted, or its text has nothing that bash would expand.
_LITERAL_DOCUMENT = re.compile(
    r"""(?<!<)<<[ \t]*(['"])?(\w++)(?(1)\1)([^\n]*)\n(?:(?(1)[^\n]|[^\n$`\\])*\n)*?\2(?![^\n])"""
)
_STARTS = re.compile(r"[;\n()|]|&&|(?<![<>])&(?!>)")
_BEFORE_PROGRAM = re.compile(
    r"(?:[ \t]+|(?:[{}!]|if|then|elif|else|fi)(?![^ \t<>&])|\d*(?:[<>]&|&?[<>]+)[ \t]*[^ \t<>]*)*"
)


def commands(line):
    """A second, cruder reading of a line, which shares nothing with the policy's."""

    def unquoted(found):
        piece = found[0]
        if piece[0] == '"':
            assert not re.search(r"`|\$[\w({]", re.sub(r"(?s)\\.", "", piece)), "It expands in quotes."
        text = "" if piece[0] == "#" or piece == "\\\n" else piece[1] if piece[0] == "\\" else piece[1:-1]
        return re.sub(r"[^\w-]", "_", text.replace("\\\n", ""))

    bare = _INERT.sub(unquoted, _LITERAL_DOCUMENT.sub(r"\3", line))
    assert not re.search(r"""['"`]|\$[\w({]|[<>]\(""", bare), "It expands, or a quote is open."
    return [rest for part in _STARTS.split(bare) if (rest := part[_BEFORE_PROGRAM.match(part).end() :])]


@asynccontextmanager
async def shell(folder):
    """A line is only ever judged, and never run."""
    (workspace := folder.resolve() / "code" / "shop").mkdir(parents=True)
    rules = [
        {"name": policy, "tools": ["Bash"], "commands": listed, "policy": policy}
        for policy, listed in (("auto_approve", list(ALLOWED)), ("always_deny", ["sudo"]))
    ]
    narrow, coding = (
        load.parse(
            {"server": {"state_dir": "state"}, "security": {"approval": table}}, folder / "c.toml"
        ).policy()
        for table in ({"rules": rules}, {"presets": ["coding"], "workspaces": [str(workspace.parent)]})
    )

    def action(line, policy=narrow):
        return policy.judge("Bash", {"command": line}, agent="a", cwd=str(workspace)).action

    async def check(line):
        action(line, coding)
        assert action(f"sudo id\n{line}") != "allow"
        if action(line) == "allow":
            assert action(f"{line}\n\nsudo id") != "allow"
            assert action(f"{line}\n\nunheard-of") != "allow"
            for command in commands(line):
                assert re.match(r"(?:ls|echo|cat|git\b.*\bstatus)(?![^ \t<>&])", command), command

    yield check


def _words(line):
    """`$X` stands for a word that is not literal."""
    with suppress(ValueError):
        return [None if word == "$X" else word for word in shlex.split(line)]
    return line.split()


@asynccontextmanager
async def effects(folder):
    """A JSON object is a call, of its `tool`. Other text is a command, and after a line break its input."""
    (workspace := folder.resolve() / "shop").mkdir()
    approval = {"presets": ["coding"], "workspaces": [str(workspace)]}
    settings = {"server": {"state_dir": "state"}, "security": {"approval": approval}}
    table, coding = Effects(), load.parse(settings, folder / "c.toml").policy()

    def check_described(described):
        assert all(label_text(described.label or described.effect, language) for language in ("en", "zh"))
        assert all(isinstance(word, str) for word in described.reach)
        assert described.effect in ALARMING or not described.critical
        reach = " ".join(described.reach)
        assert len(described.reach) < 2 or secrets.mask(reach) == reach, "A grant would store a secret."

    def judge(tool, arguments):
        verdict = coding.judge(tool, arguments, agent="a", cwd=str(workspace))
        if verdict.effect in ALARMING:
            # `.env\x` is a secret only as Windows reads it, so it gets the label but not the rule.
            only_labelled = verdict.effect == "secret" and "\\" in str(arguments)
            assert verdict.action != "allow" and (only_labelled or not verdict.grantable)
        return verdict

    async def check(text):
        if call := json_object(text):
            tool = str(call.pop("tool", "x"))
            if described := table.of_tool(tool, call):
                check_described(described)
            judge(tool, call)
            return
        line, _, stdin = text.partition("\n")
        check_described(described := table.of_command(words := _words(line), stdin or None))
        assert table.of_command([None, *words]).reach == EXACT, "A grant would cover any program."
        if words and None not in words:
            alone = judge("Bash", {"command": (quoted := shlex.join(words))})
            assert alone.action != "allow" or table.of_command(words).effect not in ALARMING
            followed = judge("Bash", {"command": f"{quoted}; terraform destroy"})
            # A line with a control character is not parsed, and so is `unknown`.
            assert followed.action != "allow" and (followed.effect in ALARMING or not quoted.isprintable())
            if alone.effect in ALARMING:
                amid = judge("Bash", {"command": f"ls && {quoted} | cat"})
                is_unparsed = "\0" in quoted and amid.action != "allow" and not amid.grantable
                assert amid.effect in ALARMING or is_unparsed

    yield check
