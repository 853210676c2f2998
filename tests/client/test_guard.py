import asyncio
import functools
import inspect
import json
import threading
from decimal import Decimal
from pathlib import Path
from typing import Annotated, get_type_hints

import pytest
from pydantic import BaseModel, Field

from nodgate import Denied, Gate, NodgateError, SyncGate
from support.world import until, write_config

AUTO = 'default_policy = "auto_approve"'


class Rig:
    """Guards a plain function in one of the ways that there are, and calls it as a task."""

    def __init__(self, gate, operator, is_async):
        self.gate, self.operator, self.is_async = gate, operator, is_async

    def guard(self, function, *tool, **settings):
        @functools.wraps(function)
        async def as_async(*args, **kwargs):
            return function(*args, **kwargs)

        guarded = self.gate.guard(*tool, **settings)(as_async if self.is_async else function)
        run = guarded if self.is_async else functools.partial(asyncio.to_thread, guarded)
        return lambda *args, **kwargs: asyncio.ensure_future(run(*args, **kwargs))

    async def ask(self, method, *args):
        result = getattr(self.operator, method)(*args)
        return await result if inspect.isawaitable(result) else result

    async def pending(self):
        return (await until(lambda: self.ask("pending")))[0]

    async def decide(self, method, *args):
        return await self.ask(method, await self.pending(), *args)

    async def last(self):
        return (await self.ask("history"))[0]


@pytest.fixture(
    params=["Gate embedded", "Gate remote", "SyncGate embedded", "SyncGate remote", "SyncGate async"]
)
async def rig(request, start, tmp_path):
    kind, how = request.param.split()
    policy = 'tools.free.policy = "auto_approve"'
    if kind == "Gate":
        world = await start(policy, remote=how == "remote")
        yield Rig(world.gate, world.operator, True)
    elif how == "embedded":
        with SyncGate.embedded(write_config(tmp_path, policy), terminal=False) as gate:
            yield Rig(gate, gate.approver(), False)
    else:
        world = await start(policy)
        with SyncGate.connect(config=world.config) as gate:
            yield Rig(gate, world.operator, how == "async")


async def test_a_call_runs_only_after_a_yes(rig):
    ran = []

    def refund(order, amount=5):
        ran.append(order)
        return amount

    guarded = rig.guard(refund)
    call = guarded("A")
    request = await rig.pending()
    assert (request.tool, request.arguments, ran) == ("refund", {"order": "A", "amount": 5}, [])
    await rig.decide("approve")
    assert (await call, (await rig.last()).stage) == (5, "succeeded")

    call = guarded("B")
    await rig.decide("reject", "Too late.")
    with pytest.raises(Denied, match=r"rejected it\. Too late") as denial:
        await call
    assert (denial.value.decision.status, ran) == ("denied", ["A"])


async def test_failed_rolled_back_and_rollback_failed_differ_and_the_error_is_the_original(rig):
    error, undone = KeyError("stock"), []

    def order(item):
        raise error

    for rollback, stage in (
        (None, "failed"),
        (undone.append, "rolled_back"),
        (lambda item: 1 / 0, "rollback_failed"),
    ):
        with pytest.raises(KeyError) as raised:
            await rig.guard(order, "free", rollback=rollback)("pen")
        last = await rig.last()
        assert raised.value is error
        assert (last.stage, last.outcome_note, last.has_rollback) == (
            stage,
            "KeyError: 'stock'",
            bool(rollback),
        )
    await rig.guard(lambda item: item, "free", rollback=undone.append)("fine")
    assert undone == ["pen"]


async def test_options_are_values_or_functions_of_the_call(rig):
    def pay(order, db, **extra):
        return db

    db = object()
    guarded = rig.guard(
        pay, "free", reason=lambda order, db, **_: f"for {order}", session_id="s", ignore=["db"]
    )
    assert await guarded("A", db, note="hi") is db
    last = await rig.last()
    assert (last.reason, last.session_id, last.arguments) == ("for A", "s", {"order": "A", "note": "hi"})


