"""The manual, as a Markdown parser reads it."""

import re
import shlex
from dataclasses import dataclass
from urllib.parse import unquote

import tree_sitter
import tree_sitter_bash
from markdown_it import MarkdownIt

from nodgate.cli.main import root
from support.processes import ROOT

_FILES = sorted([*ROOT.glob("README*.md"), ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")])
PAGES = {
    file.relative_to(ROOT).as_posix(): MarkdownIt().enable("table").parse(file.read_text("utf-8"))
    for file in _FILES
}
DEPLOY = "docs/guides/deploy.md"
"""Followed from nothing, by a test of its own."""
_BASH = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@dataclass(frozen=True)
class Snippet:
    page: str
    heading: str
    text: str

    @property
    def place(self):
        return f"{self.page}#{self.heading}"


def _anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _walk(page):
    """Each token, inline ones too, with the anchor of its section."""
    heading, tokens = "", PAGES[page]
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = _anchor(tokens[position + 1].content)
        for part in (token, *(token.children or ())):
            yield heading, part


def anchors(page):
    return {heading for heading, _ in _walk(page)}


def links(page):
    found = (token.attrs.get("href") or token.attrs.get("src") for _, token in _walk(page))
    return [unquote(link) for link in found if link]


def _snippets(wanted):
    return [Snippet(page, at, token.content) for page in PAGES for at, token in _walk(page) if wanted(token)]


def blocks(*languages):
    return _snippets(lambda token: token.type == "fence" and token.info in languages)


def spans():
    return _snippets(lambda token: token.type == "code_inline")


def table_commands():
    """The first cells of tables of commands, which leave out the words that their header gives."""
    for page, tokens in PAGES.items():
        start = None
        for position, token in enumerate(tokens):
            if token.type != "tr_open":
                continue
            cell = tokens[position + 2]
            if tokens[position + 1].type == "th_open":
                header = re.fullmatch(r"`(nodgate .*)…`", cell.content)
                start = header and header[1]
            elif start:
                yield from (
                    Snippet(page, "", start + c.content) for c in cell.children if c.type == "code_inline"
                )


def command_lines(script):
    """The words after `nodgate` of each command in a script, even behind `sudo` or inside `$(…)`."""
    tree = _BASH.parse(script.encode())
    assert not tree.root_node.has_error, script
    found, nodes = [], [tree.root_node]
    while nodes:
        node = nodes.pop()
        nodes += reversed(node.children)
        if node.type == "command":
            parts = [part.text.decode() for part in node.children if part.type != "variable_assignment"]
            words = shlex.split(" ".join(parts))
            own = [n for n, word in enumerate(words) if word.rpartition("/")[2] == "nodgate"]
            wrapped = words[:2] in (["docker", "run"], ["docker", "exec"]) or (
                words[0] == "sudo" and any(word.endswith("bin/nodgate") for word in words)
            )
            start = 0 if words[0] == "nodgate" else own[-1] if wrapped else None
            if start is not None and words[start + 1 :]:
                found.append(words[start + 1 :])
    return found


def mentions(*more):
    """Each command in backticks, as its words after `nodgate`, with optional parts given."""
    for span in (*spans(), *more):
        if span.text.startswith("nodgate "):
            yield span, shlex.split(re.sub(r"[\[\]…]", "", span.text))[1:]


def find(words):
    """The path of the command that the words name, that command, and the words that are left."""
    path, command = (), root
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"nodgate {' '.join(path)} has no command {words[0]}"
        path, command, words = (*path, words[0]), command.commands[words[0]], words[1:]
    return path, command, words
