"""A restored PostgreSQL database is distinguished from the original, with the real programs."""

import json
import secrets
import shutil
from contextlib import suppress

import pytest

from nodgate.errors import NodgateError
from nodgate.service.accounts import tokens
from support import postgres
from support.postgres import program, sql
from support.processes import run
from support.world import until

pytestmark = pytest.mark.postgres


@pytest.fixture
def databases(new_schema):
    """Gives the URL of a new database, owned by a user with no other rights."""
    user, made = f"test_{secrets.token_hex(6)}", []
    sql(postgres.SERVER, f"CREATE ROLE {user} LOGIN PASSWORD '{user}'")

    def database():
        made.append(name := f"{user}_{len(made)}")
        sql(postgres.SERVER, f"CREATE DATABASE {name} OWNER {user} TEMPLATE template0")
        joiner = "&" if "?" in postgres.SERVER else "?"
        return f"{postgres.SERVER}{joiner}user={user}&password={user}&dbname={name}"

    yield database
    for name in made:
        sql(postgres.SERVER, f"DROP DATABASE {name} WITH (FORCE)")
    sql(postgres.SERVER, f"DROP ROLE {user}")


@pytest.fixture
def url(databases):
    return databases()


async def pg(name, *arguments):
    done = await run(program(name), *arguments)
    assert done.status == 0, done.err


async def approved(world):
    request = await world.gate.submit("refund")
    await world.operator.approve(request.id)
    return request


async def dumped_and_then_consumed(world, url, dump, *options):
    request = await approved(world)
    await pg("pg_dump", "-d", url, "-f", dump, *options)
    assert await world.gate.wait(request)
    return request


async def restorations(world):
    return [json.loads(event.data) for event in await world.events() if event.type == "restored"]


async def assert_void(world, request):
    async def answer():
        with suppress(NodgateError):  # Its connections may have been cut.
            return [await world.gate.wait(request)]

    [decision] = await until(answer)
    assert (bool(decision), decision.cause) == (False, "restored")
    assert [event["voided"] for event in await restorations(world)] == [1]


def empty(url):
    tables = [name for (name,) in sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    sql(url, f"TRUNCATE {', '.join(tables)}")


async def test_a_dump_that_is_loaded_into_a_new_database(node, url, databases, tmp_path):
    request = await dumped_and_then_consumed(await node(), url, tmp_path / "dump")
    await pg("psql", "-d", other := databases(), "-v", "ON_ERROR_STOP=1", "-f", tmp_path / "dump")
    await assert_void(restored := await node(database=other), request)
    request = await approved(restored)
    assert await (await restored.restart()).gate.wait(request)


@pytest.mark.parametrize("how", ["--clean", "--data-only"])
async def test_a_dump_that_is_loaded_over_the_original(node, url, tmp_path, how):
    world = await node()
    request = await dumped_and_then_consumed(world, url, tmp_path / "dump", "-Fc")
    await world.stop()
    empty(url)
    await pg("pg_restore", "-d", url, how, tmp_path / "dump")
    await assert_void(await world.start(), request)


async def test_a_restore_under_running_nodes(node, url, tmp_path):
    first, second = await node(), await node()
    request = await dumped_and_then_consumed(first, url, dump := tmp_path / "dump", "-Fc")
    for _ in range(20):  # Each node is now well ahead of the dump.
        await second.gate.notify("Later")
    sql(url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    for section in ("pre-data", "data", "post-data"):
        with pytest.raises(NodgateError, match="cannot be written"):
            await first.gate.notify("Too soon")
        await pg("pg_restore", "-d", url, "--section", section, dump)

    await assert_void(second, request)
    assert await second.gate.wait(await approved(first))
    assert len(await restorations(first)) == 1


async def test_nothing_is_written_between_the_tables_of_a_restore(node, url, tmp_path):
    world = await node()
    request = await dumped_and_then_consumed(world, url, dump := tmp_path / "dump", "-Fc")
    await world.stop()
    empty(url)
    await pg("pg_restore", "-d", url, "--data-only", "-tfacts", "-tevents", "-tmigrations", "-tagents", dump)
    with pytest.raises(NodgateError, match="only partly restored"):
        await world.start()
    await pg("pg_restore", "-d", url, "--data-only", "-trequests", "-targuments", dump)
    await assert_void(await world.start(), request)


async def test_a_token_stays_revoked_though_another_node_notices_the_restore(node, url, tmp_path):
    world = await node()
    token = await world.approver_token("admin")
    await pg("pg_dump", "-d", url, "-Fc", "-f", tmp_path / "dump")
    await world.approver_token("admin")
    await world.stop()
    await pg("pg_restore", "-d", url, "--clean", tmp_path / "dump")
    other = await node()
    await world.start()
    with pytest.raises(NodgateError, match="revoked"):
        await tokens.authenticate(other.ctx, token)


async def test_upkeep_voids_nothing(node, url):
    world = await node()
    request = await approved(world)
    await world.stop()
    for upkeep in ("VACUUM FULL", "VACUUM FREEZE", "CLUSTER facts USING facts_pkey", "REINDEX SCHEMA public"):
        sql(url, upkeep)
    other = await node()
    await pg("pg_dump", "-d", url)
    assert await (await world.start()).gate.wait(request)
    assert await restorations(other) == []


@pytest.mark.parametrize("kind", ["snapshot", "standby"])
async def test_a_copy_of_the_servers_files(node, kind):
    async with postgres.cluster() as cluster:
        world = await node(database=cluster.url)
        kept, request = await approved(world), await approved(world)
        await world.stop()
        await cluster.crash()
        data, copy = cluster.folder / "data", cluster.folder / "copy"
        assert (await run("cp", "-a", data, copy)).status == 0
        await cluster.start()
        await world.start()
        assert await world.gate.wait(kept) and await restorations(world) == []
        await world.stop()
        await cluster.crash()
        shutil.rmtree(data)
        copy.rename(data)
        if kind == "standby":
            (data / "standby.signal").touch()
        await cluster.start()
        if kind == "standby":
            sql(cluster.url, "SELECT pg_promote()")

        # A snapshot is known only to a node that has seen what came after it.
        world = await (world.start() if kind == "snapshot" else node(database=cluster.url))
        assert [(await world.gate.wait(one)).cause for one in (kept, request)] == ["restored"] * 2
        await world.stop()


@pytest.mark.parametrize("options", [["--single-transaction"], []])
async def test_the_restore_in_the_manual_under_a_running_node(node, url, tmp_path, options):
    world = await node()
    request = await dumped_and_then_consumed(world, url, tmp_path / "dump", "-Fc")
    await pg("pg_restore", "-d", url, "--clean", *options, tmp_path / "dump")
    await assert_void(world, request)
