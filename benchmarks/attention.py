"""How often `coding` alone asks a person, on hook logs: python -m benchmarks.attention FOLDER

Each call goes to a real service as the hook would send it, and every card is approved. No logged command
is run. The logs' folders are not here, so a session is replayed in a scratch git repository, which is the
only workspace, under a scratch home. What it reads, edits, moves or removes before writing it is there from
the start, committed unless a usual .gitignore covers it. What it writes appears as an empty, untracked file.

This favours the policy: there are no symlinks, git hooks, uncommitted edits, or secret files that the
session does not name; Windows paths become POSIX ones; and a session started in the home folder has all
of it as its workspace. Against the policy, files that only a shell command reads or makes are missing,
and what the session commits stays untracked.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import aiohttp

from benchmarks.hook_logs import PATH_ARGUMENTS, read_sessions, relocated
from nodgate import app, disk
from nodgate.cards import catalogue, offers
from nodgate.config import load
from nodgate.core.actor import OPERATOR
from nodgate.policy.shell import syntax
from nodgate.service import operations

WORDS = catalogue.shipped("en", "locales")
QUESTIONS = ("AskUserQuestion", "ExitPlanMode", "exit_plan_mode", "ask_user", "request_user_input")
IGNORED = "node_modules/ .venv/ venv/ __pycache__/ .pytest_cache/ dist/ build/ target/ .next/ coverage/"
IGNORED += " *.pyc *.log .env .env.local .DS_Store"
CONFIG = """[server]
listen = "127.0.0.1:0"
state_dir = "state"
[approvers.admin]
[security.approval]
presets = ["coding"]
workspaces = ["~/project"]
"""
PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)", re.MULTILINE)


def shell_sources(line):
    """The files that a line moves, copies, removes or edits. A name with no suffix may be a folder."""
    folder = ""
    for command in syntax.parse(line):
        name, *words = [word.text for word in command.words if word.known and not word.glob] or [""]
        operands = [word for word in words if word and not word.startswith("-")]
        folder = os.path.join(folder, operands[0]) if name == "cd" and operands else folder
        sources = {"mv": operands[:-1], "cp": operands[:-1], "rm": operands, "sed": operands[1:]}.get(
            name, ()
        )
        yield from (os.path.join(folder, path) for path in sources if Path(path).suffix)


def named_paths(event):
    """Each with whether the call writes it whole."""
    arguments, writes = event["tool_input"], event["tool_name"] in ("Write", "write_file")
    named = [(arguments[key], writes) for key in PATH_ARGUMENTS if isinstance(arguments.get(key), str)]
    if event["tool_name"] == "apply_patch":
        named += [(name, verb == "Add") for verb, name in PATCHED.findall(str(arguments.get("command")))]
    if event["tool_name"] != "apply_patch" and isinstance(arguments.get("command"), str):
        named += [(name, False) for name in shell_sources(arguments["command"])]
    return [(Path(os.path.normpath(Path(event["cwd"], name))), writes) for name, writes in named]


def create(path, home, is_folder=False):
    """A log may name any path, so only those in the scratch home are made, and none of git's own."""
    if path.is_relative_to(home) and ".git" not in map(str.lower, path.relative_to(home).parts):
        with suppress(OSError, ValueError):
            (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            path.touch()


def prepare(events, project, home):
    shutil.rmtree(home, ignore_errors=True)
    project.mkdir(parents=True)
    (project / ".gitignore").write_text("\n".join(IGNORED.split()) + "\n")
    first_uses = {}
    for event in events:
        create(Path(os.path.normpath(event["cwd"])), home, is_folder=True)
        searches = not {"path", "dir_path"}.isdisjoint(event["tool_input"])
        for path, writes in named_paths(event):
            first_uses.setdefault(path, (writes, searches and not path.suffix))
    # Children first, so that a folder is never made as a file.
    for path, (writes, is_folder) in sorted(first_uses.items(), reverse=True):
        if not writes:
            create(path, home, is_folder)
    git = ["git", "-c", "user.name=Replay", "-c", "user.email=replay@example.com"]
    for command in ("init --initial-branch=main", "add --all", "commit --message=Start"):
        subprocess.run([*git, *command.split()], cwd=project, check=True, capture_output=True)


class Replay:
    """Two agents make the same calls. Only the cards of "granted" are answered with a grant."""

    def __init__(self, service, http, home):
        self.service, self.http, self.home, self.project = service, http, home, home / "project"
        self.tokens, self.counts, self.cards = {}, Counter(), []

    async def operate(self, operation, **fields):
        return await operations.call(self.service.ctx, OPERATOR, operation, fields)

    async def send(self, agent, event):
        """Gives the request, if it waits for a person."""
        if agent not in self.tokens:
            self.tokens[agent] = (await self.operate("add_agent", name=agent)).token
        is_codex = "turn_id" in event or ".codex" in str(event.get("transcript_path"))
        host = "gemini" if event["hook_event_name"] == "BeforeTool" else "codex" if is_codex else "claude"
        options = {"key": os.urandom(16).hex(), "wait": 570, "left": 570, "hold": "false"}
        async with self.http.post(
            f"{self.service.url}/hooks/{host}",
            params=options | {"view": disk.filesystem_id(), "project": str(self.project)},
            headers={"Authorization": f"Bearer {self.tokens[agent]}"},
            json=event,
        ) as response:
            self.counts["refused"] += not response.ok
            if response.status != 202:
                return None
        return next(request for request in await self.operate("pending") if request.kind == "call")

    async def answer(self, request, may_grant):
        """Gives the scope granted, if any, and the taps. A critical card has a second step."""
        if may_grant and (offer := offers.one_tap(WORDS, request)[0]):
            await self.operate("grant", id=request.id, scope=offer.scope)
            return offer.scope, 1
        await self.operate("approve", id=request.id)
        return None, 2 if request.risk_level == "critical" else 1

    async def call(self, event):
        if not (request := await self.send("plain", event)):
            return
        await self.answer(request, may_grant=False)
        again = await self.send("granted", event)
        grant, taps = await self.answer(again, may_grant=True) if again else (None, 0)
        card = {"session": request.session_id, "tool": request.tool, "arguments": event["tool_input"]}
        card |= {"cwd": request.cwd, "risk": request.risk_level, "entry": request.entry, "why": request.why}
        self.cards.append(card | {"despite_grants": bool(again), "grant": grant, "taps": taps})

    async def session(self, events):
        events = relocated(events, self.project, self.home)
        prepare(events, self.project, self.home)
        for event in events:
            kind = "questions" if event["tool_name"] in QUESTIONS else "calls"
            self.counts[kind] += 1
            if kind == "calls":
                await self.call(event)
            for path, writes in named_paths(event):
                if writes:
                    create(path, self.home)


async def measure(sessions, scratch):
    home = scratch / "home"
    # Neither the policy nor git may take the user's own home, settings or repository for the session's.
    for name in [name for name in os.environ if name.startswith(("GIT_", "NODGATE_", "XDG_"))]:
        del os.environ[name]
    os.environ.update(HOME=str(home), USERPROFILE=str(home), GIT_CONFIG_NOSYSTEM="1")
    (config := scratch / "config.toml").write_text(CONFIG)
    async with app.running(load.load(config), terminal=False) as service, aiohttp.ClientSession() as http:
        replay = Replay(service, http, home)
        for events in sessions:
            await replay.session(events)
    return replay.counts, replay.cards


def report(counts, cards):
    print(f"Calls: {counts['calls']}")
    print(f"Questions and plans, counted apart: {counts['questions']}")
    print(f"Calls that the service refused to judge: {counts['refused']}")
    figures = {
        "Cards with no grants": len(cards),
        "Cards with the offered grant": sum(card["despite_grants"] for card in cards),
        "  of which the first of a kind": sum(card["grant"] == "effect" for card in cards),
        "Taps with the offered grant": sum(card["taps"] for card in cards),
    }
    red = Counter(
        f"{card['risk']}, {card['entry']}" for card in cards if card["risk"] in ("high", "critical")
    )
    for name, count in (figures | {"Red cards": red.total()}).items():
        print(f"{name}: {count} ({100 * count / max(counts['calls'], 1):.1f} per 100 calls)")
    for kind, count in red.most_common():
        print(f"{count:6} {kind}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", type=Path, help="a folder of .json, .jsonl or .log files")
    parser.add_argument("--cards", type=Path, help="write every card to this file, as JSON lines")
    options = parser.parse_args()
    if not (sessions := read_sessions(options.logs)):
        parser.error(f"{options.logs} holds no logged tool calls.")
    with tempfile.TemporaryDirectory() as scratch:
        counts, cards = asyncio.run(measure(sessions, Path(scratch).resolve()))
    print(f"Sessions: {len(sessions)}")
    report(counts, cards)
    if options.cards:
        options.cards.write_text("".join(json.dumps(card) + "\n" for card in cards))


if __name__ == "__main__":
    main()
