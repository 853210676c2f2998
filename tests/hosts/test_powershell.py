"""The commands that are written for Windows, in the real PowerShell."""

import json

import pytest

from nodgate.cli.hooks import command_line, entries
from support.hooks import HOOK, event, reason
from support.processes import run

pytestmark = [pytest.mark.sqlite_only, pytest.mark.programs("pwsh")]


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
async def test_a_path_with_spaces_and_quotes_works(start, tmp_path, monkeypatch, host):
    world = await start("default_policy = 'always_deny'", server={"state_dir": "it's \u2019$(a) 状态;"})
    (program := tmp_path / "Program Files (x86)/nodgate-hook").parent.mkdir()
    program.symlink_to(HOOK)
    monkeypatch.setattr(command_line, "WINDOWS", True)
    monkeypatch.setattr(entries, "executable", lambda: program)
    sent, choices = event(host, "enforce"), entries.Choices(True, 60, 0, False, 0)
    hooks = entries.added({}, host, world.ctx.settings.server.state_dir, choices)
    [handler] = hooks[sent["hook_event_name"]][0]["hooks"]
    # Claude Code starts a handler that has `args` itself.
    command = [handler["command"], *handler.get("args", [])]
    command = command if "args" in handler else ["pwsh", "-NoProfile", "-Command", *command]
    options = {"stdin": json.dumps(sent).encode(), "env": {"POWERSHELL_TELEMETRY_OPTOUT": 1}}

    done = await run(*command, **options)
    assert done.status == 0 and "the policy forbids" in reason(host, "enforce", json.loads(done.out))
    if host != "claude":
        program.unlink()
        done = await run(*command, **options)
        assert done.status == 2 and "was not run" in done.err
