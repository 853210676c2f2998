"""How often `coding` alone asks a person, on hook logs: python -m benchmarks.attention FOLDER

Each call goes to a real service as the hook would send it, and every card is approved. No logged command
is run. The logs' folders are not here, so a session is replayed in a scratch git repository, which is the
only workspace, under a scratch home. What it reads, edits, moves or removes before writing it is there from
the start, committed unless a usual .gitignore covers it. What it writes or edits is uncommitted until its
next `git commit`. Of the programs that it starts with `npx`, only the usual development tools are installed.

This favours the policy: there are no symlinks, git hooks, earlier uncommitted edits, or secret files that the
session does not name; Windows paths become POSIX ones; and a session started in the home folder has all
of it as its workspace. Against the policy, files that only a program or a glob names are missing.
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
INSTALLED = "tsc tsx ts-node eslint prettier biome jest vitest playwright next vite astro tailwindcss prisma"
CONFIG = """[server]
listen = "127.0.0.1:0"
state_dir = "state"
[approvers.admin]
[security.approval]
presets = ["coding"]
workspaces = ["~/project"]
"""
EDITS = ("Edit", "MultiEdit", "NotebookEdit", "replace", "apply_patch")
COMMIT = ("add --all", "commit --allow-empty --message=Work")
PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)", re.MULTILINE)


def commands(event):
    """Those of a shell line, each with the folder that it runs in, its name and its operands."""
    line, folder = event["tool_input"].get("command"), event["cwd"]
    for command in (
        syntax.parse(line) if isinstance(line, str) and event["tool_name"] != "apply_patch" else ()
    ):
        name, *words = [word.text for word in command.words if word.known and not word.glob] or [""]
        operands = [word for word in words if word and not word.startswith("-")]
        folder = os.path.join(folder, operands[0]) if name == "cd" and operands else folder
        yield command, folder, name, operands


def named_paths(event):
    """Each with whether the call makes it, and whether it is a folder."""
    arguments, writes = event["tool_input"], event["tool_name"] in ("Write", "write_file")
    for key in PATH_ARGUMENTS:
        if isinstance(name := arguments.get(key), str):
            yield Path(event["cwd"], name), writes, key in ("path", "dir_path") and not Path(name).suffix
    if event["tool_name"] == "apply_patch":
        for verb, name in PATCHED.findall(str(arguments.get("command"))):
            yield Path(event["cwd"], name), verb == "Add", False
    for command, folder, name, operands in commands(event):
        yield Path(folder), False, True
        sources = {"mv": operands[:-1], "cp": operands[:-1], "rm": operands, "sed": operands[1:]}
        made = {"mv": operands[-1:], "cp": operands[-1:], "touch": operands, "tee": operands}
        # A name with no suffix is taken for a folder.
        yield from ((Path(folder, p), False, not Path(p).suffix) for p in sources.get(name, ()))
        yield from ((Path(folder, p), True, False) for p in made.get(name, ()) if Path(p).suffix)
        yield from ((Path(folder, word.text), True, False) for word, _ in command.outputs if word.known)
        yield from ((Path(folder, p), True, True) for p in operands if name == "mkdir")


def is_scratch(path, home):
    """A log may name any path, so only those in the scratch home are touched, and none of git's own."""
    return path.is_relative_to(home) and ".git" not in map(str.lower, path.relative_to(home).parts)


def write(path, home, is_folder):
    if is_scratch(path := Path(os.path.normpath(path)), home):
        with suppress(OSError, ValueError):
            (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write("\n")


def git(project, *commands):
    for command in commands:
        words = ["git", "-c", "user.name=Replay", "-c", "user.email=replay@example.com", *command.split()]
        subprocess.run(words, cwd=project, check=True, capture_output=True)


def prepare(events, project, home):
    shutil.rmtree(home, ignore_errors=True)
    project.mkdir(parents=True)
    (project / ".gitignore").write_text("\n".join(IGNORED.split()) + "\n")
    first_uses = {project / "node_modules/.bin" / name: (False, False) for name in INSTALLED.split()}
    for event in events:
        for path, *use in ((event["cwd"], False, True), *named_paths(event)):
            first_uses.setdefault(Path(os.path.normpath(path)), use)
    # Children first, so that a folder is never made as a file.
    for path, (is_made, is_folder) in sorted(first_uses.items(), reverse=True):
        if not is_made:
            write(path, home, is_folder)
    git(project, "init --initial-branch=main", *COMMIT)


def leave_traces(event, project, home):
    """What later calls would find: uncommitted or missing files, commits and a new branch."""
    for path, is_made, is_folder in named_paths(event):
        if is_made or event["tool_name"] in EDITS:
            write(path, home, is_folder)
    for command, folder, name, operands in commands(event):
        for operand in {"rm": operands, "mv": operands[:-1]}.get(name, ()):
            if is_scratch(path := Path(os.path.normpath(Path(folder, operand))), home):
                with suppress(OSError, ValueError):
                    path.unlink()
        if (name, *operands[:1]) == ("git", "commit"):
            git(project, *COMMIT)
        elif [word.text for word in command.words[:3]] in (
            ["git", "checkout", "-b"],
            ["git", "switch", "-c"],
        ):
            git(project, f"switch --create topic-{os.urandom(4).hex()}")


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
        card |= {
            "effect": request.effect,
            "permits": [p.effect for p in again.grant_permits] if grant else [],
        }
        self.cards.append(card | {"despite_grants": bool(again), "grant": grant, "taps": taps})

    async def session(self, events):
        events = relocated(events, self.project, self.home)
        prepare(events, self.project, self.home)
        for event in events:
            kind = "questions" if event["tool_name"] in QUESTIONS else "calls"
            self.counts[kind] += 1
            if kind == "calls":
                await self.call(event)
            leave_traces(event, self.project, self.home)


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


def cause(card):
    """Why a card still comes to a person who takes every grant."""
    if card["risk"] in ("high", "critical"):
        return "red"
    if card["grant"] == "effect" and set(card["permits"]) - {"unknown"}:
        return "the first of a kind"
    return "an unknown effect" if card["effect"] == "unknown" else "another that no grant covers"


def report(counts, cards):
    print(f"Calls: {counts['calls']}")
    print(f"Questions and plans, counted apart: {counts['questions']}")
    print(f"Calls that the service refused to judge: {counts['refused']}")
    causes = Counter(cause(card) for card in cards if card["despite_grants"])
    figures = {
        "Cards with no grants": len(cards),
        "Cards with the offered grant": sum(card["despite_grants"] for card in cards),
        **{f"  of which {name}": count for name, count in causes.most_common()},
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
    if options.cards:
        options.cards.write_text("".join(json.dumps(card) + "\n" for card in cards))
    print(f"Sessions: {len(sessions)}")
    report(counts, cards)


if __name__ == "__main__":
    main()
