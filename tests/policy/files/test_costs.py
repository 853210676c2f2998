"""What a file check spares itself, and what a quick one refuses to do."""

import subprocess
import time

import pytest

from nodgate import disk


@pytest.fixture
def project(tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "main", tmp_path], check=True)
    return str(tmp_path)


def test_git_is_asked_once_for_a_call_and_again_for_the_next(project):
    one_call = disk.Disk()
    assert one_call.answer("branch", project) == ["main"]
    subprocess.run(["git", "symbolic-ref", "HEAD", "refs/heads/other"], cwd=project, check=True)
    assert one_call.answer("branch", project) == ["main"]
    assert disk.Disk().answer("branch", project) == ["other"]


@pytest.mark.parametrize("question", ["branch", "search .", "glob . *", "hooks commit", "state . ignored"])
def test_a_quick_check_neither_searches_nor_runs_a_program(project, tmp_path, question):
    kind, *words = question.split()
    (tmp_path / "build").mkdir()
    with pytest.raises(disk.Slow):
        disk.Disk(quick=True).answer(kind, f"{project}/build", *words)


@pytest.mark.parametrize("kind", ["links", "exists", "started", "project", "repository"])
def test_a_quick_check_otherwise_answers_as_any_other(project, kind):
    assert disk.Disk(quick=True).answer(kind, project) == disk.Disk().answer(kind, project)


@pytest.mark.parametrize("file", [".mcp.json", ".git/config"])
def test_a_quick_check_reads_no_large_settings(project, tmp_path, file):
    (tmp_path / file).write_text("#" * 100_000)
    with pytest.raises(disk.Slow):
        disk.Disk(quick=True).answer("started", f"{project}/a.py")


def test_settings_are_read_again_once_they_change(project, tmp_path, monkeypatch):
    script, settings = f"{project}/check.sh", tmp_path / ".mcp.json"
    monkeypatch.setattr(time, "time", lambda: 2.0**40)  # So that no file counts as recently changed.
    settings.write_text('{"command": "./other.sh"}')
    before = settings.stat().st_ctime_ns
    assert disk.Disk().answer("started", script) == []
    while settings.stat().st_ctime_ns == before:
        settings.write_text('{"command": "./check.sh"}')
    assert disk.Disk().answer("started", script) == [script]


@pytest.mark.parametrize(("names", "runs"), [(["a.py"], 0), (["a.py", ".env"], 1)])
def test_a_small_search_asks_git_only_about_a_guarded_name(project, tmp_path, names, runs):
    (tmp_path / ".gitignore").write_text(".env\n")
    (tmp_path / "src").mkdir()
    for name in names:
        (tmp_path / "src" / name).touch()
    one_call = disk.Disk()
    assert one_call.answer("search", project, project, "?ignores", "=.env") == []
    assert len(one_call.printed) == runs
