"""The real Codex and Gemini CLI, on a scripted model, with an emptied environment and no network."""

import asyncio
import json
import os
import shutil
import signal
import socket
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import tomlkit

from support.processes import ROOT, finish, process
from support.pty_process import spawn

PROGRAMS = ROOT / "tests/hosts/node_modules/.bin"


def cut_off():
    """Whether this process is in a network namespace with nothing but loopback."""
    return [name for _, name in socket.if_nameindex()] == ["lo"]


class RealHost:
    """With `prompts` it has a user at the desk, who allows what it asks."""

    def __init__(self, home, project, *, sandbox, prompts):
        self.home, self.project, self.sandbox, self.prompts = home, project, sandbox, prompts
        self.settings = {}
        self.prompted = 0
        self.task = "Go"

    def _command(self, *arguments, **variables):
        assert cut_off()
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        variables |= {"HOME": self.home, "PATH": path, "LANG": "C.UTF-8"}
        return ["env", "-i", *(f"{k}={v}" for k, v in variables.items()), PROGRAMS / self.name, *arguments]

    @asynccontextmanager
    async def _started(self, command, **streams):
        async with process(
            *command, cwd=self.project, start_new_session=True, limit=2**26, **streams
        ) as child:
            try:
                yield child
            finally:
                _kill_group(child)

    async def _run_unattended(self, command):
        async with self._started(command) as child:
            done = await finish(child)
        assert done.status == 0, done.err


def _kill_group(child):
    """Each starts the real program as a child of its own."""
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


class Codex(RealHost):
    name = "codex"
    user_allows = True
    ephemeral = False
    """Whether it writes no transcript."""

    @staticmethod
    def shell(command, **more):
        return "exec_command", {"cmd": command, "login": False, **more}

    async def run(self, model):
        config = {
            "model": "gpt-5.5",
            "model_provider": "local",
            "model_providers": {
                "local": {"name": "local", "base_url": f"{model.url}/v1", "wire_api": "responses"}
            },
            "sandbox_mode": "workspace-write" if self.sandbox else "danger-full-access",
            # The scratch folders are all in the temporary one.
            "sandbox_workspace_write": {"exclude_slash_tmp": True, "exclude_tmpdir_env_var": True},
        }
        (self.home / ".codex/config.toml").write_text(tomlkit.dumps(config | self.settings))
        # Two sessions share that file, and each has a model of its own.
        own = ("-c", f'model_providers.local.base_url="{model.url}/v1"')
        if not self.prompts:
            options = ("--skip-git-repo-check", "--dangerously-bypass-hook-trust")
            options += ("--ephemeral",) * self.ephemeral
            return await self._run_unattended(self._command(*own, "exec", *options, self.task))
        # What its terminal and the editors talk to.
        async with self._started(self._command(*own, "app-server"), stderr=None) as self._server:
            await self._call("initialize", clientInfo={"name": "test", "version": "1"})
            started = await self._call(
                "thread/start",
                cwd=str(self.project),
                approvalPolicy="on-request" if self.sandbox else "untrusted",
                config={"bypass_hook_trust": True},
                ephemeral=self.ephemeral,
            )
            text = {"type": "text", "text": self.task}
            await self._call("turn/start", threadId=started["thread"]["id"], input=[text])
            return await self._until(lambda message: message.get("method") == "turn/completed")

    def _send(self, **message):
        self._server.stdin.write(json.dumps(message).encode() + b"\n")

    async def _until(self, wanted):
        while not wanted(message := json.loads(await self._server.stdout.readline())):
            if message.get("method", "").endswith("/requestApproval"):
                self.prompted += 1
                self._send(id=message["id"], result={"decision": "accept" if self.user_allows else "decline"})
        return message

    async def _call(self, method, **params):
        self._send(id=method, method=method, params=params)
        reply = await self._until(lambda message: message.get("id") == method)
        assert "result" in reply, reply
        return reply["result"]


def _title(terminal):
    return terminal.raw.rpartition(b"\x1b]0;")[2].partition(b"\x07")[0]


class Gemini(RealHost):
    name = "gemini"
    leaves_asking_to_us = False
    """Whether its user starts it in a terminal with --yolo, and goes away."""

    @staticmethod
    def shell(command, **more):
        return "run_shell_command", {"command": command, **more}

    async def run(self, model):
        file = self.home / ".gemini/settings.json"
        security = {"auth": {"selectedType": "gemini-api-key"}, "toolSandboxing": self.sandbox}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"security": security} | self.settings))
        variables = {
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        command = self._command("-m", "gemini-2.5-flash", TERM="xterm-256color", **variables)
        if self.leaves_asking_to_us:
            command.append("--yolo")
        elif not self.prompts:
            return await self._run_unattended([*command, "--yolo", "-p", self.task])
        async with spawn([*command, "--screen-reader", "-i", self.task], cwd=self.project) as terminal:
            try:
                return await (self._attend if self.prompts else self._until_idle)(terminal, model)
            finally:
                _kill_group(terminal.child)
                print(ascii(terminal.output[-2000:]))

    async def _until_idle(self, terminal, model):
        while not (model.is_done and b"Ready" in _title(terminal)):
            assert terminal.child.returncode is None
            await asyncio.sleep(0.2)

    async def _attend(self, terminal, model):
        """It shows a prompt before it listens for keys, so Enter is pressed for as long as one shows."""
        prompted_for = set()
        while len(model.results) < len(model.calls):
            assert terminal.child.returncode is None
            if b"Action Required" in _title(terminal):
                prompted_for.add(len(model.results))
                self.prompted = len(prompted_for)
                terminal.send("\r")
            await asyncio.sleep(0.2)