async def test_a_key_lets_a_call_run_once(rig):
    ran = []
    guarded = rig.guard(lambda order: ran.append(order), "free", key=lambda order: order)
    await guarded("A")
    with pytest.raises(Denied, match="run before"):
        await guarded("A")
    assert ran == ["A"]


@pytest.mark.parametrize("added", ["/", object()])
async def test_arguments_that_change_during_the_wait_do_not_run(rig, added):
    paths, ran = ["/tmp/x"], []
    call = rig.guard(lambda paths: ran.append(paths))(paths)
    await rig.pending()
    paths.append(added)
    await rig.decide("approve")
    with pytest.raises(Denied, match="changed while it waited"):
        await call
    assert not ran and (await rig.last()).stage == "failed"


class Address(BaseModel):
    city: str


def ship(
    to: Address,
    price: Decimal,
    label: Path,
    *boxes: Path,
    count: Annotated[int, Field(gt=0)] = 1,
    **more: int,
):
    return to, price, label, boxes, count, more


SHIPPED = {"to": {"city": "Oslo"}, "price": 1, "label": "a", "boxes": [], "count": 1, "old": 1}


async def test_an_edit_arrives_in_the_functions_own_types(rig):
    call = rig.guard(ship)(Address(city="Oslo"), Decimal(1), Path("a"), old=1)
    change = {
        "to": {"city": "Rome"},
        "price": Decimal("0.10"),
        "label": "b",
        "boxes": ["c"],
        "count": 2,
        "new": 3,
    }
    await rig.decide("edit", change)
    assert await call == (Address(city="Rome"), Decimal("0.10"), Path("b"), (Path("c"),), 2, {"new": 3})


@pytest.mark.parametrize("change", [{"count": "2"}, {"count": 0}, {"new": "x"}, {"db": 1}, {"label": None}])
async def test_an_edit_that_does_not_fit_does_not_run(start, change):
    world = await start()
    rig = Rig(world.gate, world.operator, True)
    call = rig.guard(ship, ignore="db")(Address(city="Oslo"), Decimal(1), Path("a"), old=1, db=object())
    await rig.decide("edit", {name: value for name, value in (SHIPPED | change).items() if value is not None})
    with pytest.raises(Denied, match=next(iter(change))):
        await call


async def test_without_accept_edits_an_edit_is_a_denial_that_names_it(rig):
    call = rig.guard(lambda n: n, accept_edits=False)(1)
    await rig.decide("edit", {"n": 2})
    with pytest.raises(Denied, match='"n":2'):
        await call


async def test_methods_keep_their_signature_and_hide_self(start_either):
    world = await start_either(AUTO)

    class Shop:
        @world.gate.guard()
        async def sell(self, item: "Unknown", /, *, count: int = 1) -> str:  # noqa: F821
            """Sells."""
            return self, item

        @classmethod
        @world.gate.guard()
        async def open(cls, hour: int):
            return cls

    shop = Shop()
    assert (await shop.sell("pen"), await Shop.open(9)) == ((shop, "pen"), Shop)
    assert [r.arguments for r in await world.operator.history()] == [{"hour": 9}, {"item": "pen", "count": 1}]
    assert str(inspect.signature(shop.sell)) == "(item: 'Unknown', /, *, count: int = 1) -> str"
    assert (shop.sell.__name__, shop.sell.__doc__, get_type_hints(Shop.open)) == (
        "sell",
        "Sells.",
        {"hour": int},
    )
    assert inspect.iscoroutinefunction(shop.sell)
    with pytest.raises(TypeError):
        await shop.sell()


