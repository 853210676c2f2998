"""What the manual links to and names exists, and its settings load."""

import json
import re
import tomllib

import pytest

from docs import pages
from docs.pages import find
from nodgate import hook
from nodgate.cli.main import root
from nodgate.config import load
from nodgate.errors import HTTP_STATUS
from nodgate.service.operations import OPERATIONS
from support.processes import ROOT

PACKAGE = ROOT / "bot/nodgate"
OPTIONS_OF_OTHER_PROGRAMS = {"--secret", "--password", "--yolo", "--sandbox", "--postgres", "--slack"}


def commands(command=root, path=()):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*path, name))


@pytest.mark.parametrize("page", pages.PAGES)
def test_links_and_anchors_resolve(page):
    for link in pages.links(page):
        if not re.match(r"https?://", link):
            file, _, anchor = link.partition("#")
            target = ((ROOT / page).parent / file).resolve() if file else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in pages.anchors(target.relative_to(ROOT).as_posix()), link


def test_the_readme_leads_to_the_index_and_that_to_every_page():
    assert "docs/README.md" in pages.links("README.md")
    listed = {f"docs/{link}" for link in ("README.md", *pages.links("docs/README.md"))}
    assert {page for page in pages.PAGES if page.startswith("docs/")} == listed


@pytest.mark.parametrize("page", [page for page in pages.PAGES if re.fullmatch(r"docs/.*\.zh\.md", page)])
def test_a_chinese_page_has_the_parts_of_its_english_one(page):
    chinese, english = (pages.PAGES[name] for name in (page, page.replace(".zh.", ".")))
    assert [token.type for token in chinese] == [token.type for token in english]


@pytest.mark.parametrize("page", ["architecture", "contributing", "testing"])
def test_the_files_that_the_internals_name_exist(page):
    spans = [span.text for span in pages.spans() if span.page == f"docs/internals/{page}.md"]
    named = [text for text in spans if re.fullmatch(r"\w[\w/]*(/|\.py|\.toml)", text)]
    assert named
    assert [name for name in named if not ((ROOT / name).exists() or (PACKAGE / name).exists())] == []


def test_the_architecture_names_every_package():
    named = {span.text for span in pages.spans() if span.page == "docs/internals/architecture.md"}
    assert {f"{file.parent.name}/" for file in PACKAGE.glob("*/__init__.py")} <= named


@pytest.mark.parametrize(
    "snippet",
    [
        block for block in pages.blocks("toml") if block.page != "docs/reference/policy.md"
    ],  # tests/policy has those.
    ids=lambda snippet: snippet.place,
)
def test_settings_load(snippet, tmp_path):
    paired = {"approvers": {"admin": {"telegram_id": 111}}} if '"telegram"' in snippet.text else {}
    if snippet.page == pages.DEPLOY:
        paired = {"approvers": {"ann": {}, "bob": {}, "cy": {}}}
    settings = load.parse(paired | tomllib.loads(snippet.text), tmp_path / "config.toml", need_token=False)
    assert load.warnings(settings) + settings.policy().warnings() == []


def test_command_lines_parse():
    scripts = [block.text for block in pages.blocks("sh")]
    scripts += [line for block in pages.blocks("console") for line in re.findall(r"(?m)^\$ (.*)", block.text)]
    lines = [words for script in scripts for words in pages.command_lines(script)]
    for block in pages.blocks("json"):
        lines += [server["args"] for server in json.loads(block.text).get("mcpServers", {}).values()]
    assert ["serve"] in lines and ["service", "install", "--system"] in lines
    for words in lines:
        path, command, rest = find(words)
        command.make_context(" ".join(path), rest)


def test_commands_in_backticks_parse():
    """They may leave out arguments, or have placeholders for them."""
    for span, words in pages.mentions(*pages.table_commands()):
        _, command, rest = find(words)
        parser = command.make_parser(command.context_class(command, **command.context_settings))
        assert not parser.parse_args(rest)[1], span


def test_options_in_backticks_exist():
    known = {
        name for _, c in commands() for option in c.params for name in option.opts + option.secondary_opts
    }
    known |= {"--help", *re.findall(r"--[\w-]+", hook.USAGE), *OPTIONS_OF_OTHER_PROGRAMS}
    named = {found[0] for span in pages.spans() if (found := re.match(r"--[\w-]+", span.text))}
    assert "--enforce" in named and named <= known


def test_the_command_lines_page_names_every_command():
    named = {
        find(words)[0]
        for span, words in pages.mentions(*pages.table_commands())
        if span.page == "docs/reference/cli.md"
    }
    assert {path for path, command in commands() if not hasattr(command, "commands")} - named == set()


def test_make_targets_and_operations_exist():
    texts = [snippet.text for snippet in (*pages.blocks("sh"), *pages.spans())]
    targets = {name for text in texts for name in re.findall(r"(?m)^make ([\w./-]+)", text)}
    assert "demo" in targets
    assert targets <= set(re.findall(r"(?m)^([\w./-]+):", (ROOT / "Makefile").read_text("utf-8")))
    assert {name for text in texts for name in re.findall(r"POST /api/([a-z_]+)", text)} <= set(OPERATIONS)


def test_every_error_code_is_listed():
    never_over_http = {"already_running", "not_shown"}
    assert set(HTTP_STATUS) - never_over_http <= {
        s.text for s in pages.spans() if s.page == "docs/reference/http.md"
    }
