"""What a file check spares itself, and what a quick one refuses to do."""

import subprocess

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