@pytest.mark.parametrize("blocking", [False, True])
async def test_cancelling_withdraws_a_wait_and_rolls_back_a_run(start_either, blocking):
    world = await start_either()
    started, undone = asyncio.Event(), []

    async def undo():
        undone.append(True)

    with SyncGate.connect(config=world.config) as sync_gate:

        @(sync_gate if blocking else world.gate).guard(rollback=undo)
        async def deploy():
            started.set()
            await asyncio.Future()

        for stage in "cancelled", "rolled_back":
            call = asyncio.create_task(deploy())
            (request,) = await world.pending()
            if stage == "rolled_back":
                await world.operator.approve(request)
                await started.wait()
            call.cancel()
            with pytest.raises(asyncio.CancelledError):
                await call

            async def ended(request=request, stage=stage):
                return (await world.operator.get(request)).stage == stage

            await until(ended)
    assert undone == [True]


@pytest.mark.parametrize(
    ("rollback", "words", "logged"),
    [
        (None, "ran and FAILED", None),
        (lambda: None, "failed and was rolled back", "succeeded"),
        (lambda: 1 / 0, "the ROLLBACK FAILED", "failed"),
    ],
)
async def test_the_card_and_the_log_tell_of_the_rollback(telegram, start, rollback, words, logged):
    world = await start(telegram=telegram)

    @world.gate.guard(rollback=rollback)
    async def migrate():
        raise OSError("disk full")

    call = asyncio.create_task(migrate())
    (request,) = await world.pending()
    card = await telegram.card(request.code)
    assert ("will roll it back" in card.text) == bool(rollback)
    await telegram.tap(card, "Approve")
    with pytest.raises(OSError, match="disk full"):
        await call
    assert (await telegram.message(words)).id == card.id
    assert json.loads((await world.events(request))[-1].data).get("rollback") == logged


async def test_an_outage_stops_a_call_but_does_not_lose_the_result_of_one_that_ran(start, caplog):
    world = await start(AUTO)
    async with Gate.connect(config=world.config, patience=0) as gate:

        @gate.guard()
        async def last_act():
            await world.stop()
            return "result"

        assert await last_act() == "result"
        assert "was not recorded" in caplog.text
        with pytest.raises(NodgateError):
            await last_act()


def test_a_plain_function_runs_in_its_callers_thread_with_its_own_exceptions(tmp_path):
    with SyncGate.embedded(write_config(tmp_path, AUTO), terminal=False) as gate:
        assert gate.guard()(lambda: threading.current_thread())() is threading.current_thread()
        with pytest.raises(StopIteration):
            gate.guard()(lambda: next(iter([])))()
        with pytest.raises(TypeError, match="gave a coroutine"):
            gate.guard()(lambda: asyncio.sleep(0))()
        with pytest.raises(NodgateError, match="cannot be shown"):
            gate.guard()(lambda db: None)(object())


def test_every_method_of_a_sync_gates_approver_blocks(tmp_path):
    with SyncGate.embedded(write_config(tmp_path, AUTO), terminal=False) as gate:
        made, approver = [gate.request(tool).request_id for tool in "ab"], gate.approver()
        assert [request.id for request in approver.each("history")] == made[::-1]
        assert [row.id for row in approver.export()] == made
        approver.identity("default").init("concise")
        approver.identity("default").edit("soul", "Be brief.")
        assert gate.identity.read()["soul"] == "Be brief."


def test_mistakes_show_when_decorating():
    def generator():
        yield

    gate = SyncGate.connect()
    for mistake, words in [
        (lambda: gate.guard(ship), "brackets"),
        (lambda: gate.guard(resaon="x"), "resaon"),
        (lambda: gate.guard()(generator), "generator"),
        (lambda: gate.guard()(staticmethod(ship)), "below"),
        (lambda: gate.guard(ignore=["bd"])(lambda db: 1), "'bd'"),
        (lambda: gate.guard(rollback=asyncio.sleep)(ship), "plain rollback"),
        (lambda: Gate.connect().guard()(ship), "SyncGate"),
    ]:
        with pytest.raises(TypeError, match=words):
            mistake()
