import threading

import pytest

from nodgate.config import load
from nodgate.service.threads import judged_off_loop


@pytest.mark.parametrize(
    ("command", "on_loop"),
    [
        ("cat notes.txt | wc -l", True),
        ("rg secret .", False),
        ("cat *.txt", False),
        ("cat " + " ".join(f"{number}.txt" for number in range(100)), False),
        ("echo " + "x" * 3000, False),
    ],
    ids=["a file", "a search", "a glob", "many files", "a long line"],
)
async def test_only_a_quick_call_is_judged_on_the_loop_and_the_verdict_is_the_same(
    tmp_path, command, on_loop
):
    (project := tmp_path / "shop").mkdir()
    approval = {"presets": ["coding"], "workspaces": [str(project)]}
    policy = load.parse({"security": {"approval": approval}}, tmp_path / "etc" / "config.toml").policy()

    def judge(**how):
        verdict = policy.judge("Bash", {"command": command}, agent="a", cwd=str(project), **how)
        return verdict, threading.current_thread() is threading.main_thread()

    assert await judged_off_loop(command, judge) == (judge()[0], on_loop)
