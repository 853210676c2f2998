"""What the clients of version 0.1.0 send is still answered as they expect.

`released_clients.jsonl` is a recording of that version's `Gate`, `SyncGate`, `guard`, `Approver` and hook,
talking to its own service under `POLICY`.
"""

import json
from pathlib import Path

import aiohttp

RECORDING = Path(__file__).with_name("released_clients.jsonl")
POLICY = 'timeout = 3600\ntools.read.policy = "auto_approve"\ntools.wipe.policy = "always_deny"'
# These differ from run to run, or promise nothing. Only their type is compared.
VARYING = {"at", "since", "digest", "fingerprint", "policy_version", "audit_head", "audit_seq", "version"}
VARYING |= {"message", "size"}
NAMES = {"id", "code", "agent_id", "grant_id", "request_id", "request_code", "replaces", "replaced_by"}


def differences(recorded, found, names, path=""):
    """A reply may have more fields. `names` learns today's ID or code for each recorded one."""
    field = path.rpartition(".")[2]
    if type(recorded) is not type(found) or (isinstance(found, list) and len(found) != len(recorded)):
        yield path, recorded, found
    elif isinstance(recorded, dict):
        for name, value in recorded.items():
            yield from differences(value, found.get(name), names, f"{path}.{name}")
    elif isinstance(recorded, list):
        for pair in zip(recorded, found, strict=True):
            yield from differences(*pair, names, path)
    elif field in NAMES and isinstance(found, str) and not path.endswith("error.code"):
        if names.setdefault(recorded, found) != found:
            yield path, names[recorded], found
    elif recorded != found and field not in VARYING and not field.endswith("_at"):
        yield path, recorded, found


async def test_each_recorded_request_gets_the_recorded_reply(start):
    world, names, changed = await start(POLICY), {}, []
    async with aiohttp.ClientSession(world.url) as session:
        for exchange in map(json.loads, RECORDING.read_text("ascii").splitlines()):
            path, body = exchange["path"], exchange["body"]
            for recorded, todays in names.items():
                body = body.replace(f'"{recorded}"', f'"{todays}"')
            headers = {"Authorization": f"Bearer {world.token(exchange['role'])}"}
            async with session.post(path, data=body.encode(), headers=headers) as response:
                text = await response.text()
            assert response.status == exchange["status"], (path, body, text)
            changed += differences(exchange["reply"], json.loads(text or "null"), names, path)
            if path.startswith("/hooks"):
                assert response.headers["nodgate-answer"] == str(len(text.encode()))
    assert changed == []
