import asyncio
import importlib.util
import os
import socket

import pytest

from support import processes
from support.processes import NODGATE, ROOT
from support.world import TEAM


@pytest.mark.sqlite_only
@pytest.mark.programs("sh")
async def test_a_ci_job_in_two_steps(start, tmp_path):
    policy = (ROOT / "examples/ci_deploy.toml").read_text().partition("[approvers.lead]")[2]
    world = await start(policy.replace("security.approval.", ""), approvers=TEAM)
    (script := tmp_path / "deploy.sh").write_text('#!/bin/sh\necho "Deployed $1"')
    script.chmod(0o755)
    env = {"PATH": f"{os.path.dirname(NODGATE)}:{os.environ['PATH']}", "NODGATE_CONFIG": world.config}

    async def step(name):
        done = await processes.run("sh", ROOT / "examples/ci_deploy.sh", name, "abc", env=env, cwd=tmp_path)
        return done.status, done.out

    assert [await step("ask"), await step("deploy")] == [(0, ""), (75, "")]
    [request] = await world.pending()
    for name in ("admin", "lead"):
        await (await world.approver(name)).approve(request)
    await world.advance(7 * 3600)
    assert [await step("deploy"), await step("ask")] == [(0, "Deployed abc\n"), (125, "")]


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("answer", "told"), [("approve", "Refunded 900 for A-1001."), ("reject", "Too much")]
)
async def test_a_webhook_wakes_a_paused_langgraph_run(start, capsys, answer, told):
    pytest.importorskip("langchain")
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            return self

    call = {"name": "refund", "args": {"order": "A-1001", "amount": 900}, "id": "1"}
    model = Model(responses=[AIMessage("", tool_calls=[call]), AIMessage("Done.")])
    spec = importlib.util.spec_from_file_location("example", ROOT / "examples/langgraph_webhook.py")
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world = await start(server={"webhook_origins": f"http://127.0.0.1:{port}"})

    run = asyncio.ensure_future(example.main(model, world.url, world.token("operator"), port))
    while "Paused" not in capsys.readouterr().out:
        assert not (await asyncio.wait([run], timeout=0.02))[0], run.result()
    await getattr(world.operator, answer)((await world.pending())[0], "Too much")
    await run
    assert capsys.readouterr().out.endswith(f"{told}\nDone.\n")
