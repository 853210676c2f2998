import sys

import pytest

from nodgate import Approver
from nodgate.protocol.accounts import Credential
from support import processes
from support.processes import NODGATE, ROOT
from support.pty_process import spawn
from support.world import ADMIN, until, write_config


@pytest.mark.parametrize(
    ("answer", "deleted", "printed", "ending"),
    [
        ("button", True, "Deleted, with the approval of admin.", "Approved by admin · ran"),
        ("/approve {} go on", True, "admin. go on", "Approved by admin · ran"),
        ("/reject {} I still need it", False, "admin rejected it. I still need it", "Rejected by admin"),
        (None, False, "nobody answered in time", "Expired"),
    ],
)
async def test_the_short_agent(telegram, tmp_path, answer, deleted, printed, ending):
    config, victim = (
        write_config(tmp_path, "" if answer else "timeout = 3", telegram=telegram),
        tmp_path / "old.log",
    )
    victim.touch()
    async with processes.process(sys.executable, ROOT / "examples/ask.py", victim, config) as agent:
        card = await telegram.message("file.delete")
        assert str(victim) in card.spans("code")
        if answer == "button":
            telegram.press(card, "Approve")
        elif answer:
            telegram.say(ADMIN, answer.format(card.text.split("\n")[1][-7:]))
        finished = await processes.finish(agent)
    assert (finished.status, victim.exists(), finished.err) == (int(not deleted), not deleted, "")
    assert printed in finished.out and ending in card.text


async def test_earned_autonomy():
    finished = await processes.run(sys.executable, ROOT / "examples/earned_autonomy.py")
    assert finished.out.splitlines() == [
        "At first: level 3, and the call asks.",
        "Offered level 4, at which 50 past calls run unasked.",
        "Promoted: level 4, and the call runs unasked.",
        "After three failures: level 3, and the call asks.",
    ]


async def test_a_large_refund_takes_two_people_across_a_restart_of_its_worker(tmp_path):
    config = tmp_path / "refund.toml"
    config.write_text(
        (ROOT / "examples/refund.toml").read_text().replace("[server]", '[server]\nlisten = ":0"')
    )

    def worker(order, amount):
        command = (sys.executable, ROOT / "examples/refund_worker.py", order, amount)
        return processes.process(*command, env={"NODGATE_CONFIG": config})

    async with processes.serving(config), Approver.connect(config=config) as operator:
        tokens = [await operator.call("approver_token", Credential, name=name) for name in ("admin", "lead")]
        admin, lead = (Approver.connect(token=issued.token, config=config) for issued in tokens)
        for order, amount in (("A-1", "900"), ("A-2", '"900"')):
            async with worker(order, amount):
                [request] = await until(operator.pending, 60)
                assert (await admin.approve(request)).status == "pending"
            async with worker(order, amount) as restarted:
                assert (await lead.approve(request)).approver == "admin, lead"
                assert (await processes.finish(restarted)).out == f"Paid 900 for {order}.\n"
        async with worker("A-1", "900") as again:
            finished = await processes.finish(again)
        assert (finished.out, "already consumed" in finished.err) == ("", True)


async def test_the_demo_asks_at_the_terminal():
    async with spawn([NODGATE, "demo"]) as terminal:
        await terminal.expect("They say: build-cache is stale")
        await terminal.expect("(d)etail: ")
        terminal.send("a\n")
        await terminal.expect("Files now: customers.db, notes.txt")
        await terminal.expect("the policy forbids it")
        await terminal.expect("approved         person terminal")
        assert await terminal.wait() == 0
        assert "Approved by" not in terminal.output  # It would stand under the next step.


async def test_the_demo_with_no_terminal_says_so_and_approves_nothing(home):
    finished = await processes.nodgate("demo", "--language", "zh", stdin=b"a\na\n")
    assert (finished.status, finished.err, list(home.iterdir())) == (0, "", [])
    assert (
        "没有可用的终端" in finished.out and finished.out.count("build-cache, customers.db, notes.txt") == 2
    )


async def test_the_demo_asks_on_the_phone_and_leaves_the_real_state_alone(telegram, tmp_path):
    config = write_config(tmp_path, 'default_policy = "auto_approve"', telegram=telegram)
    async with processes.process(NODGATE, "demo", "--config", config) as demo:
        await telegram.tap(await telegram.card(), "Approve")
        finished = await processes.finish(demo)
    assert "Files now: customers.db, notes.txt" in finished.out
    assert not (tmp_path / "state/nodgate.db").exists()


async def test_the_demo_leaves_a_running_bot_alone(telegram, start):
    world = await start(telegram=telegram)
    finished = await processes.nodgate("demo", config=world.config)
    assert "asks here instead" in finished.out and not telegram.messages and not telegram.refusals
