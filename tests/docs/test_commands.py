"""The manual's commands run, in the order of their page, against a real service and the Telegram stand-in."""

import asyncio
import re
import sys
from pathlib import Path

import pytest

from docs import pages
from nodgate.cli.main import main
from support.processes import Finished, nodgate

pytestmark = pytest.mark.sqlite_only

NOT_RUN = {
    "serve": "the service is running",
    "demo": "it needs a terminal",
    "mcp": "it needs a server, and a client on standard input",
    "copy": "it needs PostgreSQL",
    "service install --system": "it needs root",
    "approver add --group": "it needs a terminal",
    "--install-completion": "it depends on the shell",
}
NOT_HERE = re.compile(r"^(sudo|docker) .*|.*(\$\(sudo|\$\(docker|NODGATE_URL=https).*", re.MULTILINE)
PLACEHOLDER = re.compile(r"([A-Z]+(\.\w+)?)?")  # An ellipsis leaves an empty word.
# In the text, these only name a command, which needs a terminal or a setting.
ONLY_NAMED = {"audit prune", "init"}


def is_run(words):
    needs_another_bot = "--channel" in words
    return not needs_another_bot and not any(
        f"{' '.join(words)} ".startswith(f"{start} ") for start in NOT_RUN
    )


def lines_of(page):
    scripts = [NOT_HERE.sub("", block.text) for block in pages.blocks("sh") if block.page == page]
    return [words for script in scripts for words in pages.command_lines(script) if is_run(words)]


@pytest.fixture
def cli(monkeypatch, capsys):
    """In a thread of this process, which spares the imports."""
    monkeypatch.setattr("webbrowser.open", lambda url: True)

    def invoke():
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code or 0

    async def cli(words):
        if words[0] in ("run", "ask"):  # They handle signals.
            return await nodgate(*words)
        monkeypatch.setattr(sys, "argv", ["nodgate", *words])
        return Finished(await asyncio.to_thread(invoke), *capsys.readouterr())

    return cli


@pytest.fixture
async def examples(world, approving, telegram, home):
    """Makes what the examples take for granted, and gives the real value for each made-up one."""
    for folder in ("code", "my-agent", "backups"):
        (home / folder).mkdir()
    (home / "my-agent/SOUL.md").write_text("Calm.\n")
    approving |= {"send_email", "ssh"}
    deploy = await world.gate.submit("ssh", {"command": "make deploy"})
    mail = await world.gate.submit("send_email", {"to": "team@example.com", "cc": "me@example.com"})
    return {
        "k7m2qx": deploy.code,
        "p4wz9d": mail.code,
        "3fa9c1d27be04a58": (await world.operator.status()).audit_head[:16],
        "/var/backups/": f"{home}/backups/",
        "make": "echo",
    }


@pytest.mark.parametrize("page", [page for page in pages.PAGES if lines_of(page) and page != pages.DEPLOY])
async def test_the_shell_blocks_of_a_page_run(page, examples, cli):
    for words in lines_of(page):
        confirmed = ["--yes"] if words[:2] in (["approval", "edit"], ["audit", "prune"]) else []
        done = await cli([examples.get(word, word) for word in words] + confirmed)
        assert done.status == 0, (words, done.out, done.err)
        assert words[:3] != ["run", "--", "touch"] or Path(words[3]).exists()


def is_whole(words):
    _, command, rest = pages.find(words)
    if hasattr(command, "commands") or any(map(PLACEHOLDER.fullmatch, words)):
        return False
    if any(part.required for part in command.params):
        return not all(word.startswith("--") for word in rest)
    return " ".join(words) not in ONLY_NAMED


async def test_whole_commands_in_backticks_run(world, cli):
    whole = dict.fromkeys(tuple(words) for _, words in pages.mentions() if is_run(words) and is_whole(words))
    assert ("doctor",) in whole
    for words in whole:
        done = await cli(words)
        assert done.status == 0, (words, done.out, done.err)
