"""What has waited in the outbox is checked again before it is sent."""

from support.world import ADMIN, LEAD, write_config


async def test_no_reminder_follows_the_decision(chat, start_chat):
    world = await start_chat()
    decided, waiting = [await world.gate.submit(tool) for tool in ("decided", "waiting")]
    await chat.card(waiting.code)
    await world.all_sent()

    async with chat.busy(world):
        await world.advance(250)
        await world.operator.reject(decided)
    await world.all_sent()

    reminders = (await chat.message("⏰")).text
    assert (waiting.code in reminders, decided.code in reminders) == (True, False)


async def test_nothing_reaches_someone_who_was_removed_meanwhile(chat, start_chat):
    world = await start_chat(approvers={"admin": ADMIN, "lead": LEAD})
    chat.fail("send", "drop", times=1000)
    request = await world.gate.submit("payroll")
    await world.gate.notify("The figures are ready")
    await world.stop()
    chat.mend()
    write_config(world.config.parent, chats=[chat], approvers={"admin": ADMIN})

    await world.start()
    await chat.card(request.code, ADMIN)
    await chat.message("The figures are ready", ADMIN)
    await world.all_sent()

    assert chat.inbox(LEAD) == []
