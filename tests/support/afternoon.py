"""An afternoon away from the desk: two sessions in two repositories, run from the phone alone."""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager

from nodgate import Approver
from nodgate.core import times
from support import repositories
from support.first_run import init_with_enter
from support.processes import run
from support.world import ADMIN, until

QUESTION = "I have cleaned up.\nPostgres or SQLite?"
TASKS = {"shop": "Fix the rounding", "api": "Add paging"}


@asynccontextmanager
async def new_user(telegram, home, settings_folder):
    """Has a coding agent and two repositories, and runs `init` in their folder with Enter at every prompt."""
    code = home / "code"
    for name in TASKS:
        (code / name).mkdir(parents=True)
        repositories.commit(code / name, {"test.sh": "echo ran >> runs\n"})
        repositories.write(code / name, {"data/orders": "1"})
        repositories.git(code / name, "switch", "-c", f"{name}-work")
    (home / settings_folder).mkdir()
    async with init_with_enter(telegram, code, env={"PATH": "/usr/bin:/bin"}):
        yield code / "shop", code / "api"


async def spend(telegram, start_sessions):
    """`start_sessions` starts the shop's and then the api's, each with its task, and gives their tasks.

    The shop's makes a call twice that can be granted, removes `data`, asks QUESTION, and then makes one more
    call. The api's makes one call.
    """
    seen = set()

    async def card(project, words=""):
        def found():
            waiting = (m for m in telegram.messages if "More…" in m.buttons and m.id not in seen)
            return next((m for m in waiting if m.text[2:].startswith(f"{project} · ")), None)

        seen.add((message := await until(found, 90)).id)
        assert words in message.text, message.text
        assert f"Task: {TASKS[project]}" in message.text and f"branch {project}-work" in message.text
        return message

    async def both_at_work():
        await asyncio.sleep(1)  # A chat takes a message a second.
        return (await telegram.command(ADMIN, "/status")).text.count("•") == 2

    sessions = start_sessions()
    await until(both_at_work, 90)
    await telegram.command(ADMIN, "/away")
    left_at = times.now()

    await telegram.tap(await card("api"), "Approve")
    await telegram.tap(await card("shop"), "Approve, and allow")
    telegram.say(ADMIN, "/reject Keep the orders", reply_to=await card("shop", "rm -rf data"))
    question = await card("shop", "Postgres or SQLite?")
    await card("api", "Waits for your reply")
    assert (await telegram.command(ADMIN, "/status")).text.count("waits for #") == 2
    telegram.say(ADMIN, "Postgres", reply_to=question)
    await telegram.tap(await card("shop", "postgres"), "Approve")
    assert "Postgres or SQLite?" not in (await card("shop", "Waits for your reply")).text
    await telegram.command(ADMIN, "/back")
    await asyncio.wait_for(asyncio.gather(*sessions), 60)

    async with Approver.connect() as operator:
        history = [request for request in await operator.history() if request.session_id]
    assert len(seen) == sum(request.code is not None for request in history) == 7
    assert sorted(request.cause for request in history if request.holds_stop) == ["answered", "back", "back"]
    assert sum(request.cause == "grant" for request in history) == 1
    assert not any(request.show_at for request in history if request.created_at > left_at)


class ClaudeCode:
    """Sends Claude Code's documented events through the hooks in its settings, and obeys their answers."""

    def __init__(self, home, project):
        self.hooks = json.loads((home / ".claude/settings.json").read_text())["hooks"]
        self.project, self.session = project, str(uuid.uuid4())
        self.heard = []
        """What its model was told."""

    async def _event(self, name, **fields):
        [group] = self.hooks[name]
        [handler] = group["hooks"]
        fields |= {"hook_event_name": name, "session_id": self.session, "cwd": str(self.project)}
        sent, variables = json.dumps(fields).encode(), {"CLAUDE_PROJECT_DIR": self.project}
        done = await run("sh", "-c", handler["command"], stdin=sent, env=variables, cwd=self.project)
        assert done.status == 0, done.err
        return json.loads(done.out or "{}")

    async def _bash(self, command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "permission_mode": "default"}
        decision = (await self._event("PermissionRequest", **call))["hookSpecificOutput"]["decision"]
        if decision["behavior"] == "allow":
            await run("sh", "-c", command, cwd=self.project)
            await self._event("PostToolUse", tool_response={"stdout": ""}, **call)
        else:
            self.heard.append(decision["message"])

    async def run(self, *turns):
        """Each turn is its commands, and then its last words."""
        await self._event("UserPromptSubmit", prompt=TASKS[self.project.name], source="user")
        for number, (*commands, words) in enumerate(turns):
            for command in commands:
                await self._bash(command)
            stop = {"last_assistant_message": words, "stop_hook_active": number > 0, "background_tasks": []}
            if (answer := await self._event("Stop", **stop)).get("decision") != "block":
                break
            self.heard.append(answer["reason"])
        await self._event("SessionEnd", reason="other")
