"""A service with one of everything, for tests that walk through every page."""

from nodgate.protocol.panel import SignInLink

CHANNELS = 'notification.channels = ["web", "cli"]\n'
POLICY = """
[tools.read]
policy = "auto_approve"
[tools."shell.execute"]
policy = "require_approval"
risk_level = "high"
timeout = 600
[tools.refund]
policy = "require_approval"
[tools.remember]
policy = "require_approval"
risk_level = "low"
[tools."disk.format"]
policy = "always_deny"
[patterns."*.delete"]
policy = "require_approval"
risk_level = "critical"
[chains.deploy]
required_approvals = 2
approvers = ["admin", "lead", "third"]
[chains.merge]
required_approvals = 2
approvers = ["admin", "lead", "third"]
any_can_reject = false
[tools.wire]
second_factor = true
"""


async def code_for(approver):
    return (await approver.call("sign_in_link", SignInLink)).code


async def furnish(world, words="Release 2.1"):
    """Puts `words` wherever an agent can write, and gives the path of each page."""
    gate, admin = await world.agent("builder"), await world.approver("admin")
    said = {"session_id": words, "reason": words}

    async def run(tool, arguments, outcome):
        request = await gate.submit(tool, arguments, **said)
        if request.code:
            await admin.approve(request, words)
        await (await gate.wait(request)).report(outcome, words if outcome == "failed" else None)
        return request

    await run("read", {"path": words}, "succeeded")
    await run("shell.execute", {"command": "make test"}, "succeeded")
    failed = await run("shell.execute", {"command": f"make release NAME='{words}'"}, "failed")
    await admin.reject(await gate.submit("db.delete", {"table": words}, **said), words)
    await gate.submit("disk.format", {"device": "sdb"}, **said)
    await gate.submit(words, {words: words}, **said)
    await admin.approve(await gate.submit("refund", {"order": "A-7"}, **said))
    await world.advance(301)
    await admin.grant(await gate.submit("remember", {"fact": words}, **said), "tool")

    editor = admin.identity("builder")
    await editor.init("friendly", name=words)
    await editor.name(words[:60])
    soul = (await editor.read()).soul
    await editor.edit("soul", soul.replace("Warm", "Kind"), words)
    await gate.identity.propose("soul", soul.replace("Warm", "Kind") + f"- {words}\n", words)

    command = {"command": f"rm -rf build/cache && echo '{words}' | tee log"}
    await gate.submit("shell.execute", command, cwd="~/shop", context={words: words}, **said)
    change = {
        "file_path": "shop/prices.py",
        "old_string": "tax = 0.19",
        "new_string": f"tax = 0.21  # {words}",
    }
    await gate.submit("Edit", change, **said)
    await admin.approve(await gate.submit("deploy", {"version": words, "replicas": 3}, **said))
    await gate.submit("db.delete", {"table": "carts"}, **said)
    await gate.submit("remember", {"fact": words})
    await world.transports["builder"].call(
        "question", type(failed), {"text": f"Ship {words}?", "choices": ["Yes", words]}
    )
    return {
        "waiting": "/",
        "history": "/history",
        "request": f"/request?id={failed.id}",
        "session": f"/session?of={failed.id}",
        "trust": "/trust",
        "identity": "/identity?agent=builder",
        "snapshot": "/snapshot?agent=builder&number=1",
        "compare": "/compare?agent=builder&old=0&new=2",
    }
