"""The public ways to start a gate."""

import concurrent.futures
import os
import sys
import time

import pytest

from nodgate import ConfigError, Gate, NodgateError, SyncGate
from nodgate.config.load import load
from support import processes
from support.world import write_config

POLICY = '[tools.read]\npolicy = "auto_approve"'


async def test_an_embedded_gate_decides_through_its_approver_and_listens(tmp_path):
    config = write_config(tmp_path, POLICY)
    gate = Gate.embedded(config, agent="builder")
    with pytest.raises(NodgateError, match="async with"):
        await gate.request("read")
    async with gate, Gate.connect(config=config) as guest:
        own, theirs = await gate.submit("deploy"), await guest.submit("deploy")
        admin = gate.approver("admin")
        assert [(r.id, r.agent) for r in await admin.pending()] == [
            (own.id, "builder"),
            (theirs.id, "default"),
        ]
        await admin.approve(theirs.code)
        assert (await guest.wait(theirs)).approver == "admin"
        with pytest.raises(NodgateError, match=r"\[approvers.nobody\]"):
            gate.approver("nobody")
        with pytest.raises(NodgateError, match="never decides"):
            guest.approver()
        with pytest.raises(NodgateError, match=r"Gate\.connect"):
            await Gate.embedded(config).__aenter__()
    for path in (tmp_path / "state", *(tmp_path / "state").iterdir()):
        assert os.name == "nt" or not path.stat().st_mode & 0o077, path


async def test_a_config_in_the_current_folder_is_never_read(tmp_path, monkeypatch):
    write_config(tmp_path, 'default_policy = "auto_approve"')
    monkeypatch.chdir(tmp_path)
    assert load().approval.default_policy == "require_approval"
    monkeypatch.setenv("NODGATE_CONFIG", "config.toml")
    assert load().approval.default_policy == "auto_approve"
    with pytest.raises(ConfigError, match="no such file"):
        Gate.embedded("missing.toml")


def test_a_sync_gate_serves_several_threads(tmp_path):
    with (
        SyncGate.embedded(write_config(tmp_path, POLICY)) as gate,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        gate.request("read").report("succeeded")
        asking = [pool.submit(gate.request, "deploy", {"n": n}) for n in range(3)]
        admin = gate.approver("admin")
        while len(waiting := admin.pending()) < 3:
            time.sleep(0.01)
        by_number = {request.arguments["n"]: request for request in waiting}
        admin.approve(by_number[0])
        admin.reject(by_number[1], "no")
        assert [asking[0].result().status, asking[1].result().note] == ["approved", "no"]
        gate.close()
        with pytest.raises(NodgateError, match="shutting down"):
            asking[2].result()
    with SyncGate.embedded(tmp_path / "config.toml") as gate:
        assert [request.id for request in gate.approver().pending()] == [by_number[2].id]


async def test_a_sync_gate_that_is_never_closed_ends_cleanly(tmp_path):
    script = "import sys, nodgate; print(nodgate.SyncGate.embedded(sys.argv[1]).request('read').status)"
    finished = await processes.run(sys.executable, "-X", "dev", "-c", script, write_config(tmp_path, POLICY))
    assert (finished.status, finished.out) == (0, "approved\n")
    assert "Warning" not in finished.err and "Traceback" not in finished.err


async def test_a_sync_gate_works_in_a_forked_worker(start):
    world = await start(POLICY)
    # With no patience, a connection that the child's exit has made deaf is an error and not a delay.
    script = """import os, sys, nodgate
gate = nodgate.SyncGate.connect(config=sys.argv[1], patience=0)
gate.request("read")
if os.fork():
    os.wait()
print(gate.request("read").status)"""
    finished = await processes.run(sys.executable, "-c", script, world.config)
    assert (finished.status, finished.out) == (0, "approved\n" * 2)


async def test_a_remote_client_loads_no_server_code():
    script = (
        "import sys, nodgate; nodgate.Gate.connect(); nodgate.Approver.connect(); "
        "heavy = ('nodgate.service', 'nodgate.store', 'nodgate.app', 'pydantic', 'telegram'); "
        "print([module for module in sys.modules if module.startswith(heavy)])"
    )
    assert (await processes.run(sys.executable, "-c", script)).out == "[]\n"
