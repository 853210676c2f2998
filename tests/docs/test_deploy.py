"""The guide to a two-person deploy, followed from nothing."""

import csv
import re
from pathlib import Path

from docs import pages
from nodgate.config import locate
from support.authenticator import App
from support.first_run import fake_program
from support.processes import nodgate
from support.world import World, until

PEOPLE = {"ann": 111, "bob": 222, "cy": 333}


async def test_the_guide_ends_in_one_deploy(telegram, run_cli, at_terminal, home, monkeypatch):
    script = "\n".join(block.text for block in pages.blocks("sh") if block.page == pages.DEPLOY)
    [rule] = (block.text for block in pages.blocks("toml") if block.page == pages.DEPLOY)
    init, check, explain, *enrolments, add_agent, deploy, export = pages.command_lines(script)
    monkeypatch.chdir(home)
    monkeypatch.setenv("NODGATE_TELEGRAM_TOKEN", telegram.token)
    fake_program(home, "deploy.sh", 'echo "$1" >> deployed')

    assert (await run_cli(*init, "--api-url", telegram.url, "--listen", "127.0.0.1:0")).status == 0
    config = locate.default_config()
    config.write_text(f"{config.read_text('utf-8')}\n{rule}", "utf-8")
    assert (await run_cli(*check)).status == 0
    assert "authenticator" in (await run_cli(*explain)).out

    world = telegram.world = await World(config).start()
    try:
        apps = {}
        for words, person in zip(enrolments, PEOPLE.values(), strict=True):
            async with at_terminal(*words, thread=True) as terminal:
                code = re.search(r"#(\w+)", await terminal.expect("\n"))[1]
                await telegram.tap(await telegram.card(code, person), "Approve")
                apps[person] = App(world, re.search("[A-Z2-7]{32}", await terminal.expect("six digits"))[0])
                terminal.send(f"{apps[person].wrong()}\n{apps[person].code()}\n")
                await terminal.expect("is enrolled")
                await until(lambda: terminal.child.returncode == 0)

        ci = {"NODGATE_TOKEN": (await run_cli(*add_agent)).out.strip(), "NODGATE_URL": world.url}
        assert (await nodgate(*deploy, env=ci)).status == 75
        [request] = await world.operator.history(agent="ci")
        assert "on your behalf" in (await telegram.command(111, f"/approve {request.code}")).text
        for person in (222, 333):
            assert (await world.operator.get(request)).status == "pending"
            card = await telegram.card(request.code, person)
            await telegram.command(person, apps[person].fresh(), reply_to=card)
        await world.advance(7 * 3600)
        assert [(await nodgate(*deploy, env=ci)).status for _ in range(2)] == [0, 125]
        assert Path("deployed").read_text() == "4f2a9c1\n"

        assert (await run_cli(*export)).status == 0
        *_, row = csv.DictReader(Path("deploys.csv").read_text("utf-8-sig").splitlines())
        assert (row["agent"], row["decided_by"], row["outcome"]) == ("ci", "bob, cy", "succeeded")
    finally:
        await world.close()
