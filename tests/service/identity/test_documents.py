import json
import os
import shlex
import sys
from typing import get_args

import pytest

from nodgate import NodgateError
from nodgate.protocol.identity import Preset
from nodgate.service.identity import snapshots
from support.processes import nodgate


@pytest.mark.parametrize(
    ("language", "headings"),
    [("en", "Traits Manner Fields Boundaries Tone"), ("zh", "性格 沟通方式 擅长领域 边界 语气")],
)
async def test_presets(start, language, headings):
    world = await start(f'notification.language = "{language}"')
    editor, souls = world.operator.identity("default"), set()
    for preset in get_args(Preset):
        await editor.init(
            preset, name="{{ 6 * 7 }}", emoji="🐱", scenarios=["Trips"], style="Rhyme.", force=True
        )
        documents = await editor.read()
        souls.add(documents.soul)
        assert documents.soul.startswith("# {{ 6 * 7 }} 🐱\n\n")
        assert all(f"\n{part}\n" in documents.soul for part in ("- Trips", "Rhyme."))
        assert [line[3:] for line in documents.soul.split("\n") if line[:3] == "## "] == headings.split()
        assert documents.instructions.isascii() == (language == "en")
    assert len(souls) == 4
    with pytest.raises(NodgateError, match="--force"):
        await editor.init("concise")


async def test_named_snapshots_are_personas(start_either):
    world = await start_either()
    editor = world.operator.identity("default")
    await editor.edit("soul", "home\x00\n")
    await editor.name("家")
    await editor.edit("soul", "work\n")
    await editor.edit("user_profile", "boss\n", "a note")
    assert (await editor.edit("user_profile", "boss\n")).number == 3
    await editor.name("work")
    assert await editor.diff("家", 2) == {"soul": "@@ -1,1 +1,1 @@\n-home\x00\n+work"}
    assert (await editor.restore("家")).changed == ["soul", "user_profile"]
    assert await world.gate.identity.system_prompt() == "home\x00"
    await editor.restore("work")
    assert await world.gate.identity.system_prompt("m") == "work\n\nboss\n\n<memory>\nm\n</memory>"
    assert [(s.number, s.names) for s in await editor.snapshots(named=True)] == [(3, ("work",)), (1, ("家",))]
    assert [s.restored for s in await editor.snapshots(2)] == [3, 1]
    assert [event.type for event in await world.events()].count("identity_changed") == 5
    for work in (editor.restore("none"), editor.restore("9" * 30), editor.name("12")):
        with pytest.raises(NodgateError, match="number"):
            await work


async def test_export_keeps_what_was_edited_there(start, tmp_path):
    world = await start()
    editor, folder = world.operator.identity("default"), tmp_path / "new" / "folder"
    await editor.init()
    assert len(await world.gate.identity.export(folder)) == 3
    assert await editor.export(folder) == []
    (folder / "USER.md").write_text("by hand")
    (folder / "SOUL.md").chmod(0o640)
    await editor.edit("soul", "newer")
    with pytest.raises(NodgateError, match=r"edits in \S+USER.md\. "):
        await editor.export(folder)
    assert (folder / "USER.md").read_text() == "by hand"
    assert (folder / "SOUL.md").read_text() != "newer"
    await editor.export(folder, force=True)
    assert (folder / "SOUL.md").read_text() == "newer"
    assert (folder / "SOUL.md").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in folder.iterdir()) == ["INSTRUCTIONS.md", "SOUL.md", "USER.md"]
    for snapshot, text in [(0, ""), (2, "newer")]:
        await editor.restore(snapshot)
        await editor.export(folder)
        assert (folder / "SOUL.md").read_text() == text


async def test_export_keeps_an_edit_that_is_saved_while_it_asks(start, tmp_path, monkeypatch):
    editor, has_held = (await start()).operator.identity("default"), snapshots.has_held
    await editor.edit("soul", "old")
    await editor.export(tmp_path)
    await editor.edit("soul", "new")

    def save_meanwhile(*arguments):
        (tmp_path / "SOUL.md").write_text("by hand")
        return has_held(*arguments)

    monkeypatch.setattr(snapshots, "has_held", save_meanwhile)
    with pytest.raises(NodgateError, match="edits in"):
        await editor.export(tmp_path)
    assert (tmp_path / "SOUL.md").read_text() == "by hand"


@pytest.mark.parametrize("kind", ["link", "dangling link", "pipe"])
async def test_only_plain_files_are_read_or_replaced(start, tmp_path, kind):
    editor, folder = (await start()).operator.identity("default"), tmp_path / "agent"
    await editor.edit("soul", "approved")
    folder.mkdir()
    (tmp_path / "link").write_text("private")
    os.mkfifo(folder / "SOUL.md") if kind == "pipe" else (folder / "SOUL.md").symlink_to(tmp_path / kind)
    for work in (editor.export(folder, force=True), editor.init(folder=folder, force=True)):
        with pytest.raises(NodgateError, match="is a link, or no plain file"):
            await work
    assert ((await editor.read()).soul, (tmp_path / "link").read_text()) == ("approved", "private")


async def test_starting_from_files(start, tmp_path):
    editor = (await start()).operator.identity("default")
    for content, cause in [
        (None, "has none of"),
        ("字".encode("utf-16"), "UTF-8"),
        (b"x" * 200_001, "Shorten"),
    ]:
        if content:
            (tmp_path / "soul.md").write_bytes(content)
        with pytest.raises(NodgateError, match=cause):
            await editor.init(folder=tmp_path)
    (tmp_path / "soul.md").write_text("mine")
    await editor.init("concise", folder=tmp_path)
    documents = await editor.read()
    assert (documents.soul, documents.instructions[:14]) == ("mine", "# Instructions")


async def test_commands(start, tmp_path):
    world = await start()

    async def identity(*arguments, **env):
        done = await nodgate("identity", *arguments, config=world.config, env=env)
        assert done.status == 0, done.err
        return done.out

    await identity("init", "default", "--preset", "concise", "--name", "Momo")
    await identity("name", "default", "first")
    editor = shlex.join([sys.executable, "-c", r"import sys; open(sys.argv[1], 'ab').write(b'More.\r\n')"])
    await identity("edit", "default", "SOUL.md", VISUAL=editor)
    assert (await identity("diff", "default", "first")).endswith("\n+More.\r\n")
    assert (await identity("show", "default", "soul")).startswith("# Momo\n")
    assert [s["cause"] for s in json.loads(await identity("list", "default", "--json"))] == ["edit", "init"]
    (tmp_path / "new.md").write_text("new")
    said = await identity("propose", "user", tmp_path / "new.md", "--reason", "why")
    assert said == f"#{(await world.pending())[0].code} is pending.\n"
