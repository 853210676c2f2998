import os
import threading


async def test_folders_are_not_listed_on_the_event_loop(start, tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "code"
    folder.mkdir()
    world = await start(f"presets = ['coding']\nworkspaces = ['{folder}']")
    threads, scandir = set(), os.scandir

    def watched(path):
        threads.add(threading.current_thread())
        return scandir(path)

    monkeypatch.setattr(os, "scandir", watched)
    assert await world.gate.request("Bash", {"command": "grep -r x ."}, cwd=str(folder))
    assert await world.gate.request("Grep", {"pattern": "x"}, cwd=str(folder))
    monkeypatch.undo()
    assert threads and threading.current_thread() not in threads
